#include "engine/ir/ir.h"

#include "base/numbers.h"

#include <assert.h>
#include <string.h>

static void link_at_cursor(Ir *ir, Stmt *stmt) {
    stmt->next = NULL;
    *ir->cursors[ir->depth] = stmt;
    ir->cursors[ir->depth] = &stmt->next;
}

void ir_open_at(Ir *ir, Stmt **list) {
    assert(ir->depth + 1 < MAX_NESTING);
    ir->cursors[++ir->depth] = list;
}

Stmt *ir_append(Ir *ir, Stmt stmt, int operand_count, const Operand *operands) {
    Stmt *s = ARENA_NEW(ir->arena, Stmt, 1);
    *s = stmt;
    s->operand_count = operand_count;
    s->operands = ARENA_NEW(ir->arena, Operand, operand_count);
    /* Each statement has its own values, since passes replace them in place. */
    for (int i = 0; i < operand_count; i++) {
        s->operands[i] = operands[i];
        s->operands[i].values = operand_values(ir, operands[i].count, operands[i].values).values;
    }
    link_at_cursor(ir, s);
    return s;
}

void ir_open(Ir *ir, Stmt *stmt) {
    ir_open_at(ir, &stmt->body);
}

void ir_end(Ir *ir) {
    assert(ir->depth > 0);
    ir->depth--;
}

static Expr *bind(Ir *ir, const char *name, Scope scope, int64_t count) {
    Expr *var = expr_var(ir, name, 0, count - 1, scope);
    ir_open(ir, ir_append(ir, (Stmt){.kind = STMT_BIND, .var = var, .scope = scope}, 0, NULL));
    return var;
}

Ir *ir_create(Arena *arena, const KernelSpec *spec, const Geometry *geometry) {
    Ir *ir = ARENA_NEW(arena, Ir, 1);
    ir->arena = arena;
    ir->spec = *spec;
    ir->geometry = *geometry;
    ir->cursors[0] = &ir->body;
    int threads = geometry->footprint.threads;
    ir->block = bind(ir, "block", SCOPE_BLOCK, MAX_EXTENT);
    ir->thread = bind(ir, "thread", SCOPE_THREAD, threads);
    ir->warp = bind(ir, "warp", SCOPE_WARP, CEIL_DIV(threads, WARP_THREADS));
    ir->lane = ir_let("lane", modulo(ir->thread, WARP_THREADS));
    ir->rank = ir_let("rank", modulo(ir->block, geometry->footprint.cluster));
    return ir;
}

Stmt **ir_thread_body(Ir *ir) {
    Stmt *s = ir->body;
    while (s->kind != STMT_BIND || s->scope != SCOPE_WARP)
        s = s->kind == STMT_BIND ? s->body : s->next;
    return &s->body;
}

void ir_role(Ir *ir, const char *name, int first_warp, int warps) {
    Expr *is_member =
        both(is_less(expr_int(ir, first_warp - 1), ir->warp), is_less(ir->warp, first_warp + warps));
    Stmt role = {.kind = STMT_ROLE, .name = name, .first_warp = first_warp, .warps = warps};
    ir_open(ir, ir_append(ir, role, 1, (Operand[]){operand_of(ir, is_member)}));
}

void ir_if(Ir *ir, Expr *condition) {
    ir_open(ir, ir_append(ir, (Stmt){.kind = STMT_IF}, 1, (Operand[]){operand_of(ir, condition)}));
}

Expr *ir_loop(Ir *ir, const char *name, LoopKind kind, Term begin, Term end, Term step) {
    Operand bounds[] = {operand_term(ir, begin), operand_term(ir, end), operand_term(ir, step)};
    Expr *first = bounds[0].values[0], *limit = bounds[1].values[0], *stride = bounds[2].values[0];
    Scope uniform = MAX(first->uniform, MAX(limit->uniform, stride->uniform));
    Expr *var = expr_var(ir, name, first->min, MAX(first->min, limit->max - 1), uniform);
    var->multiple = MAX(1, gcd(first->multiple, stride->multiple));
    ir_open(ir, ir_append(ir, (Stmt){.kind = STMT_FOR, .var = var, .loop = kind}, 3, bounds));
    return var;
}

static Expr *let(Expr *var, Expr *value) {
    ir_append(value->ir, (Stmt){.kind = STMT_LET, .var = var}, 1, (Operand[]){operand_of(value->ir, value)});
    return var;
}

Expr *ir_let(const char *name, Expr *value) {
    return value->op == OP_CONST || value->op == OP_VAR ? value : let(expr_var_like(name, value), value);
}

Expr *ir_let_upto(const char *name, Expr *value, int64_t max) {
    if (value->min >= 0 && value->max <= max) return ir_let(name, value);
    if (max == 0) return expr_int(value->ir, 0);
    Expr *var = expr_var_like(name, value);
    var->min = MAX(var->min, 0), var->max = MIN(var->max, max);
    return let(var, value);
}

void ir_set(Expr *target, Expr *value) {
    assert(target->op == OP_REGISTER && target->type == value->type);
    Ir *ir = target->ir;
    ir_append(ir, (Stmt){.kind = STMT_SET}, 2, (Operand[]){operand_of(ir, target), operand_of(ir, value)});
}

