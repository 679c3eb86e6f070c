/* Expressions and registers, for all the lanes of a warp at once. */
#include "tests/executor/elements.h"
#include "tests/executor/machine.h"

static _Noreturn void range_fault(Warp *warp, const Expr *e, int lane, Word value) {
    char text[256] = "";
    FILE *out = fmemopen(text, sizeof text - 1, "w");
    if (out) expr_print(e, out), fclose(out);
    if (value == UNSET_INTEGER) warp_fault(warp, FAULT_UNINITIALISED, "lane %d has not set %s", lane, text);
    warp_fault(warp, FAULT_RANGE, "%s is %ld in lane %d, but should be a multiple of %ld from %ld to %ld",
               text, value, lane, MAX(e->multiple, 1), e->min, e->max);
}

static void check_range(Warp *warp, const Expr *e, const Value *value, Lanes lanes) {
    for (int lane = 0; lane <= value->last; lane++) {
        Word word = value->lanes[lane];
        if ((word < e->min || word > e->max) && (!value->last || lanes >> lane & 1))
            range_fault(warp, e, value->last ? lane : first_lane(lanes), word);
    }
}

static Word uniform_word(Warp *warp, const Value *value, Lanes lanes) {
    Word first = lane_of(value, first_lane(lanes));
    if (!value->last) return first;
    FOR_EACH_LANE (lane, lanes) {
        if (lane_of(value, lane) != first)
            warp_fault(warp, FAULT_DIVERGENCE,
                       "a value that must be uniform is %ld in lane %d and %ld in lane %d", first,
                       first_lane(lanes), value->lanes[lane], lane);
    }
    return first;
}

/* All that a variable or a register promises. */
void check_integer(Warp *warp, const Expr *e, const Value *value, Lanes lanes) {
    if (e->type != TYPE_INT) return;
    check_range(warp, e, value, lanes);
    if (e->uniform != SCOPE_THREAD) uniform_word(warp, value, lanes);
    if (e->multiple <= 1) return;
    FOR_EACH_LANE (lane, lanes) {
        if (lane_of(value, lane) % e->multiple) range_fault(warp, e, lane, lane_of(value, lane));
    }
}

Register *register_of(Warp *warp, const Expr *e) {
    Value scratch;
    Word index = uniform_word(warp, evaluate(warp, e->args[0], warp->active, &scratch), warp->active);
    if (index < 0 || index >= e->buffer->count)
        warp_fault(warp, FAULT_BOUNDS, "register %ld of %s, which has %d", index, e->buffer->name,
                   e->buffer->count);
    return &warp->registers[warp->machine->buffer_slots[e->buffer->id] + index];
}

Register *register_use(Warp *warp, const Expr *e) {
    Register *target = register_of(warp, e);
    if (target->wgmma_group > warp->groups[TRACK_WGMMA][0].done)
        warp_fault(warp, FAULT_IN_FLIGHT, "%s is used before the wait for its wgmma", e->buffer->name);
    target->used_at = warp->now;
    return target;
}

void register_write(Warp *warp, const Expr *target, const Value *value) {
    Word *lanes = register_use(warp, target)->value.lanes;
    check_integer(warp, target, value, warp->active);
    FOR_EACH_LANE (lane, warp->active) {
        lanes[lane] = lane_of(value, lane);
    }
}

static Word word_of(float value) {
    return isnan(value) ? 0x7fffffff : bits_of(value);
}

static Word half_of(DType type, Word word, int half) {
    return bits_of(element_value(type, (uint32_t)word >> 16 * half)) |
           garbage(garbage_origin(word), garbage_bytes(word) >> 2 * half & 3 ? ALL_BYTES : 0);
}

static Word pack(DType type, Word low, Word high) {
    uint32_t bits = half_bits(type, float_of((uint32_t)low)) | half_bits(type, float_of((uint32_t)high))
                                                                   << 16;
    return bits | garbage(garbage_origin(MAX(low, high)),
                          (garbage_bytes(low) ? 3 : 0) | (garbage_bytes(high) ? 12 : 0));
}

/* A nibble's top bit fills the byte with the sign of the one it chooses. */
static Word permute(Word low, Word high, Word selector) {
    Word bits = 0;
    unsigned bad = 0;
    for (int i = 0; i < 4; i++, selector >>= 4) {
        Word source = selector & 4 ? high : low, byte = source >> 8 * (selector & 3) & 0xff;
        bits |= (selector & 8 ? (byte >> 7) * 0xff : byte) << 8 * i;
        bad |= (garbage_bytes(source) >> (selector & 3) & 1) << i;
    }
    return bits | garbage(garbage_origin(MAX(low, high)), bad);
}

