/* Random expressions, each built through the simplifier and also computed directly. */
#include "base/numbers.h"
#include "engine/ir/evaluate.h"
#include "engine/lower.h"
#include "tests/support/random.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>

#include <cmocka.h>

enum { SEEDS = 3000, VARIABLES = 3, STEPS = 14, THREADS = 256, WARPGROUP_THREADS = 128 };

/* An expression, and what it should be in each thread of a block. */
typedef struct {
    Expr *e;
    int64_t values[THREADS];
} Node;

typedef struct {
    Random random;
    Node nodes[VARIABLES + 2 + STEPS];
    int count, thread;
} Pool;

typedef enum {
    ADD,
    SUBTRACT,
    SCALE,
    OFFSET,
    DIVIDE,
    REMAINDER,
    MULTIPLY,
    LEAST,
    MOST,
    XOR,
    LESS,
    BELOW,
    EQUAL,
    SELECT,
    KINDS
} Kind;

static Expr *build(Kind kind, Expr *a, Expr *b, int n) {
    switch (kind) {
    case ADD: return plus(a, b);
    case SUBTRACT: return minus(a, b);
    case SCALE: return times(a, n);
    case OFFSET: return plus(a, n);
    case DIVIDE: return over(a, abs(n));
    case REMAINDER: return modulo(a, abs(n));
    case MULTIPLY: return times(a, b);
    case LEAST: return lesser(a, b);
    case MOST: return greater(a, b);
    case XOR: return bit_xor(a, b);
    case LESS: return is_less(a, b);
    case BELOW: return is_less(a, n);
    case EQUAL: return either(is_equal(a, b), is_not(a));
    default: return choose(both(is_less(a, n), is_less(b, a)), a, b);
    }
}

static int64_t compute(Kind kind, int64_t a, int64_t b, int n) {
    int64_t remainder = (a % abs(n) + abs(n)) % abs(n);
    int64_t results[KINDS] = {
        a + b, a - b, a * n, a + n,        (a - remainder) / abs(n), remainder, a * b, MIN(a, b), MAX(a, b),
        a ^ b, a < b, a < n, a == b || !a, a < n && b < a ? a : b};
    return results[kind];
}

static void add_leaves(Pool *p, Ir *ir) {
    for (int i = 0; i < VARIABLES; i++) {
        int min = random_one_in(&p->random, 2) ? 0 : random_below(&p->random, 40) - 30;
        int span = 2 + random_below(&p->random, 40), value = 0;
        Node *node = &p->nodes[p->count++];
        node->e = expr_var(ir, "x", min, min + span - 1, i ? SCOPE_THREAD : SCOPE_WARPGROUP);
        for (int t = 0; t < THREADS; t++) {
            if (i || t % WARPGROUP_THREADS == 0) value = min + random_below(&p->random, span);
            node->values[t] = value;
        }
    }
    Node *thread = &p->nodes[p->count++], *warp = &p->nodes[p->count++];
    thread->e = ir->thread, warp->e = ir->warp;
    for (int t = 0; t < THREADS; t++)
        thread->values[t] = t, warp->values[t] = t / WARP_THREADS;
}

static const Node *add_step(Pool *p) {
    static const int numbers[] = {1, 2, 3, 4, 6, 8, 16, 31, 32, 64, 128, -1, -2, -3, -4, -32};
    const Node *a =
        &p->nodes[p->count - 1 - random_below(&p->random, 1 + random_below(&p->random, p->count))];
    const Node *b = &p->nodes[random_below(&p->random, p->count)];
    Kind kind = (Kind)random_below(&p->random, random_one_in(&p->random, 2) ? MULTIPLY : KINDS);
    int n = numbers[random_below(&p->random, COUNT_OF(numbers))];
    bool is_large = MAX(MAX(a->e->max, -a->e->min), MAX(b->e->max, -b->e->min)) > 1 << 30;
    if (is_large) return NULL;
    if (kind == XOR && (a->e->min < 0 || b->e->min < 0)) kind = REMAINDER;
    Node *node = &p->nodes[p->count++];
    node->e = build(kind, a->e, b->e, n);
    for (int t = 0; t < THREADS; t++)
        node->values[t] = compute(kind, a->values[t], b->values[t], n);
    return node;
}

static int64_t leaf_value(const Expr *leaf, void *context) {
    const Pool *p = context;
    const Node *node = p->nodes;
    while (node->e != leaf)
        node++;
    return node->values[p->thread];
}

static void check(Pool *p, const Node *node) {
    const Expr *e = node->e;
    int alike = e->uniform == SCOPE_THREAD      ? 1
                : e->uniform == SCOPE_WARP      ? WARP_THREADS
                : e->uniform == SCOPE_WARPGROUP ? WARPGROUP_THREADS
                                                : THREADS;
    for (p->thread = 0; p->thread < THREADS; p->thread++) {
        int64_t value = node->values[p->thread];
        const char *fault = expr_evaluate(e, leaf_value, p) != value           ? "value"
                            : value < e->min || value > e->max                 ? "range"
                            : (e->multiple ? value % e->multiple : value)      ? "multiple"
                            : value != node->values[p->thread / alike * alike] ? "uniformity"
                            : value != (int32_t)value && !expr_is_wide(e)      ? "width"
                                                                               : NULL;
        if (!fault) continue;
        expr_print(e, stderr);
        fail_msg(" has the wrong %s, with seed %lu", fault, p->random.seed);
    }
}

static Ir *empty_kernel(void) {
    Error err;
    Geometry geometry = {.footprint = {.threads = THREADS, .cluster = 1}};
    return ir_create(arena_create(KERNEL_ARENA_BYTES, &err), &(KernelSpec){.arch = 90}, &geometry);
}

static void random_expressions_keep_their_promises(void **state) {
    (void)state;
    Ir *ir = empty_kernel();
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        Pool pool = {.random = {.seed = seed}};
        add_leaves(&pool, ir);
        for (int i = 0; i < STEPS; i++) {
            const Node *node = add_step(&pool);
            if (node) check(&pool, node);
        }
    }
    arena_destroy(ir->arena);
}

static void ranges_remove_divisions_and_predicates(void **state) {
    (void)state;
    Ir *ir = empty_kernel();
    Expr *index = plus(times(ir->warp, 32), ir->lane);
    assert_ptr_equal(over(index, 32), ir->warp);
    assert_ptr_equal(modulo(index, 32), ir->lane);
    assert_ptr_equal(plus(times(over(ir->lane, 6), 6), modulo(ir->lane, 6)), ir->lane);
    assert_true(expr_is(is_less(index, THREADS), 1));
    arena_destroy(ir->arena);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(random_expressions_keep_their_promises),
        cmocka_unit_test(ranges_remove_divisions_and_predicates),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
