/* Walks a kernel, knowing at each statement which names exist and which threads arrive together. */
#include "base/numbers.h"
#include "engine/ir/verifier.h"

#include <assert.h>
#include <stdlib.h>

/* A name lasts as long as one body, and an expression as long as the innermost of its names. */
typedef struct {
    int depth, serial; /* the serial is 0 until the name is defined or the expression checked */
    bool elects;
} Lifetime;

typedef struct {
    bool in_block, in_thread; /* those indices are bound */
    const Stmt *role, *reduction;
    Scope together; /* the widest scope whose threads, those of the role at least, take the same path here */
} Context;

enum { MAX_REDUCTIONS = 8 };

typedef struct {
    const Ir *ir;
    Level level;
    Error *err;
    Lifetime *exprs, *buffers; /* by id */
    int serials[MAX_NESTING], depth, bodies;
    const Stmt *barrier_role; /* the one that uses barrier 1 */
    const Expr *reduced_tiles[MAX_REDUCTIONS];
    int reductions;
} Verifier;

#define reject(v, stmt, ...) verify_reject(stmt, (v)->err, __VA_ARGS__)

void verify_blame(const Stmt *stmt, Error *err) {
    char line[240] = "";
    FILE *out = fmemopen(line, sizeof line - 1, "w");
    if (out) stmt_print_line(stmt, out), fclose(out);
    error_prepend(err, "`%s`", line);
}

static bool is_alive(const Verifier *v, Lifetime lifetime) {
    return lifetime.serial && lifetime.depth <= v->depth && v->serials[lifetime.depth] == lifetime.serial;
}

static bool define(Verifier *v, const Stmt *s, Lifetime *lifetime, const char *name) {
    if (lifetime->serial) return reject(v, s, "%s is defined twice", name);
    *lifetime = (Lifetime){.depth = v->depth, .serial = v->serials[v->depth]};
    return true;
}

static bool is_permutation(const int order[RANK]) {
    unsigned seen = 0;
    for (int i = 0; i < RANK; i++)
        if (order[i] >= 0 && order[i] < RANK) seen |= 1U << order[i];
    return seen == (1U << RANK) - 1;
}

static bool check_buffer(Verifier *v, const Stmt *s, const Buffer *b) {
    if (b->storage == STORAGE_HOST) return reject(v, s, "%s is in host memory", b->name);
    if (b->storage == STORAGE_OTHER_DEVICE) return reject(v, s, "%s is on another device", b->name);
    if (!is_permutation(b->order))
        return reject(v, s, "the allocation order (%d, %d, %d) of %s is no permutation of its dimensions",
                      b->order[0], b->order[1], b->order[2], b->name);
    if (b->storage != STORAGE_GLOBAL && !is_alive(v, v->buffers[b->id]))
        return reject(v, s, "%s is touched outside the scope that allocates it", b->name);
    return true;
}

static bool check_expr(Verifier *v, const Stmt *s, const Expr *e) {
    if (is_alive(v, v->exprs[e->id])) return true;
    if (e->op == OP_VAR) return reject(v, s, "%s is used outside its scope", e->name);
    if (e->buffer && !check_buffer(v, s, e->buffer)) return false;
    Lifetime lifetime = {.serial = v->serials[0]};
    if (e->op == OP_REGISTER) {
        assert(e->buffer);
        if (e->buffer->storage < STORAGE_FRAGMENT)
            return reject(v, s, "%s is memory, not registers", e->buffer->name);
        if (v->level == LEVEL_INSTRUCTIONS && e->args[0]->op != OP_CONST)
            return reject(v, s, "the registers of %s are indexed at run time", e->buffer->name);
        lifetime = v->buffers[e->buffer->id];
    }
    bool elects = e->op == OP_ELECT;
    for (int i = 0; i < e->count; i++) {
        if (!check_expr(v, s, e->args[i])) return false;
        Lifetime of_arg = v->exprs[e->args[i]->id];
        if (of_arg.depth > lifetime.depth) lifetime = of_arg;
        elects |= of_arg.elects;
    }
    lifetime.elects = elects;
    v->exprs[e->id] = lifetime;
    return true;
}

static bool check_exprs(Verifier *v, const Stmt *s, const Context *c, int count, Expr *const *values) {
    for (int i = 0; i < count; i++) {
        if (!values[i]) continue;
        if (!check_expr(v, s, values[i])) return false;
        if (v->exprs[values[i]->id].elects && c->together == SCOPE_THREAD)
            return reject(v, s, "an election needs the whole warp, but control here differs by thread");
    }
    return true;
}

