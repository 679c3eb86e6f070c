/* Integer expressions, simplified as they are built. A sum is kept flat, with its terms in order, so that
 * division, remainder and comparison can take it apart; ranges decide the rest. */
#include "base/numbers.h"
#include "engine/ir/intern.h"

#include <assert.h>
#include <stdlib.h>

/* Ranges saturate here. No real offset comes near it. */
#define HUGE_VALUE (1LL << 61)
enum { MAX_TERMS = 32, MAX_MULTIPLE = 1 << 20 };

static int64_t clamped(int64_t value) {
    return MAX(-HUGE_VALUE, MIN(HUGE_VALUE, value));
}

static int64_t product(int64_t a, int64_t b) {
    int64_t result;
    if (__builtin_mul_overflow(a, b, &result)) return (a < 0) == (b < 0) ? HUGE_VALUE : -HUGE_VALUE;
    return clamped(result);
}

static int64_t multiple_of_product(int64_t a, int64_t b) {
    a = llabs(a), b = llabs(b);
    return a < MAX_MULTIPLE && b < MAX_MULTIPLE ? a * b : MAX(a, b);
}

static int64_t floor_div(int64_t a, int64_t b) {
    return a / b - (a % b < 0);
}

static Expr *unary(Op op, Expr *a, int64_t value, int64_t min, int64_t max, int64_t multiple) {
    return expr_intern(
        a->ir,
        (Expr){
            .op = op, .count = 1, .args = &a, .value = value, .min = min, .max = max, .multiple = multiple});
}

static Expr *binary(Op op, Expr *a, Expr *b, int64_t min, int64_t max, int64_t multiple) {
    bool swaps = op != OP_SHIFT && a->id > b->id;
    Expr *args[] = {swaps ? b : a, swaps ? a : b};
    return expr_intern(
        a->ir, (Expr){.op = op, .count = 2, .args = args, .min = min, .max = max, .multiple = multiple});
}

typedef struct {
    int count;
    Expr *terms[MAX_TERMS];
    int64_t scales[MAX_TERMS], constant;
} Sum;

static void sum_add(Sum *sum, Expr *e, int64_t scale) {
    assert(e->type == TYPE_INT);
    if (e->op == OP_CONST || e->op == OP_SUM) {
        sum->constant += e->value * scale;
        for (int i = 0; i < e->count; i++)
            sum_add(sum, e->args[i], e->scales[i] * scale);
        return;
    }
    int at = 0;
    while (at < sum->count && sum->terms[at]->id < e->id)
        at++;
    if (at == sum->count || sum->terms[at] != e) {
        assert(sum->count < MAX_TERMS);
        for (int i = sum->count++; i > at; i--)
            sum->terms[i] = sum->terms[i - 1], sum->scales[i] = sum->scales[i - 1];
        sum->terms[at] = e, sum->scales[at] = 0;
    }
    sum->scales[at] += scale;
}

static Sum sum_of(Expr *e) {
    Sum sum;
    sum.count = 0, sum.constant = 0;
    sum_add(&sum, e, 1);
    return sum;
}

/* x / n * n + x % n == x */
static bool rejoin_once(Sum *sum) {
    for (int i = 0; i < sum->count; i++) {
        const Expr *low = sum->terms[i];
        int64_t scale = sum->scales[i];
        for (int j = 0; low->op == OP_MOD && scale && j < sum->count; j++) {
            const Expr *high = sum->terms[j];
            if (high->op != OP_DIV || high->args[0] != low->args[0] || high->value != low->value ||
                sum->scales[j] != scale * low->value)
                continue;
            sum->scales[i] = sum->scales[j] = 0;
            sum_add(sum, low->args[0], scale);
            return true;
        }
    }
    return false;
}

