/* Statements in CUDA. Every instruction is one asm statement, filled in from the instruction table. */
#include "engine/cuda/emit.h"

#include "engine/cuda/nvrtc.h"

#include <assert.h>
#include <inttypes.h>
#include <string.h>

enum { MAX_OPERANDS = 10, WATCHDOG_NS = 1000000000 };

static bool is_output(char use) {
    return use == 'o' || use == 'x';
}

/* How many asm operands it takes. Constants are written into the text. */
static int asm_count(char use, const Operand *operand) {
    return strchr("nytw", use) ? 0 : strchr("oxi", use) ? operand->count : 1;
}

static void emit_constant(char use, int64_t value, FILE *out) {
    static const char *const types[DTYPE_COUNT] = {"bf16", "f16", "f32", "e4m3", "e5m2"};
    static const char *const widths[] = {
        [1] = ".u8", [2] = ".u16", [4] = ".b32", [8] = ".v2.b32", [16] = ".v4.b32"};
    if (use == 'n')
        fprintf(out, "%" PRId64, value);
    else
        fputs(use == 'y' ? types[value] : use == 'w' ? widths[value] : value ? ".trans" : "", out);
}

static void emit_ptx(const Stmt *s, FILE *out) {
    const Instruction *instruction = &instructions[s->opcode];
    int first[MAX_OPERANDS], next = 0;
    for (int outputs = 1; outputs >= 0; outputs--)
        for (int i = 0; i < s->operand_count; i++)
            if (is_output(instruction->operands[i]) == outputs)
                first[i] = next, next += asm_count(instruction->operands[i], &s->operands[i]);
    for (const char *c = instruction->ptx; *c; c++) {
        if (*c != '$') {
            fputc(*c, out);
            continue;
        }
        int i = *++c - '0', count = asm_count(instruction->operands[i], &s->operands[i]);
        if (count == 0) emit_constant(instruction->operands[i], stmt_value(s, i)->value, out);
        for (int j = 0; j < count; j++)
            fprintf(out, "%s%%%d", j ? ", " : "", first[i] + j);
    }
}

/* The thread's own terms join the pointer first, so that the compiler adds those once, outside any loop. */
static void emit_global_address(const Operand *o, FILE *out) {
    Expr *offset = o->values[0], *shared = offset->op == OP_SUM ? offset : expr_int(offset->ir, 0);
    for (int i = 0; offset->op == OP_SUM && i < offset->count; i++)
        if (offset->args[i]->uniform == SCOPE_THREAD)
            shared = minus(shared, times(offset->args[i], offset->scales[i]));
    fprintf(out, "\"l\"((char *)args.pointers[%d] + i64(", (int)o->buffer->pointer);
    emit_expr(minus(offset, shared), out), fputs(") + i64(", out), emit_expr(shared, out), fputs("))", out);
}

static void emit_address(char use, const Operand *o, FILE *out) {
    const Buffer *b = o->buffer;
    if (use == 'm') {
        fprintf(out, "\"l\"(args.maps[%d])", (int)b->map);
        return;
    }
    if (use == 'g') {
        emit_global_address(o, out);
        return;
    }
    /* Only a descriptor's low word varies, so only that is computed. */
    uint64_t bits = use == 'd' ? (uint64_t)o->values[1]->value : 0;
    if (use == 'd')
        fprintf(out, "\"l\"(0x%" PRIx64 "ull | u32(smem_16 + 0x%" PRIx64 " + ", bits >> 32 << 32,
                (bits & UINT32_MAX) + (uint64_t)b->offset / 16);
    else
        fprintf(out, "\"r\"(smem + %d + int(", b->offset);
    emit_expr(o->values[0], out);
    fputs("))", out);
}