static bool check_uses(Verifier *v, const Stmt *s, const Context *c) {
    for (const Operand *o = s->operands; o < s->operands + s->operand_count; o++)
        if ((o->buffer && !check_buffer(v, s, o->buffer)) || !check_exprs(v, s, c, o->count, o->values))
            return false;
    if (s->fragment && !check_buffer(v, s, s->fragment->values)) return false;
    if (!s->work) return true;
    Expr *place[] = {s->work->batch, s->work->row, s->work->col, s->work->split, s->work->tile};
    return check_exprs(v, s, c, COUNT_OF(place), place);
}

/* Do all the threads of each `scope` arrive together? Inside a role, the role stands for the block. */
static bool check_together(Verifier *v, const Stmt *s, const Context *c, Scope scope) {
    const Stmt *role = c->role;
    bool splits_warpgroup = role && (role->first_warp % WARPGROUP_WARPS || role->warps % WARPGROUP_WARPS);
    if (role && (scope < SCOPE_BLOCK || (scope == SCOPE_WARPGROUP && splits_warpgroup)))
        return reject(v, s, "it needs a whole %s, but role %s is not one", scope_names[scope], role->name);
    int warps = role ? role->warps : CEIL_DIV(v->ir->geometry.footprint.threads, WARP_THREADS);
    Scope needed = scope;
    if (scope == SCOPE_BLOCK && warps <= WARPGROUP_WARPS && !splits_warpgroup) needed = SCOPE_WARPGROUP;
    if (scope == SCOPE_BLOCK && warps == 1) needed = SCOPE_WARP;
    if (c->together <= needed) return true;
    return reject(v, s, "it needs the whole %s, but control here differs by %s",
                  role && scope == SCOPE_BLOCK ? "role" : scope_names[scope], scope_names[c->together]);
}

static bool check_barrier(Verifier *v, const Stmt *s, const Context *c) {
    int threads = c->role ? c->role->warps * WARP_THREADS : v->ir->geometry.footprint.threads;
    if (!expr_is(stmt_value(s, 0), c->role != NULL) || !expr_is(stmt_value(s, 1), threads))
        return reject(v, s, "the barrier of %s%s is number %d, for %d threads",
                      c->role ? "role " : "the block", c->role ? c->role->name : "", c->role != NULL,
                      threads);
    if (!c->role) return true;
    if (v->barrier_role && v->barrier_role->first_warp != c->role->first_warp)
        return reject(v, s, "role %s already uses barrier 1", v->barrier_role->name);
    v->barrier_role = c->role;
    return true;
}

static bool check_bind(Verifier *v, const Stmt *s, const Context *c) {
    if (s->scope > SCOPE_BLOCK && !c->in_block)
        return reject(v, s, "a %s index is bound outside a block", scope_names[s->scope]);
    if (s->scope <= SCOPE_BLOCK && c->in_block)
        return reject(v, s, "a %s index is bound inside a block", scope_names[s->scope]);
    return true;
}

static bool check_alloc(Verifier *v, const Stmt *s, const Context *c) {
    const Buffer *b = s->buffer;
    if (!define(v, s, &v->buffers[b->id], b->name) || !check_buffer(v, s, b)) return false;
    if (b->storage == STORAGE_GLOBAL) return reject(v, s, "a kernel cannot allocate global memory");
    if (b->storage == STORAGE_SHARED && (!c->in_block || c->in_thread))
        return reject(v, s, "shared memory is allocated by a block, not by %s",
                      c->in_thread ? "a thread" : "the grid");
    if (b->storage >= STORAGE_FRAGMENT && !c->in_thread)
        return reject(v, s, "registers are allocated by a thread");
    return true;
}

static bool check_role(Verifier *v, const Stmt *s, const Context *c) {
    if (c->role) return reject(v, s, "it is inside role %s", c->role->name);
    if (s->first_warp < 0 || (s->first_warp + s->warps) * WARP_THREADS > v->ir->geometry.footprint.threads)
        return reject(v, s, "the block has no such warps");
    return true;
}

static bool check_copy(Verifier *v, const Stmt *s, const Context *c) {
    for (int i = 0; i < 2; i++) {
        const Buffer *b = s->operands[i].buffer;
        if (b && b->storage == STORAGE_SHARED && s->scope < b->sharers)
            return reject(v, s, "each %s keeps to its own part of %s", scope_names[b->sharers], b->name);
    }
    return check_together(v, s, c, s->scope);
}

