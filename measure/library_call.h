/* The open problem as a cuBLASLt call, followed by an elementwise kernel for the steps that it does not fuse.
 */
#pragma once

#include "measure/cublaslt.h"
#include "measure/fusion.h"
#include "measure/operands.h"

enum { MAX_ALGORITHMS = 32 };

typedef struct {
    cublasLtHandle_t handle;
    const Operands *operands;
    Fusion fusion;
    cublasLtMatmulDesc_t operation;
    cublasLtMatrixLayout_t layouts[PTR_D + 1];
    cublasLtMatmulHeuristicResult_t algorithms[MAX_ALGORITHMS];
    int algorithm_count;

    Matrix wide; /* gate and up, before a swiglu; else its address is 0 */
    CUmodule module;
    CUfunction finish;
    int finish_width;
} LibraryCall;

/* Asks for the heuristic's candidates; ERR_UNSUPPORTED if there is none. Destroy it after a failure too. */
bool library_call_create(LibraryCall *library, cublasLtHandle_t handle, const Operands *operands,
                         const Fusion *fusion, Error *err);
void library_call_destroy(LibraryCall *library);

bool library_call_run(LibraryCall *library, int algorithm, const Call *call, CUstream stream, Error *err);