static Word funnel(Word low, Word high, int shift) {
    uint32_t bits = (uint32_t)(((uint64_t)high << 32 | (uint32_t)low) >> shift);
    unsigned bad = garbage_bytes(high) << 4 | garbage_bytes(low);
    return bits |
           garbage(garbage_origin(MAX(low, high)), (bad >> shift / 8 | bad >> (shift + 7) / 8) & ALL_BYTES);
}

static float arithmetic(Op op, float x, float y, float z) {
    switch (op) {
    case OP_FADD: return x + y;
    case OP_FMUL: return x * y;
    case OP_FMA: return fmaf(x, y, z);
    case OP_FMAX: return isnan(x) || isnan(y) ? NAN : x == y && signbit(x) ? y : fmaxf(x, y);
    case OP_FMIN: return isnan(x) || isnan(y) ? NAN : x == y && signbit(y) ? y : fminf(x, y);
    case OP_EXP2: return exp2f(x);
    case OP_RECIPROCAL: return 1 / x;
    default: return erff(x);
    }
}

/* Lanes that are switched off hold anything, so integers wrap here; check_range judges the rest. */
static Word apply(const Expr *e, Word a, Word b, Word c) {
    switch (e->op) {
    case OP_MUL: return (Word)((uint64_t)a * (uint64_t)b);
    case OP_DIV: return a < 0 ? -1 : a / e->value;
    case OP_MOD: return a < 0 ? -1 : a % e->value;
    case OP_DIVIDE: return (Word)((uint64_t)(uint32_t)a * (uint32_t)b >> (c & 63));
    case OP_MIN: return MIN(a, b);
    case OP_MAX: return MAX(a, b);
    case OP_XOR: return a ^ b;
    case OP_SHIFT: return (Word)((uint64_t)a << (b & 63));
    case OP_ABOVE: return a > e->value;
    case OP_EQUAL: return a == e->value;
    case OP_AND: return a && b;
    case OP_OR: return a || b;
    case OP_NONZERO: return garbage_bytes(a) ? UNSET_INTEGER : float_of((uint32_t)a) != 0;
    case OP_PACK_BF16: return pack(DTYPE_BF16, a, b);
    case OP_PACK_FP16: return pack(DTYPE_FP16, a, b);
    case OP_LOW_BF16: return half_of(DTYPE_BF16, a, 0);
    case OP_HIGH_BF16: return half_of(DTYPE_BF16, a, 1);
    case OP_LOW_FP16: return half_of(DTYPE_FP16, a, 0);
    case OP_HIGH_FP16: return half_of(DTYPE_FP16, a, 1);
    case OP_AS_F32:
    case OP_AS_BITS: return e->args[0]->type == TYPE_INT ? (uint32_t)a : a;
    case OP_FLIP_NEGATIVE: return a & 0x80000000 ? a ^ 0x7fffffff : a;
    case OP_FUNNEL: return funnel(a, b, (int)(c & 31));
    case OP_PERMUTE: return permute(a, b, c);
    default:
        return word_of(
                   arithmetic(e->op, float_of((uint32_t)a), float_of((uint32_t)b), float_of((uint32_t)c))) |
               garbage(garbage_origin(MAX(a, MAX(b, c))), ALL_BYTES);
    }
}

static const Value *evaluate_operation(Warp *warp, const Expr *e, Lanes lanes, Value *result) {
    static const Value zero;
    Value scratch[3];
    const Value *args[3] = {&zero, &zero, &zero};
    for (int i = 0; i < e->count; i++)
        args[i] = evaluate(warp, e->args[i], lanes, &scratch[i]);
    result->last = args[0]->last || args[1]->last || args[2]->last ? WARP_THREADS - 1 : 0;
    for (int lane = 0; lane <= result->last; lane++)
        result->lanes[lane] =
            apply(e, lane_of(args[0], lane), lane_of(args[1], lane), lane_of(args[2], lane));
    return result;
}

