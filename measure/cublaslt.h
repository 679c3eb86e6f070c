/* cuBLASLt, loaded at run time. It is only ever the baseline. */
#pragma once

#include "base/dynlib.h"

#include <cublasLt.h>

/* clang-format off */
#define CUBLASLT_FUNCTIONS(X)                                                                                \
    X(cublasLtGetVersion) X(cublasLtGetStatusString) X(cublasLtCreate) X(cublasLtDestroy)                    \
    X(cublasLtMatmulDescCreate) X(cublasLtMatmulDescDestroy) X(cublasLtMatmulDescSetAttribute)               \
    X(cublasLtMatrixLayoutCreate) X(cublasLtMatrixLayoutDestroy) X(cublasLtMatrixLayoutSetAttribute)         \
    X(cublasLtMatmulPreferenceCreate) X(cublasLtMatmulPreferenceDestroy)                                     \
    X(cublasLtMatmulPreferenceSetAttribute) X(cublasLtMatmulAlgoGetHeuristic) X(cublasLtMatmul)
/* clang-format on */

typedef struct {
    CUBLASLT_FUNCTIONS(DYNLIB_FIELD)
} CublasLt;

/* Filled by cublaslt_load. */
extern CublasLt cublaslt;

bool cublaslt_load(Error *err);

/* Sets ERR_UNSUPPORTED where cuBLASLt has no kernel for the call, else ERR_CUDA. */
bool cublaslt_check(cublasStatus_t status, const char *call, Error *err);

#define CUBLASLT_CALL(err, function, ...) cublaslt_check(cublaslt.function(__VA_ARGS__), #function, err)