static Expr *sum_finish(Ir *ir, Sum *sum) {
    if (sum->count == 0) return expr_int(ir, sum->constant);
    while (rejoin_once(sum))
        ;
    Expr e = {.op = OP_SUM, .args = sum->terms, .scales = sum->scales, .value = sum->constant};
    e.min = e.max = e.multiple = sum->constant;
    for (int i = 0; i < sum->count; i++) {
        Expr *term = sum->terms[i];
        int64_t scale = sum->scales[i];
        if (scale == 0) continue;
        e.min = clamped(e.min + product(scale, scale > 0 ? term->min : term->max));
        e.max = clamped(e.max + product(scale, scale > 0 ? term->max : term->min));
        e.multiple = gcd(e.multiple, multiple_of_product(scale, term->multiple));
        e.args[e.count] = term, e.scales[e.count++] = scale;
    }
    if (e.count == 1 && e.scales[0] == 1 && e.value == 0) return e.args[0];
    return expr_intern(ir, e);
}

Expr *expr_sum(Ir *ir, int count, Expr *const *terms, const int64_t *scales, int64_t constant) {
    Sum sum;
    sum.count = 0, sum.constant = constant;
    for (int i = 0; i < count; i++)
        sum_add(&sum, terms[i], scales[i]);
    return sum_finish(ir, &sum);
}

Expr *expr_add_scaled(Expr *a, Term b, int64_t scale) {
    if (!b.expr) return expr_sum(a->ir, 1, &a, (int64_t[]){1}, b.number * scale);
    return expr_sum(a->ir, 2, (Expr *[]){a, b.expr}, (int64_t[]){1, scale}, 0);
}

Expr *expr_mul(Expr *a, Term term) {
    if (!term.expr) return expr_sum(a->ir, 1, &a, &term.number, 0);
    Expr *b = term.expr;
    if (b->op == OP_CONST) return times(a, b->value);
    if (a->op == OP_CONST) return times(b, a->value);
    int64_t w = product(a->min, b->min), x = product(a->min, b->max), y = product(a->max, b->min),
            z = product(a->max, b->max);
    return binary(OP_MUL, a, b, MIN(MIN(w, x), MIN(y, z)), MAX(MAX(w, x), MAX(y, z)),
                  multiple_of_product(a->multiple, b->multiple));
}

/* `step` changes only where `x + offset` reaches a multiple of `period`. If x is the thread's or the warp's
 * index and those places lie between warps or warpgroups, it is more uniform than x. */
static Expr *uniform_between(Expr *step, Expr *x, int64_t offset, int64_t period) {
    Sum sum = sum_of(x);
    const Ir *ir = x->ir;
    int64_t threads = 0; /* for each unit of x */
    Scope others = SCOPE_GRID;
    for (int i = 0; i < sum.count; i++) {
        const Expr *term = sum.terms[i];
        if (!threads && llabs(sum.scales[i]) == 1 && (term == ir->thread || term == ir->warp)) {
            threads = term == ir->thread ? 1 : WARP_THREADS;
            offset += sum.scales[i] < 0; /* -i - 1 runs through the same aligned spans as i, backwards */
        } else {
            period = gcd(period, multiple_of_product(sum.scales[i], term->multiple));
            others = MAX(others, term->uniform);
        }
    }
    int64_t span = threads * power_of_two_dividing(gcd(period, sum.constant + offset), 1 << 10);
    Scope scope = span >= WARPGROUP_WARPS * WARP_THREADS ? SCOPE_WARPGROUP
                  : span >= WARP_THREADS                 ? SCOPE_WARP
                                                         : SCOPE_THREAD;
    step->uniform = MIN(step->uniform, MAX(scope, others));
    return step;
}

/* e == quotient * divisor + rest, where the quotient takes every term whose scale allows it. */
typedef struct {
    Expr *quotient, *rest;
} Parts;

static Parts take_multiples(Expr *e, int64_t divisor) {
    Sum quotient = sum_of(e), rest = quotient;
    quotient.constant = floor_div(rest.constant, divisor);
    rest.constant -= quotient.constant * divisor;
    for (int i = 0; i < rest.count; i++) {
        bool divides = rest.scales[i] % divisor == 0;
        quotient.scales[i] = divides ? rest.scales[i] / divisor : 0;
        if (divides) rest.scales[i] = 0;
    }
    return (Parts){sum_finish(e->ir, &quotient), sum_finish(e->ir, &rest)};
}

