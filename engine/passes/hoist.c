/* Names each index that is used twice or that does not change in its loop, and computes it in the outermost
 * body where its variables exist. It never leaves a role, whose registers are its own. */
#include "base/numbers.h"
#include "engine/passes/passes.h"

typedef struct {
    int uses;
    int depth;       /* of the body that defines a variable */
    Expr *name;      /* the variable that holds this expression... */
    int name_depth;  /* ...for as long as the body at this depth... */
    int name_serial; /* ...is this one */
} Note;

typedef struct {
    Ir *ir;
    Note *notes; /* by id, with room for the expressions that the pass makes */
    int capacity;
    Stmt **tails[MAX_NESTING];
    int serials[MAX_NESTING], bodies, names;
    int depth, role_depth, loop_depth;
} Hoister;

static Note *note_of(Hoister *h, const Expr *e) {
    if (e->id >= h->capacity) {
        int capacity = 2 * h->ir->expr_count;
        Note *notes = ARENA_NEW(h->ir->arena, Note, capacity);
        for (int i = 0; i < h->capacity; i++)
            notes[i] = h->notes[i];
        h->notes = notes, h->capacity = capacity;
    }
    return &h->notes[e->id];
}

/* An added constant is free in an address or a comparison, so it stays behind. */
static Expr *without_constant(Expr *e) {
    return e->op == OP_SUM ? minus(e, e->value) : e;
}

static void count_uses(Hoister *h, Expr *e) {
    e = without_constant(e);
    if (note_of(h, e)->uses++) return;
    for (int i = 0; i < e->count; i++)
        count_uses(h, e->args[i]);
}

/* Works backwards, so that a let is dropped before it can keep others alive. */
static Stmt *count_and_prune(Hoister *h, Stmt *list) {
    Stmt *reversed = NULL, *kept = NULL;
    for (Stmt *next; list; list = next)
        next = list->next, list->next = reversed, reversed = list;
    for (Stmt *s = reversed, *next; s; s = next) {
        next = s->next;
        s->body = count_and_prune(h, s->body);
        if ((s->kind == STMT_LET && !note_of(h, s->var)->uses) || (s->kind == STMT_IF && !s->body)) continue;
        for (int i = 0; i < s->operand_count; i++)
            for (int j = 0; j < s->operands[i].count; j++)
                count_uses(h, s->operands[i].values[j]);
        s->next = kept, kept = s;
    }
    return kept;
}

static int home_depth(Hoister *h, const Expr *e) {
    int depth = e->op == OP_VAR ? MAX(h->role_depth, note_of(h, e)->depth) : h->role_depth;
    for (int i = 0; i < e->count; i++) {
        int home = home_depth(h, e->args[i]);
        depth = MAX(depth, home);
    }
    return depth;
}

static void place(Hoister *h, int depth, Stmt *s) {
    *h->tails[depth] = s;
    h->tails[depth] = &s->next;
    s->next = NULL;
    if (s->kind == STMT_LET) note_of(h, s->var)->depth = depth;
}

static Expr *hoist(Hoister *h, Expr *e, int loop_depth);

/* The terms of a sum that do not change in the loop become one. */
static Expr *hoist_args(Hoister *h, Expr *e, int loop_depth) {
    Expr **args = ARENA_NEW(h->ir->arena, Expr *, e->count), *fixed = expr_int(h->ir, 0);
    for (int i = 0; i < e->count; i++) {
        bool is_fixed = e->op == OP_SUM && !e->args[i]->is_volatile && home_depth(h, e->args[i]) < loop_depth;
        if (is_fixed) fixed = plus(fixed, times(e->args[i], e->scales[i]));
        args[i] = is_fixed ? expr_int(h->ir, 0) : hoist(h, e->args[i], loop_depth);
    }
    Expr *rest = expr_rebuild(e, args);
    return e->op == OP_SUM ? plus(rest, hoist(h, fixed, loop_depth)) : rest;
}

/* `loop_depth` is that of the body of the innermost loop around the place where `e` is computed. */
static Expr *hoist(Hoister *h, Expr *e, int loop_depth) {
    if (e->count == 0) return e;
    if (e->op == OP_SUM && e->value) return plus(hoist(h, without_constant(e), loop_depth), e->value);
    if (e->is_volatile || e->type != TYPE_INT) return hoist_args(h, e, loop_depth);
    Note note = *note_of(h, e);
    if (note.name && note.name_depth <= h->depth && h->serials[note.name_depth] == note.name_serial)
        return note.name;

    /* There are few predicate registers, so comparisons are made again where they are needed. */
    bool is_predicate = e->op == OP_ABOVE || e->op == OP_EQUAL || e->op == OP_AND || e->op == OP_OR;
    int home = home_depth(h, e);
    if (is_predicate || (home >= loop_depth && note.uses < 2)) return hoist_args(h, e, loop_depth);

    Expr *value = hoist_args(h, e, MIN(home, loop_depth));
    if (value->count == 0) return value;
    Stmt *let = ARENA_NEW(h->ir->arena, Stmt, 1);
    *let = (Stmt){.kind = STMT_LET, .operand_count = 1, .operands = ARENA_NEW(h->ir->arena, Operand, 1)};
    let->var = expr_var_like(arena_printf(h->ir->arena, "t%d", h->names++), e);
    let->operands[0] = operand_of(h->ir, value);
    place(h, home, let);
    *note_of(h, e) =
        (Note){.uses = note.uses, .name = let->var, .name_depth = home, .name_serial = h->serials[home]};
    return let->var;
}

/* A statement joins its body only after its own body is done, so names made on the way come before it. */
static void hoist_body(Hoister *h, Stmt **list) {
    Stmt *next = *list;
    h->tails[++h->depth] = list;
    h->serials[h->depth] = ++h->bodies;
    for (Stmt *s = next; s; s = next) {
        next = s->next;
        for (int i = 0; i < s->operand_count && s->kind != STMT_ROLE; i++)
            for (int j = 0; j < s->operands[i].count; j++)
                s->operands[i].values[j] = hoist(h, s->operands[i].values[j], h->loop_depth);
        int role_depth = h->role_depth, loop_depth = h->loop_depth;
        if (s->kind == STMT_ROLE) h->role_depth = h->depth + 1;
        if (s->kind == STMT_FOR) h->loop_depth = note_of(h, s->var)->depth = h->depth + 1;
        if (s->body) hoist_body(h, &s->body);
        h->role_depth = role_depth, h->loop_depth = loop_depth;
        place(h, h->depth, s);
    }
    h->depth--;
}

void hoist_indices(Ir *ir) {
    Hoister h = {.ir = ir, .role_depth = 1};
    Stmt **body = ir_thread_body(ir);
    *body = count_and_prune(&h, *body);
    hoist_body(&h, body);
}
