/* A layer is the problems that differ only in M, as one weight matrix meets batches of any size. */
#pragma once

#include "problems/problem.h"

/* The same layer at another M. Strides that were packed stay packed, and the others stay as they were. */
static inline Problem layer_at(const Problem *problem, int64_t m) {
    Problem result = *problem;
    result.m = m;
    Storage *follows_m[] = {&result.c, &result.d, &result.a};
    for (int i = 0; i < (problem->a_col_major ? 2 : 3); i++)
        if (follows_m[i]->batch_stride == follows_m[i]->ld * problem->m)
            follows_m[i]->batch_stride = follows_m[i]->ld * m;
    if (problem->a_col_major && problem->a.ld == problem->m) {
        result.a.ld = m;
        if (problem->a.batch_stride == problem->m * problem->k) result.a.batch_stride = m * problem->k;
    }
    return result;
}
