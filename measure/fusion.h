/* Which of a problem's epilogue cuBLASLt can do itself: activation(scales * alpha * A x B + beta * C + bias).
 */
#pragma once

#include "problems/problem.h"

typedef struct {
    bool tensor_scales, vector_scales;
    bool bias, residual; /* the residual takes C's place */
    bool relu, gelu;
    Epilogue rest; /* for an elementwise kernel */
} Fusion;

/* False if the first `count` steps do not fit that form. None always do. */
bool fusion_of(const Problem *problem, int count, Fusion *fusion);
