/* The IR as text, for people and for golden files. */
#include "engine/ir/ir.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

const char *const scope_names[] = {"grid", "cluster", "block", "warpgroup", "warp", "thread"};

#define DIVISOR_NAMES(slot, name) [slot] = (name), name ".multiplier", name ".shift"
static const char *const int_arg_names[INT_COUNT] = {
    [INT_M] = "M",
    [INT_N] = "N",
    [INT_K] = "K",
    [INT_PDL] = "pdl",
    [INT_UNITS] = "units",
    [INT_TILES_M] = "tiles_m",
    [INT_TILES_N] = "tiles_n",
    DIVISOR_NAMES(INT_K_TILES, "k_tiles"),
    DIVISOR_NAMES(INT_TILES, "tiles"),
    [INT_SPLITS] = "splits",
    [INT_SHARE] = "share",
    [INT_LONGER_SHARES] = "longer_shares",
    DIVISOR_NAMES(INT_BATCH_TILES, "batch_tiles"),
    DIVISOR_NAMES(INT_GROUP_TILES, "group_tiles"),
    DIVISOR_NAMES(INT_GROUP_ROWS, "group_rows"),
    DIVISOR_NAMES(INT_LAST_GROUP_ROWS, "last_group_rows"),
    DIVISOR_NAMES(INT_STREAM_SHARE, "stream_share"),
    [INT_STREAM_TILES] = "stream_tiles",
    [INT_A_BATCHED] = "a_batched",
    [INT_B_BATCHED] = "b_batched",
    [INT_UP_OFFSET] = "up_offset",
    [INT_B_UP_OFFSET] = "b_up_offset",
    DIVISOR_NAMES(INT_STEPS_IN_ROW, "steps_in_row"),
    [INT_REPACK_A_BLOCKS] = "a_blocks",
    [INT_REPACK_A_THREADS] = "a_threads",
    [INT_REPACK_A_LINE_LENGTH] = "a_line_length",
    DIVISOR_NAMES(INT_REPACK_A_ALONG, "a_along"),
    DIVISOR_NAMES(INT_REPACK_A_ACROSS, "a_across"),
    [INT_REPACK_B_THREADS] = "b_threads",
    [INT_REPACK_B_LINE_LENGTH] = "b_line_length",
    DIVISOR_NAMES(INT_REPACK_B_ALONG, "b_along"),
    DIVISOR_NAMES(INT_REPACK_B_ACROSS, "b_across"),
};
static const char *const wide_arg_names[WIDE_COUNT] = {"lda",        "ldb",      "ldc",      "ldd",
                                                       "stride_a",   "stride_b", "stride_c", "stride_d",
                                                       "row_length", "policy_a", "policy_b", "policy_d"};
static const char *const float_arg_names[FLOAT_COUNT] = {"alpha", "beta", "initial0", "initial1", "initial2"};

static const char *arg_name(const Expr *e) {
    return (e->op == OP_INT_ARG    ? int_arg_names
            : e->op == OP_WIDE_ARG ? wide_arg_names
                                   : float_arg_names)[e->value];
}

static bool is_infix(const Expr *e) {
    return op_info[e->op].name[0] < 'a' || op_info[e->op].name[0] > 'z';
}

static void print_nested(const Expr *e, FILE *out) {
    if (is_infix(e)) fputc('(', out);
    expr_print(e, out);
    if (is_infix(e)) fputc(')', out);
}

/* The terms whose scales have this sign, without it. Returns whether the text is still empty. */
static bool print_terms(const Expr *sum, int sign, const char *separator, bool is_empty, FILE *out) {
    for (int i = 0; i < sum->count; i++) {
        if (sum->scales[i] * sign < 0) continue;
        if (!is_empty) fputs(separator, out);
        print_nested(sum->args[i], out);
        if (llabs(sum->scales[i]) != 1) fprintf(out, " * %lld", llabs(sum->scales[i]));
        is_empty = false;
    }
    return is_empty;
}

static void print_addend(int64_t value, bool is_empty, FILE *out) {
    if (is_empty)
        fprintf(out, "%" PRId64, value);
    else if (value)
        fprintf(out, " %c %lld", value < 0 ? '-' : '+', llabs(value));
}