/* A factor g of the divisor with e == parts.quotient * g + parts.rest and 0 <= parts.rest < g, or 0. */
static int64_t find_digit(Expr *e, int64_t divisor, Parts *parts) {
    for (int i = 0; e->op == OP_SUM && i < e->count; i++) {
        int64_t factor = gcd(e->scales[i], divisor);
        if (factor == 1) continue;
        *parts = take_multiples(e, factor);
        if (parts->rest->min >= 0 && parts->rest->max < factor) return factor;
    }
    return 0;
}

Expr *over(Expr *a, int64_t divisor) {
    assert(divisor > 0);
    Parts whole = take_multiples(a, divisor), digit;
    Expr *rest = whole.rest;
    int64_t low = floor_div(rest->min, divisor), high = floor_div(rest->max, divisor);
    if (low == high) return plus(whole.quotient, low);
    /* (x * g + y) / (g * n) == x / n when 0 <= y < g */
    int64_t factor = find_digit(rest, divisor, &digit);
    if (factor) return plus(whole.quotient, over(digit.quotient, divisor / factor));
    /* x / m / n == x / (m * n) */
    if (rest->op == OP_DIV) return plus(whole.quotient, over(rest->args[0], rest->value * divisor));
    /* Whole periods are added to a negative value, so that the division need not round down. */
    int64_t shift = MIN(low, 0);
    Expr *dividend = minus(rest, shift * divisor);
    Expr *e = unary(OP_DIV, dividend, divisor, low - shift, high - shift,
                    shift == 0 && rest->multiple % divisor == 0 ? rest->multiple / divisor : 1);
    return plus(plus(whole.quotient, uniform_between(e, dividend, 0, divisor)), shift);
}

Expr *modulo(Expr *a, int64_t divisor) {
    assert(divisor > 0);
    Sum sum = sum_of(a);
    sum.constant -= floor_div(sum.constant, divisor) * divisor;
    for (int i = 0; i < sum.count; i++)
        if (multiple_of_product(sum.scales[i], sum.terms[i]->multiple) % divisor == 0) sum.scales[i] = 0;
    Expr *rest = sum_finish(a->ir, &sum);
    int64_t low = floor_div(rest->min, divisor);
    /* x % n == x - q * n when x / n is always q */
    if (low == floor_div(rest->max, divisor)) return minus(rest, low * divisor);
    /* (x * g + y) % (g * n) == x % n * g + y when 0 <= y < g */
    Parts digit;
    int64_t factor = find_digit(rest, divisor, &digit);
    if (factor && factor < divisor)
        return plus(times(modulo(digit.quotient, divisor / factor), factor), digit.rest);
    /* x % (m * n) % n == x % n */
    if (rest->op == OP_MOD && rest->value % divisor == 0) return modulo(rest->args[0], divisor);
    int64_t multiple = gcd(rest->multiple, divisor);
    return unary(OP_MOD, minus(rest, MIN(low, 0) * divisor), divisor, 0, divisor - multiple, multiple);
}

Expr *divided(Expr *a, Divisor divisor) {
    assert(a->min >= 0 && a->max <= INT32_MAX);
    Expr *args[] = {a, divisor.multiplier, divisor.shift};
    return expr_intern(a->ir, (Expr){.op = OP_DIVIDE, .count = 3, .args = args, .max = a->max});
}

Expr *expr_extreme(Op op, Expr *a, Term term) {
    Expr *b = term_expr(a->ir, term), *excess = minus(a, b);
    if (excess->max <= 0) return op == OP_MIN ? a : b;
    if (excess->min >= 0) return op == OP_MIN ? b : a;
    int64_t multiple = gcd(a->multiple, b->multiple);
    if (op == OP_MIN) return binary(op, a, b, MIN(a->min, b->min), MIN(a->max, b->max), multiple);
    return binary(op, a, b, MAX(a->min, b->min), MAX(a->max, b->max), multiple);
}