static void emit_constraints(const Stmt *s, bool outputs, bool is_predicated, FILE *out) {
    const char *separator = " ";
    for (int i = 0; i < s->operand_count; i++) {
        char use = instructions[s->opcode].operands[i];
        const Operand *o = &s->operands[i];
        for (int j = 0; is_output(use) == outputs && j < asm_count(use, o); j++, separator = ", ") {
            fputs(separator, out);
            if (o->buffer) {
                emit_address(use, o, out);
                continue;
            }
            const Expr *value = o->values[j];
            fprintf(out, "\"%s%c\"(%s(",
                    !outputs                       ? ""
                    : use == 'o' && !is_predicated ? "="
                                                   : "+",
                    use == 'l'                ? 'l'
                    : value->type == TYPE_F32 ? 'f'
                                              : 'r',
                    use == 'i' && value->type == TYPE_INT ? "int" : "");
            emit_expr(value, out);
            fputs("))", out);
        }
    }
}

/* A lane's own condition on one plain instruction becomes its predicate. Behind a branch, the compiler would
 * work out each address anew. */
static bool is_predication(const Stmt *s) {
    if (s->kind != STMT_IF || !s->body || s->body->next || s->body->kind != STMT_INSTR) return false;
    const Instruction *only = &instructions[s->body->opcode];
    return stmt_value(s, 0)->uniform == SCOPE_THREAD && strchr(only->operands, 'w');
}

static void emit_instruction(const Ir *ir, const Stmt *s, const Expr *predicate, FILE *out) {
    bool polls = instructions[s->opcode].polls, watched = polls && ir->spec.watchdog;
    fputs("asm volatile(\"", out);
    if (polls) fputs("{.reg .pred done; ", out);
    if (watched) fputs(".reg .pred late; .reg .b64 start, now; mov.u64 start, %%globaltimer; ", out);
    if (polls) fputs("retry: ", out);
    int count = 0;
    for (int i = 0; i < s->operand_count; i++)
        count += asm_count(instructions[s->opcode].operands[i], &s->operands[i]);
    if (predicate) fprintf(out, "{.reg .pred p; setp.ne.b32 p, %%%d, 0; @p ", count);
    emit_ptx(s, out);
    if (watched)
        fprintf(out,
                " @done bra over; mov.u64 now, %%%%globaltimer; sub.s64 now, now, start; setp.gt.s64 late, "
                "now, %d;"
                " @late trap; bra retry; over:}",
                WATCHDOG_NS);
    else if (polls)
        fputs(" @!done bra retry;}", out);
    fputs(predicate ? "}\" :" : "\" :", out), emit_constraints(s, true, predicate, out);
    fputs(" :", out), emit_constraints(s, false, predicate, out);
    if (predicate) fputs(", \"r\"(int(", out), emit_expr(predicate, out), fputs("))", out);
    fputs(" : \"memory\");\n", out);
}

/* Registers are separate variables, which compile faster than an array. */
static void emit_alloc(const Buffer *b, FILE *out) {
    if (b->storage == STORAGE_SHARED) {
        fprintf(out, "// %s: %d bytes at %d\n", b->name, buffer_bytes(b), b->offset);
        return;
    }
    fputs(b->type == TYPE_F32 ? "float" : b->type == TYPE_BITS ? "u32" : "int", out);
    for (int i = 0; i < b->count; i++)
        fprintf(out, "%s %s_r%d_%d", i ? "," : "", b->name, b->id, i);
    fputs(";\n", out);
}

static void emit_definition(const Expr *var, FILE *out) {
    fprintf(out, "%s ", emit_type(var)), emit_expr(var, out), fputs(" = ", out);
}

/* The compiler keeps only volatile statements in their order. */
static void emit_set(const Ir *ir, const Expr *target, const Expr *value, FILE *out) {
    if (!ir->spec.config.in_order || value->op != OP_FMA || value->args[2] != target) {
        emit_expr(target, out), fputs(" = ", out), emit_expr(value, out), fputs(";\n", out);
        return;
    }
    fputs("asm volatile(\"fma.rn.f32 %0, %1, %2, %0;\" : \"+f\"(", out), emit_expr(target, out);
    fputs(") : \"f\"(", out), emit_expr(value->args[0], out);
    fputs("), \"f\"(", out), emit_expr(value->args[1], out), fputs("));\n", out);
}

