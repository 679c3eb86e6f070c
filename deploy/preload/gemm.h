/* A call to cuBLAS or cuBLASLt, in their column-major terms: D[m,n] = alpha * op(A) x op(B) + beta * C. */
#pragma once

#include "deploy/tally.h"
#include "engine/plan/plan.h"

#include <cublas_api.h>

typedef struct {
    const void *pointer;
    cudaDataType type;
    int64_t ld, batch_stride;
} GemmOperand;

typedef struct {
    cublasOperation_t op_a, op_b;
    int64_t m, n, k, batch;
    GemmOperand a, b, c, d;
    const float *alpha, *beta; /* on the host, and floats only if the compute type says so */
    cublasComputeType_t compute;
    Epilogue epilogue;
    const void *bias, *a_scale, *b_scale;
    bool fast_accum;
    cudaStream_t stream;
} Gemm;

/* The same product with D row-major: A and B trade places, and so do m and n. */
Unread gemm_mirror(const Gemm *gemm, Problem *problem, Call *call);
