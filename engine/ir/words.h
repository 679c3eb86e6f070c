/* Elements as they travel: packed into 32-bit words. */
#pragma once

#include "engine/ir/ir.h"

/* Element `index` of the words in these registers, as F32. For 16- and 32-bit types. */
Expr *words_element(Buffer *words, DType dtype, int index);
/* F32 values rounded to `dtype` and packed. A single 16-bit value lands in the low half of a word. */
Operand words_packed(Ir *ir, DType dtype, int count, Expr *const *values);
/* The 16 bytes that start `shift` (0 to 15) bytes into the first eight registers of `words`. */
Operand words_realigned(Buffer *words, Expr *shift);

Expr *fold_values(Fold fold, Expr *a, Expr *b);
