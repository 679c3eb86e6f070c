/* The value of an index, given those of its leaves. */
#pragma once

#include "engine/ir/expr.h"

/* Of a variable, an argument, a register or the like. */
typedef int64_t (*LeafValue)(const Expr *leaf, void *context);

/* Operations on data, from OP_FADD on, give 0. */
int64_t expr_evaluate(const Expr *e, LeafValue leaf, void *context);