Operand operand_values(Ir *ir, int count, Expr *const *values) {
    Operand operand = {.count = count, .values = ARENA_NEW(ir->arena, Expr *, count)};
    for (int i = 0; i < count; i++)
        operand.values[i] = values[i];
    return operand;
}

Operand operand_registers(Buffer *buffer, int first, int count) {
    Operand operand = {.count = count, .values = ARENA_NEW(buffer->ir->arena, Expr *, count)};
    for (int i = 0; i < count; i++)
        operand.values[i] = reg(buffer, first + i);
    return operand;
}

Operand operand_at(Buffer *buffer, Expr *byte_offset) {
    Operand operand = operand_values(buffer->ir, 1, &byte_offset);
    operand.buffer = buffer;
    return operand;
}

Operand operand_view(Buffer *buffer, Expr *layer, Expr *row, Expr *col, int rows, int cols) {
    Operand view = operand_values(buffer->ir, RANK, (Expr *[]){layer, row, col});
    view.buffer = buffer, view.rows = rows, view.cols = cols;
    return view;
}

Operand operand_term(Ir *ir, Term term) {
    return operand_values(ir, 1, (Expr *[]){term_expr(ir, term)});
}

void ir_instruction(Ir *ir, Opcode opcode, int count, const Operand *operands) {
    assert((size_t)count == strlen(instructions[opcode].operands));
    ir_append(ir, (Stmt){.kind = STMT_INSTR, .opcode = opcode}, count, operands);
}

void ir_pipe(Ir *ir, PipeOp op, Pipeline *pipeline, Expr *slot, int bytes) {
    ir_append(ir, (Stmt){.kind = STMT_PIPE, .pipe_op = op, .pipeline = pipeline}, op == PIPE_COMMIT ? 2 : 1,
              (Operand[]){operand_of(ir, slot), operand_of(ir, bytes)});
}

void ir_copy(Ir *ir, Scope scope, Operand to, Operand from, const Multicast *multicast) {
    Operand operands[] = {to, from, {0}};
    bool shares = multicast && multicast->sharers > 1;
    if (shares)
        operands[2] = operand_values(
            ir, 3, (Expr *[]){expr_int(ir, multicast->sharers), multicast->share, multicast->mask});
    ir_append(ir, (Stmt){.kind = STMT_COPY, .scope = scope}, shares ? 3 : 2, operands);
}

void ir_block_copy(Ir *ir, Operand to, Operand from, CopyShare share) {
    Expr *values[] = {share.part, expr_int(ir, share.parts), share.is_inside};
    ir_append(ir, (Stmt){.kind = STMT_COPY, .scope = SCOPE_BLOCK}, 3,
              (Operand[]){to, from, operand_values(ir, share.is_inside ? 3 : 2, values)});
}

void ir_mma(Ir *ir, Scope scope, Fragment *sums, int plane, Operand row_side, Operand col_side,
            Expr *accumulate) {
    ir_append(ir, (Stmt){.kind = STMT_MMA, .scope = scope, .fragment = sums, .plane = plane}, 3,
              (Operand[]){row_side, col_side, operand_of(ir, accumulate)});
}

void ir_all_reduce(Ir *ir, Fragment *partial, Sharers sharers, Fragment *total) {
    ir_append(ir, (Stmt){.kind = STMT_ALL_REDUCE, .fragment = partial, .total = total}, 2,
              (Operand[]){operand_of(ir, sharers.stride), operand_of(ir, sharers.count)});
}

static const Work *keep_work(Ir *ir, const Work *work) {
    Work *copy = ARENA_NEW(ir->arena, Work, 1);
    *copy = *work;
    return copy;
}

Fragment *ir_grid_reduce(Ir *ir, Fragment *partial, const Work *work, Pipeline *pipeline) {
    Fragment *total = ARENA_NEW(ir->arena, Fragment, 1);
    *total = *partial;
    Stmt reduce = {.kind = STMT_GRID_REDUCE,
                   .fragment = partial,
                   .total = total,
                   .work = keep_work(ir, work),
                   .pipeline = pipeline};
    ir_open(ir, ir_append(ir, reduce, 0, NULL));
    return total;
}

void ir_epilogue(Ir *ir, Fragment *total, const Work *work, Pipeline *pipeline, Expr *stage) {
    Stmt epilogue = {
        .kind = STMT_EPILOGUE, .fragment = total, .work = keep_work(ir, work), .pipeline = pipeline};
    Operand borrowed = stage ? operand_of(ir, stage) : (Operand){0};
    ir_append(ir, epilogue, stage != NULL, &borrowed);
}

void ir_rewrite(Ir *ir, Stmt **list, Rewriter rewriter, void *context) {
    Stmt *next = *list;
    *list = NULL;
    ir_open_at(ir, list);
    while (next) {
        Stmt *stmt = next;
        next = stmt->next;
        if (rewriter(ir, stmt, context)) continue;
        link_at_cursor(ir, stmt);
        if (stmt->body) ir_rewrite(ir, &stmt->body, rewriter, context);
    }
    ir_end(ir);
}

void ir_splice(Ir *ir, Stmt *list) {
    for (Stmt *next; list; list = next) {
        next = list->next;
        link_at_cursor(ir, list);
    }
}
