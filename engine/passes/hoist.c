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
        bool is_fixed = e->op == OP_SUM && e->count > 1 && !e->args[i]->is_volatile &&
                        home_depth(h, e->args[i]) < loop_depth;
        if (is_fixed) fixed = plus(fixed, times(e->args[i], e->scales[i]));
        args[i] = is_fixed ? expr_int(h->ir, 0) : hoist(h, e->args[i], loop_depth);
    }
    Expr *rest = expr_rebuild(e, args);
    return e->op == OP_SUM ? plus(rest, hoist(h, fixed, loop_depth)) : rest;
}

static Expr *name_of(Hoister *h, const Expr *e) {
    Note note = *note_of(h, e);
    return note.name && note.name_depth <= h->depth && h->serials[note.name_depth] == note.name_serial
               ? note.name
               : NULL;
}

static void remember(Hoister *h, const Expr *e, Expr *name, int depth) {
    Note *note = note_of(h, e);
    note->name = name, note->name_depth = depth, note->name_serial = h->serials[depth];
}

/* `loop_depth` is that of the body of the innermost loop around the place where `e` is computed. */
static Expr *hoist(Hoister *h, Expr *e, int loop_depth) {
    if (name_of(h, e)) return name_of(h, e);
    if (e->count == 0) return e;
    if (e->op == OP_SUM && e->value) return plus(hoist(h, without_constant(e), loop_depth), e->value);
    if (e->is_volatile || e->type != TYPE_INT) return hoist_args(h, e, loop_depth);

    /* There are few predicate registers, so comparisons are made again where they are needed. */
    bool is_predicate = e->op == OP_ABOVE || e->op == OP_EQUAL || e->op == OP_AND || e->op == OP_OR;
    int home = home_depth(h, e);
    bool is_negation = e->op == OP_SUM && e->count == 1 && e->scales[0] == -1; /* as free as a constant */
    if (is_predicate || is_negation || (home >= loop_depth && note_of(h, e)->uses < 2))
        return hoist_args(h, e, loop_depth);

    Expr *value = hoist_args(h, e, MIN(home, loop_depth));
    if (value->count == 0) return value;
    Stmt *let = ARENA_NEW(h->ir->arena, Stmt, 1);
    *let = (Stmt){.kind = STMT_LET, .operand_count = 1, .operands = ARENA_NEW(h->ir->arena, Operand, 1)};
    let->var = expr_var_like(arena_printf(h->ir->arena, "t%d", h->names++), e);
    let->operands[0] = operand_of(h->ir, value);
    place(h, home, let);
    remember(h, e, let->var, home);
    return let->var;
}

static bool promises_more(const Expr *var, const Expr *value) {
    return var->min > value->min || var->max < value->max || var->uniform < value->uniform;
}

/* A let serves as the name of its value, and moves out with it. A promise may rest on the conditions around
 * it, so a let that makes one stays. */
static void hoist_let(Hoister *h, Stmt *let) {
    Expr *e = stmt_value(let, 0), *value = name_of(h, e);
    int home = home_depth(h, e);
    bool moves = !promises_more(let->var, e) && (home < h->loop_depth || note_of(h, e)->uses > 1);
    int depth = moves ? home : h->depth, loop_depth = MIN(depth, h->loop_depth);
    bool is_whole = e->count && e == without_constant(e) && home >= loop_depth;
    if (!value) value = (is_whole ? hoist_args : hoist)(h, e, loop_depth);
    if (value->op == OP_VAR && !promises_more(let->var, value)) {
        note_of(h, let->var)->depth = home_depth(h, value);
        remember(h, let->var, value, depth);
        return;
    }
    let->operands[0].values[0] = value;
    place(h, depth, let);
    if (e->count && depth == home) remember(h, e, let->var, depth);
}

/* A statement joins its body only after its own body is done, so names made on the way come before it. */
static void hoist_body(Hoister *h, Stmt **list) {
    Stmt *next = *list;
    *list = NULL;
    h->tails[++h->depth] = list;
    h->serials[h->depth] = ++h->bodies;
    for (Stmt *s = next; s; s = next) {
        next = s->next;
        if (s->kind == STMT_LET && s->var->type == TYPE_INT && !stmt_value(s, 0)->is_volatile) {
            hoist_let(h, s);
            continue;
        }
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