static const Value *evaluate_sum(Warp *warp, const Expr *e, Lanes lanes, Value *sum) {
    *sum = (Value){.lanes = {e->value}};
    for (int i = 0; i < e->count; i++) {
        Value scratch;
        const Value *term = evaluate(warp, e->args[i], lanes, &scratch);
        for (int lane = sum->last | term->last; lane >= 0; lane--)
            sum->lanes[lane] =
                (Word)((uint64_t)lane_of(sum, lane) + (uint64_t)e->scales[i] * (uint64_t)lane_of(term, lane));
        sum->last |= term->last;
    }
    return sum;
}

/* Each side is evaluated only in the lanes that choose it. */
static const Value *evaluate_select(Warp *warp, const Expr *e, Lanes lanes, Value *result) {
    Value scratch[2];
    const Value *condition = evaluate(warp, e->args[0], lanes, &scratch[0]);
    Lanes chosen = 0;
    FOR_EACH_LANE (lane, lanes) {
        if (lane_of(condition, lane)) chosen |= 1u << lane;
    }
    if (!chosen || chosen == lanes) return evaluate(warp, e->args[chosen ? 1 : 2], lanes, result);
    const Value *yes = evaluate(warp, e->args[1], chosen, &scratch[0]);
    const Value *no = evaluate(warp, e->args[2], lanes & ~chosen, &scratch[1]);
    result->last = WARP_THREADS - 1;
    for (int lane = 0; lane < WARP_THREADS; lane++)
        result->lanes[lane] = lane_of(chosen >> lane & 1 ? yes : no, lane);
    return result;
}

static const Value *evaluate_elect(Warp *warp, Lanes lanes, Value *result) {
    if (lanes != ALL_LANES) warp_fault(warp, FAULT_DIVERGENCE, "only some lanes take part in an election");
    *result = (Value){.last = WARP_THREADS - 1};
    result->lanes[warp->machine->elected_lane] = 1;
    return result;
}

static const Value *uniform(const Expr *e, Word word, Value *result) {
    result->last = 0;
    result->lanes[0] = e->type == TYPE_INT ? word : (uint32_t)word;
    return result;
}

static const Value *evaluate_unchecked(Warp *warp, const Expr *e, Lanes lanes, Value *scratch) {
    const Machine *machine = warp->machine;
    switch (e->op) {
    case OP_CONST: return uniform(e, e->value, scratch);
    case OP_INT_ARG: return uniform(e, machine->args.ints[e->value], scratch);
    case OP_WIDE_ARG: return uniform(e, machine->args.wides[e->value], scratch);
    case OP_FLOAT_ARG: return uniform(e, bits_of(machine->args.floats[e->value]), scratch);
    case OP_BLOCK_COUNT: return uniform(e, machine->launch->blocks, scratch);
    case OP_MISALIGNMENT: return uniform(e, (Word)(machine->args.pointers[e->buffer->pointer] & 15), scratch);
    case OP_ELECT: return evaluate_elect(warp, lanes, scratch);
    case OP_REGISTER: return &register_use(warp, e)->value;
    case OP_SUM: return evaluate_sum(warp, e, lanes, scratch);
    case OP_SELECT: return evaluate_select(warp, e, lanes, scratch);
    default: return evaluate_operation(warp, e, lanes, scratch);
    }
}

const Value *evaluate(Warp *warp, const Expr *e, Lanes lanes, Value *scratch) {
    if (e->op == OP_VAR) {
        int slot = warp->machine->variable_slots[e->id];
        if (!slot) warp_fault(warp, FAULT_UNINITIALISED, "nothing gives %s a value", e->name);
        return &warp->variables[slot];
    }
    const Value *value = evaluate_unchecked(warp, e, lanes, scratch);
    if (e->type == TYPE_INT) check_range(warp, e, value, lanes);
    return value;
}

Value operand_value(Warp *warp, int operand, int index) {
    Value scratch;
    return *evaluate(warp, warp->stmt->operands[operand].values[index], warp->active, &scratch);
}

Value operand_data(Warp *warp, int operand, int index) {
    Value value = operand_value(warp, operand, index);
    if (warp->stmt->operands[operand].values[index]->type == TYPE_INT)
        for (int lane = 0; lane <= value.last; lane++)
            value.lanes[lane] = (uint32_t)value.lanes[lane];
    return value;
}

int64_t operand_uniform(Warp *warp, int operand, int index) {
    Value scratch;
    const Expr *e = warp->stmt->operands[operand].values[index];
    return uniform_word(warp, evaluate(warp, e, warp->active, &scratch), warp->active);
}
