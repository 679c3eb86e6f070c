#include "engine/ir/words.h"

#include "base/numbers.h"

Expr *words_element(Buffer *words, DType dtype, int index) {
    if (dtype == DTYPE_FP32) return expr_op(OP_AS_F32, reg(words, index), NULL, NULL);
    Op low = dtype == DTYPE_BF16 ? OP_LOW_BF16 : OP_LOW_FP16,
       high = dtype == DTYPE_BF16 ? OP_HIGH_BF16 : OP_HIGH_FP16;
    return expr_op(index % 2 ? high : low, reg(words, index / 2), NULL, NULL);
}

Operand words_packed(Ir *ir, DType dtype, int count, Expr *const *values) {
    Operand words = operand_values(ir, count, values);
    if (dtype == DTYPE_FP32) return words;
    words.count = CEIL_DIV(count, 2);
    for (int i = 0; i < count; i += 2)
        words.values[i / 2] = expr_op(dtype == DTYPE_BF16 ? OP_PACK_BF16 : OP_PACK_FP16, values[i],
                                      values[MIN(i + 1, count - 1)], NULL);
    return words;
}

Operand words_realigned(Buffer *words, Expr *shift) {
    /* Registers cannot be indexed at run time, so they move down by two, by one, and then by bytes. */
    Operand result = operand_registers(words, 0, 8);
    Expr **w = result.values;
    for (int step = 2; step >= 1; step--)
        for (int i = 0; i < 4 + step; i++)
            w[i] = ir_let("word", choose(modulo(over(shift, 4 * step), 2), w[i + step], w[i]));
    Expr *bits = times(modulo(shift, 4), 8);
    for (int i = 0; i < 4 && !expr_is(bits, 0); i++)
        w[i] = expr_op(OP_FUNNEL, w[i], w[i + 1], bits);
    result.count = 4;
    return result;
}

Expr *fold_values(Fold fold, Expr *a, Expr *b) {
    return expr_op(fold == FOLD_SUM ? OP_FADD : fold == FOLD_MAX ? OP_FMAX : OP_FMIN, a, b, NULL);
}