/* A tile has one set of counters and slots, and a split holds its turn until the reduction's body ends. */
static bool check_grid_reduce(Verifier *v, const Stmt *s, const Context *c) {
    if (c->reduction)
        return reject(v, s, "it conflicts with the reduction of %s, in whose serialised region it is",
                      c->reduction->fragment->values->name);
    for (int i = 0; i < v->reductions; i++)
        if (v->reduced_tiles[i] == s->work->tile)
            return reject(v, s, "it conflicts with an earlier reduction over the same tile's counters");
    if (v->reductions == MAX_REDUCTIONS) return reject(v, s, "there are too many grid reductions");
    v->reduced_tiles[v->reductions++] = s->work->tile;
    return check_together(v, s, c, SCOPE_WARP);
}

static bool check_kind(Verifier *v, const Stmt *s, const Context *c) {
    switch (s->kind) {
    case STMT_BIND: return check_bind(v, s, c);
    case STMT_ROLE: return check_role(v, s, c);
    case STMT_ALLOC: return check_alloc(v, s, c);
    case STMT_INSTR:
        return verify_instruction(v->ir, s, v->level, v->err) &&
               (s->opcode != I_SYNC_THREADS || check_barrier(v, s, c)) &&
               check_together(v, s, c, instructions[s->opcode].scope);
    case STMT_PIPE: /* without mbarriers, a wait is a block barrier */
        return s->pipeline->full || s->pipe_op != PIPE_WAIT || check_together(v, s, c, SCOPE_BLOCK);
    case STMT_COPY: return check_copy(v, s, c);
    case STMT_MMA:
        if (s->scope < SCOPE_WARPGROUP)
            return reject(v, s, "tensor cores serve a warp or a warpgroup, not a %s", scope_names[s->scope]);
        return check_together(v, s, c, s->scope);
    case STMT_ALL_REDUCE: return check_together(v, s, c, SCOPE_BLOCK);
    case STMT_GRID_REDUCE: return check_grid_reduce(v, s, c);
    default: return true;
    }
}

static bool check_stmt(Verifier *v, const Stmt *s, const Context *c) {
    bool is_tile_level = s->kind > STMT_INSTR || (s->kind == STMT_FOR && s->loop >= LOOP_UNROLLED);
    if (is_tile_level && v->level == LEVEL_INSTRUCTIONS) return reject(v, s, "it was not lowered");
    bool only_declares = s->kind == STMT_BIND || s->kind == STMT_ALLOC || s->kind == STMT_LET;
    if (!only_declares && !c->in_thread) return reject(v, s, "no thread is bound to run it");
    return check_uses(v, s, c) && check_kind(v, s, c);
}

static Context context_inside(const Stmt *s, Context c) {
    if (s->kind == STMT_BIND) c.in_block |= s->scope == SCOPE_BLOCK, c.in_thread |= s->scope == SCOPE_THREAD;
    if (s->kind == STMT_ROLE) c.role = s;
    if (s->kind == STMT_GRID_REDUCE) c.reduction = s, c.together = MAX(c.together, SCOPE_WARP);
    for (int i = 0; (s->kind == STMT_IF || s->kind == STMT_FOR) && i < s->operand_count; i++)
        c.together = MAX(c.together, stmt_value(s, i)->uniform);
    return c;
}

static bool check_list(Verifier *v, Stmt *list, const Context *c);

static bool check_body(Verifier *v, const Stmt *s, const Context *c) {
    if (v->depth + 1 == MAX_NESTING) return reject(v, s, "it is nested too deeply");
    Context inside = context_inside(s, *c);
    v->serials[++v->depth] = ++v->bodies;
    bool ok =
        (!s->var || define(v, s, &v->exprs[s->var->id], s->var->name)) && check_list(v, s->body, &inside);
    v->depth--;
    return ok;
}

static bool check_list(Verifier *v, Stmt *list, const Context *c) {
    FOR_EACH_STMT (s, list) {
        if (!check_stmt(v, s, c)) return false;
        if (s->kind == STMT_LET && !define(v, s, &v->exprs[s->var->id], s->var->name)) return false;
        if (s->body && !check_body(v, s, c)) return false;
    }
    return true;
}

bool ir_verify(const Ir *ir, Level level, Error *err) {
    Lifetime *lifetimes = calloc((size_t)ir->expr_count + (size_t)ir->buffer_count, sizeof *lifetimes);
    if (!lifetimes) return error_set(err, ERR_SYSTEM, "out of memory for the verifier");
    Verifier v = {.ir = ir,
                  .level = level,
                  .err = err,
                  .exprs = lifetimes,
                  .buffers = lifetimes + ir->expr_count,
                  .serials = {1},
                  .bodies = 1};
    bool ok = check_list(&v, ir->body, &(Context){.together = SCOPE_GRID});
    free(lifetimes);
    return ok && verify_stages(ir, err);
}
