/* A call to cuBLAS or cuBLASLt, in their terms: D = alpha * op(A) x op(B) + beta * C. */
#pragma once

#include "deploy/tally.h"
#include "engine/plan/plan.h"

#include <cublas_api.h>

typedef struct {
    const void *pointer;
    cudaDataType type;
    int64_t ld, batch_stride;
    cublasOperation_t operation;
    int64_t rows, cols; /* before the operation */
    bool row_major;
} GemmOperand;

typedef struct {
    GemmOperand a, b, c, d;
    int64_t batch;
    const float *alpha, *beta; /* on the host, and floats only if the compute type says so */
    cublasComputeType_t compute;
    Epilogue epilogue;
    const void *bias, *a_scale, *b_scale;
    bool fast_accum;
    cudaStream_t stream;
} Gemm;

Unread gemm_to_problem(const Gemm *gemm, Problem *problem, Call *call);