Expr *expr_xor(Expr *a, Term term) {
    Expr *b = term_expr(a->ir, term);
    assert(a->min >= 0 && b->min >= 0);
    if (a->op == OP_CONST && b->op == OP_CONST) return expr_int(a->ir, a->value ^ b->value);
    /* x ^ y == x + y when they share no bit */
    if (a->max < power_of_two_dividing(b->multiple, 1 << 30) ||
        b->max < power_of_two_dividing(a->multiple, 1 << 30))
        return plus(a, b);
    int64_t span = 1;
    while (span <= MAX(a->max, b->max))
        span *= 2;
    return binary(OP_XOR, a, b, 0, span - 1, 1);
}

Expr *shifted_left(Expr *a, Expr *bits) {
    assert(a->min >= 0 && bits->min >= 0 && bits->max < 31);
    if (bits->op == OP_CONST) return times(a, INT64_C(1) << bits->value);
    return binary(OP_SHIFT, a, bits, a->min, product(a->max, INT64_C(1) << bits->max), 1);
}

/* Comparisons keep their constant apart, so that those which differ only in it share the rest. */
static int64_t constant_part(const Expr *e) {
    return e->op == OP_SUM ? e->value : 0;
}

Expr *expr_above(Expr *a, int64_t bound) {
    Expr *e = unary(OP_ABOVE, minus(a, constant_part(a)), bound - constant_part(a), a->min > bound,
                    a->max > bound, 1);
    return uniform_between(e, a, -bound - 1, 0);
}

Expr *expr_less(Expr *a, Term b) {
    return expr_above(minus(term_expr(a->ir, b), a), 0);
}

Expr *expr_equal(Expr *a, Term b) {
    Expr *excess = expr_add_scaled(a, b, -1);
    int64_t constant = constant_part(excess);
    return unary(OP_EQUAL, minus(excess, constant), -constant, expr_is(excess, 0),
                 excess->min <= 0 && excess->max >= 0, 1);
}

Expr *both(Expr *a, Expr *b) {
    if (a == b || expr_is(b, 1)) return a;
    return expr_is(a, 1) ? b : binary(OP_AND, a, b, 0, a->max && b->max, 1);
}

Expr *either(Expr *a, Expr *b) {
    if (a == b || expr_is(b, 0)) return a;
    return expr_is(a, 0) ? b : binary(OP_OR, a, b, a->min || b->min, 1, 1);
}

Expr *is_not(Expr *a) {
    return is_equal(a, 0);
}

Expr *expr_select(Expr *condition, Term if_true, Term if_false) {
    Expr *a = term_expr(condition->ir, if_true), *b = term_expr(condition->ir, if_false);
    assert(a->type == b->type);
    if (condition->op == OP_CONST || a == b) return condition->value ? a : b;
    return expr_intern(a->ir, (Expr){.op = OP_SELECT,
                                     .type = a->type,
                                     .count = 3,
                                     .args = (Expr *[]){condition, a, b},
                                     .min = MIN(a->min, b->min),
                                     .max = MAX(a->max, b->max),
                                     .multiple = gcd(a->multiple, b->multiple)});
}

bool expr_is_wide(const Expr *e) {
    if (e->type != TYPE_INT) return false;
    int64_t low = e->min, high = e->max;
    if (e->op == OP_SUM) { /* whatever order its terms are added in */
        low = MIN(e->value, 0), high = MAX(e->value, 0);
        for (int i = 0; i < e->count; i++) {
            int64_t x = product(e->scales[i], e->args[i]->min), y = product(e->scales[i], e->args[i]->max);
            low = clamped(low + MIN(0, MIN(x, y))), high = clamped(high + MAX(0, MAX(x, y)));
        }
    }
    return low <= INT32_MIN || high > INT32_MAX;
}