static void print_sum(const Expr *e, FILE *out) {
    bool leads_with_constant = print_terms(e, 1, " + ", true, out);
    if (leads_with_constant) print_addend(e->value, true, out);
    print_terms(e, -1, " - ", false, out);
    if (!leads_with_constant) print_addend(e->value, false, out);
}

/* plus - minus > bound is written minus + bound < plus, or minus < -bound where there is no plus. */
static bool print_comparison(const Expr *e, FILE *out) {
    const Expr *sum = e->args[0];
    if (sum->op != OP_SUM || print_terms(sum, -1, " + ", true, out)) return false;
    bool has_plus = false;
    for (int i = 0; i < sum->count; i++)
        has_plus |= sum->scales[i] > 0;
    if (has_plus) print_addend(e->value, false, out);
    fputs(e->op == OP_ABOVE ? " < " : " == ", out);
    if (print_terms(sum, 1, " + ", true, out)) print_addend(-e->value, true, out);
    return true;
}

static void print_constant(const Expr *e, FILE *out) {
    float number;
    memcpy(&number, &(uint32_t){(uint32_t)e->value}, sizeof number);
    if (e->type == TYPE_F32)
        fprintf(out, "%gf", (double)number);
    else if (e->type == TYPE_BITS || e->value > UINT32_MAX)
        fprintf(out, "0x%" PRIx64, e->value);
    else
        fprintf(out, "%" PRId64, e->value);
}

static void print_list(int count, Expr *const *values, FILE *out) {
    for (int i = 0; i < count; i++) {
        if (i) fputs(", ", out);
        expr_print(values[i], out);
    }
}

void expr_print(const Expr *e, FILE *out) {
    switch (e->op) {
    case OP_CONST: print_constant(e, out); return;
    case OP_VAR: fputs(e->name, out); return;
    case OP_INT_ARG:
    case OP_WIDE_ARG:
    case OP_FLOAT_ARG: fputs(arg_name(e), out); return;
    case OP_MISALIGNMENT: fprintf(out, "misalignment(%s)", e->buffer->name); return;
    case OP_SUM: print_sum(e, out); return;
    case OP_ABOVE:
    case OP_EQUAL:
        if (print_comparison(e, out)) return;
        break;
    case OP_REGISTER:
        fputs(e->buffer->name, out);
        if (e->buffer->count == 1) return;
        fputc('[', out), expr_print(e->args[0], out), fputc(']', out);
        return;
    case OP_DIVIDE:
        if (e->args[1]->op != OP_INT_ARG) break;
        fputs("divide(", out), expr_print(e->args[0], out),
            fprintf(out, ", %s)", int_arg_names[e->args[1]->value - 1]);
        return;
    default: break;
    }
    if (!is_infix(e)) {
        fprintf(out, "%s(", op_info[e->op].name), print_list(e->count, e->args, out), fputc(')', out);
        return;
    }
    print_nested(e->args[0], out);
    fprintf(out, " %s ", op_info[e->op].name);
    if (e->count == 1)
        fprintf(out, "%" PRId64, e->value);
    else
        print_nested(e->args[1], out);
}

static void print_operand(const Operand *o, FILE *out) {
    if (o->buffer) fputs(o->buffer->name, out);
    bool bracketed = o->buffer ? o->count > 0 : o->count != 1;
    if (bracketed) fputc(o->buffer ? '[' : '{', out);
    if (o->count > 8)
        expr_print(o->values[0], out), fputs(" .. ", out), expr_print(o->values[o->count - 1], out);
    else
        print_list(o->count, o->values, out);
    if (o->rows) fprintf(out, " : %d x %d", o->rows, o->cols);
    if (bracketed) fputc(o->buffer ? ']' : '}', out);
}

static void print_operands(const Stmt *s, int first, FILE *out) {
    for (int i = first; i < s->operand_count; i++) {
        fputs(i > first ? ", " : " ", out);
        print_operand(&s->operands[i], out);
    }
}

