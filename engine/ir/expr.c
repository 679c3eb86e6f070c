/* Interning, leaves, and the operations that are not simplified. */
#include "base/numbers.h"
#include "engine/ir/intern.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

#define MAX_STRIDE (1LL << 40)

const OpInfo op_info[OP_COUNT] = {
    [OP_CONST] = {"const", 0, TYPE_INT},
    [OP_VAR] = {"var", 0, TYPE_INT},
    [OP_INT_ARG] = {"int_arg", 0, TYPE_INT},
    [OP_WIDE_ARG] = {"wide_arg", 0, TYPE_INT},
    [OP_FLOAT_ARG] = {"float_arg", 0, TYPE_F32},
    [OP_BLOCK_COUNT] = {"blocks", 0, TYPE_INT},
    [OP_ELECT] = {"elect", 0, TYPE_INT},
    [OP_REGISTER] = {"register", 1, TYPE_INT},
    [OP_MISALIGNMENT] = {"misalignment", 0, TYPE_INT},
    [OP_SUM] = {"+", -1, TYPE_INT},
    [OP_MUL] = {"*", 2, TYPE_INT},
    [OP_DIV] = {"/", 1, TYPE_INT},
    [OP_MOD] = {"%", 1, TYPE_INT},
    [OP_DIVIDE] = {"divide", 3, TYPE_INT},
    [OP_MIN] = {"min", 2, TYPE_INT},
    [OP_MAX] = {"max", 2, TYPE_INT},
    [OP_XOR] = {"^", 2, TYPE_INT},
    [OP_SHIFT] = {"<<", 2, TYPE_INT},
    [OP_ABOVE] = {">", 1, TYPE_INT},
    [OP_EQUAL] = {"==", 1, TYPE_INT},
    [OP_AND] = {"&&", 2, TYPE_INT},
    [OP_OR] = {"||", 2, TYPE_INT},
    [OP_SELECT] = {"select", 3, TYPE_INT},
    [OP_FADD] = {"+", 2, TYPE_F32},
    [OP_FMUL] = {"*", 2, TYPE_F32},
    [OP_FMA] = {"fma", 3, TYPE_F32},
    [OP_FMAX] = {"max_nan", 2, TYPE_F32},
    [OP_FMIN] = {"min_nan", 2, TYPE_F32},
    [OP_EXP2] = {"exp2_fast", 1, TYPE_F32},
    [OP_RECIPROCAL] = {"reciprocal", 1, TYPE_F32},
    [OP_ERF] = {"erf", 1, TYPE_F32},
    [OP_NONZERO] = {"nonzero", 1, TYPE_INT},
    [OP_PACK_BF16] = {"pack_bf16", 2, TYPE_BITS},
    [OP_PACK_FP16] = {"pack_fp16", 2, TYPE_BITS},
    [OP_LOW_BF16] = {"low_bf16", 1, TYPE_F32},
    [OP_HIGH_BF16] = {"high_bf16", 1, TYPE_F32},
    [OP_LOW_FP16] = {"low_fp16", 1, TYPE_F32},
    [OP_HIGH_FP16] = {"high_fp16", 1, TYPE_F32},
    [OP_AS_F32] = {"as_f32", 1, TYPE_F32},
    [OP_AS_BITS] = {"as_bits", 1, TYPE_BITS},
    [OP_FLIP_NEGATIVE] = {"flip_negative", 1, TYPE_BITS},
    [OP_FUNNEL] = {"funnel", 3, TYPE_BITS},
    [OP_PERMUTE] = {"permute", 3, TYPE_BITS},
};

static uint64_t mix(uint64_t hash, int64_t value) {
    return (hash ^ (uint64_t)value) * 0x9E3779B97F4A7C15U;
}

static Expr **bucket_of(Ir *ir, const Expr *e) {
    uint64_t hash = mix(mix(mix(1, e->op), e->value), e->buffer ? e->buffer->id : -1);
    for (int i = 0; i < e->count; i++)
        hash = mix(mix(hash, e->args[i]->id), e->scales ? e->scales[i] : 0);
    return &ir->buckets[(hash >> 40) % EXPR_BUCKETS];
}

static bool same_shape(const Expr *a, const Expr *b) {
    if (a->op != b->op || a->type != b->type || a->value != b->value || a->buffer != b->buffer ||
        a->count != b->count)
        return false;
    for (int i = 0; i < a->count; i++)
        if (a->args[i] != b->args[i] || (a->scales && b->scales && a->scales[i] != b->scales[i]))
            return false;
    return true;
}

static Expr *create(Ir *ir, const Expr *shape) {
    Expr *e = ARENA_NEW(ir->arena, Expr, 1);
    *e = *shape;
    e->ir = ir;
    e->id = ir->expr_count++;
    e->args = ARENA_NEW(ir->arena, Expr *, e->count);
    if (shape->scales) e->scales = ARENA_NEW(ir->arena, int64_t, e->count);
    for (int i = 0; i < e->count; i++) {
        e->args[i] = shape->args[i];
        if (shape->scales) e->scales[i] = shape->scales[i];
        e->uniform = MAX(e->uniform, e->args[i]->uniform);
        e->is_volatile |= e->args[i]->is_volatile;
    }
    return e;
}

Expr *expr_intern(Ir *ir, Expr shape) {
    bool is_lvalue = shape.op == OP_REGISTER;
    if (shape.type == TYPE_INT && shape.min == shape.max && shape.op != OP_CONST && !is_lvalue)
        return expr_int(ir, shape.min);
    if (shape.multiple == 0 && shape.op != OP_CONST) shape.multiple = 1;
    Expr **bucket = bucket_of(ir, &shape);
    for (Expr *e = *bucket; e; e = e->next_in_bucket)
        if (same_shape(e, &shape)) return e;
    shape.next_in_bucket = *bucket;
    return *bucket = create(ir, &shape);
}

