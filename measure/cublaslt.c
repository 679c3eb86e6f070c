#include "measure/cublaslt.h"

CublasLt cublaslt;

bool cublaslt_load(Error *err) {
    static bool loaded;
    loaded = loaded || DYNLIB_LOAD("libcublasLt.so.13", CUBLASLT_FUNCTIONS, &cublaslt, err);
    return loaded;
}

bool cublaslt_check(cublasStatus_t status, const char *call, Error *err) {
    if (status == CUBLAS_STATUS_SUCCESS) return true;
    bool refused = status == CUBLAS_STATUS_NOT_SUPPORTED || status == CUBLAS_STATUS_INVALID_VALUE ||
                   status == CUBLAS_STATUS_ARCH_MISMATCH;
    return error_set(err, refused ? ERR_UNSUPPORTED : ERR_CUDA, "%s: %s", call,
                     cublaslt.cublasLtGetStatusString(status));
}
