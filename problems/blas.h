/* A call as cuBLAS describes it, and the problem that touches the same bytes. */
#pragma once

#include "problems/problem.h"

typedef struct {
    DType type;
    int64_t rows, cols; /* as stored, before any transpose */
    bool row_major, transposed;
    Storage storage;
} BlasMatrix;

typedef struct {
    BlasMatrix a, b, c, d; /* c.storage.align also covers the bias and the scales */
    int64_t batch;
    float alpha, beta;
    Epilogue epilogue;
    Math math;       /* counts for fp32 only */
    bool fast_accum; /* for fp8 only */
} BlasCall;

/* A call with a column-major D is mirrored: its B is the problem's A, and its n the problem's M. Sizes that
 * disagree are ERR_INPUT, and a call that no problem describes is ERR_UNSUPPORTED. */
bool problem_from_blas(const BlasCall *call, Problem *problem, Error *err);
