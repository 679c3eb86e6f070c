/* Writes out unrolled and virtual-thread loops, and drops conditions that are constant. */
#include "engine/passes/passes.h"

#include <assert.h>

/* What an expression last became, and its arguments with it. */
typedef struct {
    Expr *result, **args;
} Substitution;

typedef struct {
    Ir *ir;
    Expr **bindings;      /* by a variable's id: what stands for it in this copy */
    Buffer **copies;      /* by a register buffer's id: likewise */
    Substitution *latest; /* by an expression's id */
    int unrolling;        /* loops being written out */
} Unroller;

/* `e` is older than the pass. From one copy to the next most of it stays the same, and is not built again. */
static Expr *substitute(const Unroller *u, Expr *e) {
    if (e->count == 0) return u->bindings[e->id] ? u->bindings[e->id] : e;
    Substitution *latest = &u->latest[e->id];
    if (!latest->args) latest->args = ARENA_NEW(u->ir->arena, Expr *, e->count);
    for (int i = 0; i < e->count; i++) {
        Expr *arg = substitute(u, e->args[i]);
        if (arg != latest->args[i]) latest->args[i] = arg, latest->result = NULL;
    }
    if (e->op == OP_REGISTER && u->copies[e->buffer->id])
        return reg(u->copies[e->buffer->id], latest->args[0]);
    if (!latest->result) latest->result = expr_rebuild(e, latest->args);
    return latest->result;
}

static void copy_body(Unroller *u, Stmt *list);

static void write_out(Unroller *u, const Stmt *loop) {
    Expr *begin = substitute(u, stmt_value(loop, 0)), *end = substitute(u, stmt_value(loop, 1));
    assert(begin->op == OP_CONST && end->op == OP_CONST && stmt_value(loop, 2)->op == OP_CONST);
    u->unrolling++;
    for (int64_t i = begin->value; i < end->value; i += stmt_value(loop, 2)->value) {
        u->bindings[loop->var->id] = expr_int(u->ir, i);
        copy_body(u, loop->body);
    }
    u->unrolling--;
}

static void copy_stmt(Unroller *u, const Stmt *s) {
    Ir *ir = u->ir;
    Stmt shape = *s;
    shape.body = NULL;
    if (u->unrolling && s->kind == STMT_ALLOC) {
        Buffer *copy = ir_registers(ir, s->buffer->name, s->buffer->type, s->buffer->count);
        copy->min = s->buffer->min, copy->max = s->buffer->max, copy->uniform = s->buffer->uniform;
        u->copies[s->buffer->id] = copy;
        return;
    }
    if (u->unrolling && s->kind == STMT_LET) {
        Expr *value = substitute(u, stmt_value(s, 0));
        bool promises = s->var->max < stmt_value(s, 0)->max || s->var->min > stmt_value(s, 0)->min;
        u->bindings[s->var->id] =
            promises ? ir_let_upto(s->var->name, value, s->var->max) : ir_let(s->var->name, value);
        return;
    }
    if (u->unrolling && s->var) shape.var = u->bindings[s->var->id] = expr_var_like(s->var->name, s->var);
    Stmt *copy = ir_append(ir, shape, s->operand_count, s->operands);
    for (int i = 0; u->unrolling && i < copy->operand_count; i++)
        for (int j = 0; j < copy->operands[i].count; j++)
            copy->operands[i].values[j] = substitute(u, copy->operands[i].values[j]);
    ir_open(ir, copy);
    copy_body(u, s->body);
    ir_end(ir);
}

static void copy_body(Unroller *u, Stmt *list) {
    FOR_EACH_STMT (s, list) {
        Expr *condition = s->kind == STMT_IF ? substitute(u, stmt_value(s, 0)) : NULL;
        if (s->kind == STMT_FOR && s->loop >= LOOP_UNROLLED)
            write_out(u, s);
        else if (condition && condition->op == OP_CONST)
            copy_body(u, condition->value ? s->body : NULL);
        else
            copy_stmt(u, s);
    }
}

static bool replace_by_copy(Ir *ir, Stmt *stmt, void *context) {
    (void)ir;
    stmt->next = NULL;
    copy_body(context, stmt);
    return true;
}

void unroll_loops(Ir *ir) {
    Unroller u = {.ir = ir,
                  .latest = ARENA_NEW(ir->arena, Substitution, ir->expr_count),
                  .bindings = ARENA_NEW(ir->arena, Expr *, ir->expr_count),
                  .copies = ARENA_NEW(ir->arena, Buffer *, ir->buffer_count)};
    ir_rewrite(ir, ir_thread_body(ir), replace_by_copy, &u);
}
