/* Holds an instruction to its row of the table. */
#include "base/numbers.h"
#include "engine/ir/verifier.h"

#include <string.h>

static bool is_integers(const Operand *o, int count) {
    for (int i = 0; i < o->count; i++)
        if (o->values[i]->type != TYPE_INT) return false;
    return o->count == count;
}

static bool is_in(const Operand *o, StorageScope storage, int count) {
    return o->buffer && o->buffer->storage == storage && is_integers(o, count);
}

static bool is_registers(const Operand *o) {
    for (int i = 0; i < o->count; i++)
        if (o->values[i]->op != OP_REGISTER) return false;
    return !o->buffer && o->count > 0;
}

static bool is_words(const Operand *o) {
    for (int i = 0; i < o->count; i++)
        if (o->values[i]->min < INT32_MIN || o->values[i]->max > UINT32_MAX) return false;
    return !o->buffer && o->count > 0;
}

/* Until loops are unrolled, it may be one that varies with them. */
static bool is_constant(const Operand *o, Level level, int64_t max) {
    if (o->buffer || !is_integers(o, 1)) return false;
    const Expr *e = o->values[0];
    return e->op == OP_CONST ? e->value >= 0 && e->value <= max : level == LEVEL_TILES;
}

static bool is_width(const Operand *o) {
    return is_constant(o, LEVEL_INSTRUCTIONS, 16) &&
           power_of_two_dividing(o->values[0]->value, 16) == o->values[0]->value;
}

/* What the operand should have been, or NULL if it is that. */
static const char *mismatch(char letter, const Operand *o, Level level) {
    switch (letter) {
    case 'o':
    case 'x': return is_registers(o) ? NULL : "registers";
    case 'i': return is_words(o) ? NULL : "32-bit values";
    case 'l': return !o->buffer && is_integers(o, 1) ? NULL : "one integer";
    case 'n': return is_constant(o, level, INT32_MAX) ? NULL : "a constant";
    case 'y': return is_constant(o, level, DTYPE_COUNT - 1) ? NULL : "a type";
    case 't': return is_constant(o, level, 1) ? NULL : "0 or 1";
    case 'w': return is_width(o) ? NULL : "a width of 1, 2, 4, 8 or 16 bytes";
    case 'g': return is_in(o, STORAGE_GLOBAL, 1) ? NULL : "an address in global memory";
    case 'm': return is_in(o, STORAGE_GLOBAL, 0) && o->buffer->box[0] ? NULL : "a buffer with a tensor map";
    case 'b': return is_in(o, STORAGE_SHARED, 1) && o->buffer->arrivals ? NULL : "an mbarrier";
    case 'd': return is_in(o, STORAGE_SHARED, 2) && o->values[1]->op == OP_CONST ? NULL : "a descriptor";
    default: return is_in(o, STORAGE_SHARED, 1) && !o->buffer->arrivals ? NULL : "data in shared memory";
    }
}

/* How many registers or values an operand has, where the instruction or its other operands say; else 0. */
static int64_t length_wanted(const Stmt *s, int operand) {
    const char *letters = instructions[s->opcode].operands, *width = strchr(letters, 'w');
    if (!strchr("oxi", letters[operand]) || s->opcode == I_PIN) return 0;
    if (width && operand == 0) return CEIL_DIV(stmt_value(s, (int)(width - letters))->value, 4);
    if (operand > 0 && letters[operand - 1] == 'm') return RANK;
    switch (s->opcode) {
    case I_LOAD_MATRIX:
    case I_STORE_MATRIX: return stmt_value(s, 2)->value;
    case I_STORE_PEER:
    case I_ATOMIC_ADD_VECTOR: return operand == 0 ? 4 : 1;
    case I_MMA: return operand == 2 ? 2 : 4;
    case I_WGMMA_16:
    case I_WGMMA_8:
    case I_WGMMA_TF32: return operand == 0 ? stmt_value(s, 5)->value / 2 : 1;
    default: return 0;
    }
}

bool verify_instruction(const Ir *ir, const Stmt *s, Level level, Error *err) {
    const Instruction *instruction = &instructions[s->opcode];
    if (ir->spec.arch < instruction->min_arch || ir->spec.arch > instruction->max_arch)
        return verify_reject(s, err, "sm_%d has no such instruction", ir->spec.arch);
    int count = (int)strlen(instruction->operands);
    if (s->operand_count != count) return verify_reject(s, err, "it takes %d operands", count);
    for (int i = 0; i < count; i++) {
        const char *wanted = mismatch(instruction->operands[i], &s->operands[i], level);
        if (wanted) return verify_reject(s, err, "operand %d should be %s", i, wanted);
    }
    for (int i = 0; i < count; i++) {
        int length = (int)length_wanted(s, i);
        if (length && length != s->operands[i].count)
            return verify_reject(s, err, "operand %d should have %d values", i, length);
    }
    return true;
}