static void emit_loop_head(const Stmt *s, int depth, FILE *out) {
    /* Short counted loops overlap their loads when unrolled; the main loops gain nothing. */
    bool is_counted =
        s->loop == LOOP_SERIAL && stmt_value(s, 0)->op == OP_CONST && stmt_value(s, 1)->op == OP_CONST;
    fprintf(out, "#pragma unroll %d\n%*sfor (", is_counted ? 4 : 1, 2 * depth, "");
    emit_definition(s->var, out), emit_expr(stmt_value(s, 0), out), fputs("; ", out);
    emit_expr(s->var, out), fputs(" < ", out), emit_expr(stmt_value(s, 1), out), fputs("; ", out);
    emit_expr(s->var, out), fputs(" += ", out), emit_expr(stmt_value(s, 2), out), fputs(") {\n", out);
}

static void emit_body(const Ir *ir, Stmt *list, int depth, FILE *out);

static void emit_stmt(const Ir *ir, const Stmt *s, const Stmt *previous, int depth, FILE *out) {
    /* A shuffle tells the compiler that the warp's index is the same in all its lanes. */
    static const char *const indices[] = {[SCOPE_BLOCK] = "blockIdx.x",
                                          [SCOPE_WARP] = "__shfl_sync(~0u, threadIdx.x / 32, 0)",
                                          [SCOPE_THREAD] = "threadIdx.x"};
    fprintf(out, "%*s", 2 * depth, "");
    if (is_predication(s)) {
        emit_instruction(ir, s->body, stmt_value(s, 0), out);
        return;
    }
    switch (s->kind) {
    case STMT_BIND:
        fputs("const ", out), emit_definition(s->var, out), fprintf(out, "%s;\n", indices[s->scope]);
        emit_body(ir, s->body, depth, out);
        return;
    case STMT_ALLOC: emit_alloc(s->buffer, out); return;
    case STMT_LET:
        fputs("const ", out), emit_definition(s->var, out), emit_expr(stmt_value(s, 0), out),
            fputs(";\n", out);
        return;
    case STMT_SET: emit_set(ir, stmt_value(s, 0), stmt_value(s, 1), out); return;
    case STMT_INSTR: emit_instruction(ir, s, NULL, out); return;
    case STMT_FOR: emit_loop_head(s, depth, out); break;
    case STMT_ROLE: /* setmaxnreg takes effect only if the roles are the branches of one if */
        if (previous && previous->kind == STMT_ROLE) fputs("else ", out);
        __attribute__((fallthrough));
    case STMT_IF: fputs("if (", out), emit_expr(stmt_value(s, 0), out), fputs(") {\n", out); break;
    default: assert(false && "a tile-level statement was not lowered");
    }
    emit_body(ir, s->body, depth + 1, out);
    fprintf(out, "%*s}\n", 2 * depth, "");
}

static void emit_body(const Ir *ir, Stmt *list, int depth, FILE *out) {
    const Stmt *previous = NULL;
    FOR_EACH_STMT (s, list)
        emit_stmt(ir, s, previous, depth, out), previous = s;
}

void emit_cuda(const Ir *ir, const char *name, FILE *out) {
    if (ir->spec.config.in_order) fputs(IN_ORDER_LINE, out);
    emit_helpers(out);
    fprintf(out,
            "struct __align__(64) Args { u64 maps[%d][16]; int ints[%d]; float floats[%d]; i64 wides[%d]; "
            "u64 pointers[%d]; };\n"
            "static_assert(sizeof(Args) == %zu);\n\n"
            "extern \"C\" __global__ void __launch_bounds__(%d, %d) %s(const __grid_constant__ Args args) {\n"
            "  extern __shared__ __align__(1024) char memory[];\n"
            "  const u32 smem = __cvta_generic_to_shared(memory), smem_16 = (smem & 0x3ffff) / 16;\n",
            MAP_COUNT, INT_COUNT, FLOAT_COUNT, WIDE_COUNT, PTR_COUNT, sizeof(KernelArgs),
            ir->geometry.footprint.threads, ir->spec.config.blocks_per_sm, name);
    emit_body(ir, ir->body, 1, out);
    fputs("}\n", out);
}
