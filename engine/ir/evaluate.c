#include "engine/ir/evaluate.h"

#include "base/numbers.h"

/* Arithmetic wraps, since a value that is hoisted out of its guard may be anything. */
int64_t expr_evaluate(const Expr *e, LeafValue leaf, void *context) {
    if (e->op == OP_CONST) return e->value;
    if (e->op < OP_SUM) return leaf(e, context);
    if (e->op >= OP_FADD) return 0;
    if (e->op == OP_SUM) {
        uint64_t sum = (uint64_t)e->value;
        for (int i = 0; i < e->count; i++)
            sum += (uint64_t)e->scales[i] * (uint64_t)expr_evaluate(e->args[i], leaf, context);
        return (int64_t)sum;
    }
    int64_t a = expr_evaluate(e->args[0], leaf, context);
    if (e->op == OP_SELECT) return expr_evaluate(e->args[a ? 1 : 2], leaf, context);
    int64_t b = e->count > 1 ? expr_evaluate(e->args[1], leaf, context) : e->value;
    switch (e->op) {
    case OP_MUL: return (int64_t)((uint64_t)a * (uint64_t)b);
    case OP_DIV: return a / e->value;
    case OP_MOD: return a % e->value;
    case OP_DIVIDE:
        return (int64_t)((uint64_t)(uint32_t)a * (uint32_t)b >>
                         (expr_evaluate(e->args[2], leaf, context) & 63));
    case OP_MIN: return MIN(a, b);
    case OP_MAX: return MAX(a, b);
    case OP_XOR: return a ^ b;
    case OP_SHIFT: return (int64_t)((uint64_t)a << (b & 63));
    case OP_ABOVE: return a > b;
    case OP_EQUAL: return a == b;
    case OP_AND: return a && b;
    default: return a || b;
    }
}
