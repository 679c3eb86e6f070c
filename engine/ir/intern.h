/* For the files that construct expressions. */
#pragma once

#include "engine/ir/ir.h"

/* The one node equal to `shape`, whose args and scales are copied. Integer shapes bring their range and
 * multiple, and one with a single possible value becomes a constant. */
Expr *expr_intern(Ir *ir, Expr shape);

Expr *expr_above(Expr *a, int64_t bound);