static void print_alloc(const Buffer *b, FILE *out) {
    static const char *const storage_names[] = {"host",   "other_device", "global",
                                                "shared", "fragment",     "register"};
    static const char *const type_names[] = {"int", "fp32", "bits"};
    fprintf(out, "%s %s: ", storage_names[b->storage], b->name);
    if (b->storage >= STORAGE_FRAGMENT) {
        fprintf(out, "%s[%d]", type_names[b->type], b->count);
        return;
    }
    if (b->arrivals)
        fprintf(out, "mbarrier[%d] of %d arrivals", b->shape[DIM_ROW], b->arrivals);
    else
        fprintf(out, "%s[%d, %d, %d] order(%d, %d, %d)", dtype_names[b->dtype], b->shape[0], b->shape[1],
                b->shape[2], b->order[0], b->order[1], b->order[2]);
    if (b->swizzled) fprintf(out, " swizzle %d", b->slab_bytes);
    if (b->within) fprintf(out, " within %s", b->within->name);
    if (b->offset) fprintf(out, " at %d", b->offset);
}

static void print_loop(const Stmt *s, FILE *out) {
    static const char *const loop_names[] = {"for", "rolled", "unrolled", "vthread"};
    fprintf(out, "%s %s in ", loop_names[s->loop], s->var->name);
    print_nested(stmt_value(s, 0), out), fputs("..", out), print_nested(stmt_value(s, 1), out);
    if (!expr_is(stmt_value(s, 2), 1)) fputs(" step ", out), expr_print(stmt_value(s, 2), out);
}

void stmt_print_line(const Stmt *s, FILE *out) {
    static const char *const pipe_names[] = {"acquire", "commit", "wait", "release"};
    switch (s->kind) {
    case STMT_BIND: fprintf(out, "each %s", s->var->name); return;
    case STMT_ROLE:
        fprintf(out, "role %s: warps %d..%d", s->name, s->first_warp, s->first_warp + s->warps);
        return;
    case STMT_FOR: print_loop(s, out); return;
    case STMT_ALLOC: print_alloc(s->buffer, out); return;
    case STMT_IF: fputs("if", out); break;
    case STMT_LET: fprintf(out, "let %s =", s->var->name); break;
    case STMT_SET: print_operand(&s->operands[0], out), fputs(" =", out), print_operands(s, 1, out); return;
    case STMT_INSTR: fputs(instructions[s->opcode].name, out); break;
    case STMT_PIPE: fprintf(out, "%s.%s", s->pipeline->name, pipe_names[s->pipe_op]); break;
    case STMT_COPY:
        fprintf(out, "%s.%s", scope_names[s->scope], s->operands[0].buffer ? "copy" : "prefetch");
        print_operands(s, !s->operands[0].buffer, out);
        return;
    case STMT_MMA:
        fprintf(out, "%s.mma %s.%d,", scope_names[s->scope], s->fragment->values->name, s->plane);
        break;
    case STMT_ALL_REDUCE:
        fprintf(out, "%s = block.all_reduce %s", s->total->values->name, s->fragment->values->name);
        break;
    case STMT_GRID_REDUCE:
        fprintf(out, "grid.reduce %s, and with the total", s->fragment->values->name);
        break;
    case STMT_EPILOGUE:
        fputs("D[", out), print_list(RANK, (Expr *[]){s->work->batch, s->work->row, s->work->col}, out);
        fprintf(out, "] = epilogue(%s)%s", s->fragment->values->name,
                s->operand_count ? " through stage" : "");
        break;
    }
    print_operands(s, 0, out);
}

static void print_body(Stmt *list, int depth, FILE *out) {
    FOR_EACH_STMT (s, list) {
        if (s->kind == STMT_IF && expr_is(stmt_value(s, 0), 1)) {
            print_body(s->body, depth, out);
            continue;
        }
        fprintf(out, "%*s", 2 * depth, "");
        stmt_print_line(s, out);
        fputs(s->body ? ":\n" : "\n", out);
        print_body(s->body, depth + 1, out);
    }
}

void ir_print(const Ir *ir, FILE *out) {
    print_body(ir->body, 0, out);
}