Expr *expr_int(Ir *ir, int64_t value) {
    bool is_small = value >= 0 && value < SMALL_INTS;
    if (is_small && ir->small_ints[value]) return ir->small_ints[value];
    Expr *e = expr_intern(
        ir, (Expr){.op = OP_CONST, .value = value, .min = value, .max = value, .multiple = llabs(value)});
    if (is_small) ir->small_ints[value] = e;
    return e;
}

Expr *expr_f32(Ir *ir, float value) {
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return expr_intern(ir, (Expr){.op = OP_CONST, .type = TYPE_F32, .value = bits});
}

Expr *expr_bits(Ir *ir, uint32_t value) {
    return expr_intern(ir, (Expr){.op = OP_CONST, .type = TYPE_BITS, .value = value});
}

static Expr *int_arg(Ir *ir, int slot, Type type, int64_t min, int64_t max) {
    return expr_intern(ir, (Expr){.op = OP_INT_ARG, .type = type, .value = slot, .min = min, .max = max});
}

Expr *expr_int_arg(Ir *ir, IntArg slot) {
    bool is_flag = slot == INT_A_BATCHED || slot == INT_B_BATCHED;
    return int_arg(ir, (int)slot, TYPE_INT, 0, is_flag ? 1 : MAX_EXTENT);
}

Divisor divisor_arg(Ir *ir, IntArg first_slot) {
    int slot = (int)first_slot;
    return (Divisor){expr_int_arg(ir, first_slot), int_arg(ir, slot + 1, TYPE_BITS, 0, 0),
                     int_arg(ir, slot + 2, TYPE_INT, 31, 61)};
}

Expr *expr_wide_arg(Ir *ir, WideArg slot) {
    int64_t max = slot >= WIDE_POLICY_A ? INT64_MAX : MAX_STRIDE;
    return expr_intern(ir, (Expr){.op = OP_WIDE_ARG, .value = slot, .max = max});
}

Expr *expr_float_arg(Ir *ir, int slot) {
    return expr_intern(ir, (Expr){.op = OP_FLOAT_ARG, .type = TYPE_F32, .value = slot});
}

Expr *expr_block_count(Ir *ir) {
    return expr_intern(ir, (Expr){.op = OP_BLOCK_COUNT, .min = 1, .max = MAX_EXTENT});
}

Expr *expr_elect(Ir *ir) {
    return expr_intern(ir, (Expr){.op = OP_ELECT, .max = 1, .uniform = SCOPE_THREAD, .is_volatile = true});
}

Expr *expr_misalignment(Ir *ir, Buffer *buffer) {
    int element = dtype_bytes(buffer->dtype);
    return expr_intern(
        ir, (Expr){.op = OP_MISALIGNMENT, .buffer = buffer, .max = 16 - element, .multiple = element});
}

Expr *expr_var(Ir *ir, const char *name, int64_t min, int64_t max, Scope uniform) {
    return create(
        ir, &(Expr){.op = OP_VAR, .name = name, .min = min, .max = max, .multiple = 1, .uniform = uniform});
}

Expr *expr_var_like(const char *name, const Expr *value) {
    Expr *var = expr_var(value->ir, name, value->min, value->max, value->uniform);
    var->type = value->type;
    var->multiple = MAX(1, value->multiple);
    return var;
}

Expr *expr_register(Buffer *buffer, Term index) {
    Expr *at = term_expr(buffer->ir, index);
    assert(at->min >= 0 && at->max < buffer->count);
    return expr_intern(buffer->ir, (Expr){.op = OP_REGISTER,
                                          .type = buffer->type,
                                          .buffer = buffer,
                                          .count = 1,
                                          .args = &at,
                                          .min = buffer->min,
                                          .max = buffer->max,
                                          .uniform = buffer->uniform,
                                          .is_volatile = true});
}

Expr *expr_op(Op op, Expr *a, Expr *b, Expr *c) {
    int count = !b ? 1 : !c ? 2 : 3;
    assert(op >= OP_FADD && op_info[op].arity == count);
    if ((op == OP_AS_F32 || op == OP_AS_BITS) && a->type == op_info[op].type) return a;
    return expr_intern(a->ir, (Expr){.op = op,
                                     .type = op_info[op].type,
                                     .count = count,
                                     .args = (Expr *[]){a, b, c},
                                     .max = op == OP_NONZERO});
}

Expr *expr_rebuild(const Expr *like, Expr **args) {
    switch (like->op) {
    case OP_REGISTER: return reg(like->buffer, args[0]);
    case OP_SUM: return expr_sum(like->ir, like->count, args, like->scales, like->value);
    case OP_MUL: return times(args[0], args[1]);
    case OP_DIV: return over(args[0], like->value);
    case OP_MOD: return modulo(args[0], like->value);
    case OP_DIVIDE: return divided(args[0], (Divisor){.multiplier = args[1], .shift = args[2]});
    case OP_MIN:
    case OP_MAX: return expr_extreme(like->op, args[0], TERM(args[1]));
    case OP_XOR: return bit_xor(args[0], args[1]);
    case OP_SHIFT: return shifted_left(args[0], args[1]);
    case OP_ABOVE: return expr_above(args[0], like->value);
    case OP_EQUAL: return is_equal(args[0], like->value);
    case OP_AND: return both(args[0], args[1]);
    case OP_OR: return either(args[0], args[1]);
    case OP_SELECT: return choose(args[0], args[1], args[2]);
    default:
        return expr_op(like->op, args[0], like->count > 1 ? args[1] : NULL, like->count > 2 ? args[2] : NULL);
    }
}
