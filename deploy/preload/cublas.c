/* The cuBLAS functions that are intercepted. */
#include <cublas_v2.h>

#include "deploy/preload/dispatch.h"
#include "deploy/preload/original.h"

#include <pthread.h>

/* clang-format off */
#define CUBLAS_FUNCTIONS(X)                                                                                  \
    X(cublasGemmEx) X(cublasGemmStridedBatchedEx) X(cublasSgemm) X(cublasSgemmStridedBatched)                \
    X(cublasGetStream) X(cublasGetPointerMode) X(cublasGetMathMode) X(cublasGetSmCountTarget)
/* clang-format on */

static struct { CUBLAS_FUNCTIONS(DYNLIB_FIELD) } original;
static bool complete;

static void find_originals(void) {
    complete = ORIGINALS_FIND("libcublas", CUBLAS_FUNCTIONS, &original);
}

static Unread read_handle(cublasHandle_t handle, Gemm *gemm) {
    cublasPointerMode_t pointer_mode;
    cublasMath_t mode;
    int sm_target;
    if (!complete || !handle || original.cublasGetStream(handle, &gemm->stream) ||
        original.cublasGetPointerMode(handle, &pointer_mode) || original.cublasGetMathMode(handle, &mode) ||
        original.cublasGetSmCountTarget(handle, &sm_target) || sm_target != 0)
        return UNREAD_SETTING;
    if (pointer_mode != CUBLAS_POINTER_MODE_HOST) return UNREAD_SCALARS;
    /* Our partial sums are always fp32, so that flag is honoured either way. */
    switch ((unsigned)mode & ~(unsigned)CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION) {
    case CUBLAS_DEFAULT_MATH: return UNREAD_NONE;
    case CUBLAS_TF32_TENSOR_OP_MATH:
        if (gemm->compute == CUBLAS_COMPUTE_32F) gemm->compute = CUBLAS_COMPUTE_32F_FAST_TF32;
        return UNREAD_NONE;
    case CUBLAS_TENSOR_OP_MATH: return gemm->a.type == CUDA_R_32F ? UNREAD_MATH : UNREAD_NONE;
    default: return UNREAD_MATH;
    }
}

/* A column-major matrix that is `rows` by `cols` after the operation. */
static GemmOperand operand(const void *pointer, cudaDataType type, cublasOperation_t operation, int rows,
                           int cols, int ld, long long stride) {
    bool turned = operation != CUBLAS_OP_N;
    return (GemmOperand){pointer, type, ld, stride, operation, turned ? cols : rows, turned ? rows : cols,
                         false};
}

/* Here D is C. */
static bool take(cublasHandle_t handle, Gemm gemm, cublasGemmAlgo_t algo, cublasStatus_t *status) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, find_originals);
    if (inside_original) return false;
    gemm.d = gemm.c;
    bool any_algo = algo == CUBLAS_GEMM_DEFAULT || algo == CUBLAS_GEMM_DEFAULT_TENSOR_OP;
    return dispatch(&gemm, any_algo ? read_handle(handle, &gemm) : UNREAD_MATH, status);
}

EXPORTED cublasStatus_t cublasGemmEx(cublasHandle_t handle, cublasOperation_t op_a, cublasOperation_t op_b,
                                     int m, int n, int k, const void *alpha, const void *a,
                                     cudaDataType a_type, int lda, const void *b, cudaDataType b_type,
                                     int ldb, const void *beta, void *c, cudaDataType c_type, int ldc,
                                     cublasComputeType_t compute, cublasGemmAlgo_t algo) {
    Gemm gemm = {.a = operand(a, a_type, op_a, m, k, lda, 0),
                 .b = operand(b, b_type, op_b, k, n, ldb, 0),
                 .c = operand(c, c_type, CUBLAS_OP_N, m, n, ldc, 0),
                 .batch = 1,
                 .alpha = alpha,
                 .beta = beta,
                 .compute = compute};
    cublasStatus_t status;
    if (take(handle, gemm, algo, &status)) return status;
    CALL_ORIGINAL(status, original.cublasGemmEx, handle, op_a, op_b, m, n, k, alpha, a, a_type, lda, b,
                  b_type, ldb, beta, c, c_type, ldc, compute, algo);
    return status;
}

EXPORTED cublasStatus_t cublasGemmStridedBatchedEx(
    cublasHandle_t handle, cublasOperation_t op_a, cublasOperation_t op_b, int m, int n, int k,
    const void *alpha, const void *a, cudaDataType a_type, int lda, long long a_stride, const void *b,
    cudaDataType b_type, int ldb, long long b_stride, const void *beta, void *c, cudaDataType c_type, int ldc,
    long long c_stride, int batch, cublasComputeType_t compute, cublasGemmAlgo_t algo) {
    Gemm gemm = {.a = operand(a, a_type, op_a, m, k, lda, a_stride),
                 .b = operand(b, b_type, op_b, k, n, ldb, b_stride),
                 .c = operand(c, c_type, CUBLAS_OP_N, m, n, ldc, c_stride),
                 .batch = batch,
                 .alpha = alpha,
                 .beta = beta,
                 .compute = compute};
    cublasStatus_t status;
    if (take(handle, gemm, algo, &status)) return status;
    CALL_ORIGINAL(status, original.cublasGemmStridedBatchedEx, handle, op_a, op_b, m, n, k, alpha, a, a_type,
                  lda, a_stride, b, b_type, ldb, b_stride, beta, c, c_type, ldc, c_stride, batch, compute,
                  algo);
    return status;
}

EXPORTED cublasStatus_t cublasSgemm(cublasHandle_t handle, cublasOperation_t op_a, cublasOperation_t op_b,
                                    int m, int n, int k, const float *alpha, const float *a, int lda,
                                    const float *b, int ldb, const float *beta, float *c, int ldc) {
    Gemm gemm = {.a = operand(a, CUDA_R_32F, op_a, m, k, lda, 0),
                 .b = operand(b, CUDA_R_32F, op_b, k, n, ldb, 0),
                 .c = operand(c, CUDA_R_32F, CUBLAS_OP_N, m, n, ldc, 0),
                 .batch = 1,
                 .alpha = alpha,
                 .beta = beta,
                 .compute = CUBLAS_COMPUTE_32F};
    cublasStatus_t status;
    if (take(handle, gemm, CUBLAS_GEMM_DEFAULT, &status)) return status;
    CALL_ORIGINAL(status, original.cublasSgemm, handle, op_a, op_b, m, n, k, alpha, a, lda, b, ldb, beta, c,
                  ldc);
    return status;
}

EXPORTED cublasStatus_t cublasSgemmStridedBatched(cublasHandle_t handle, cublasOperation_t op_a,
                                                  cublasOperation_t op_b, int m, int n, int k,
                                                  const float *alpha, const float *a, int lda,
                                                  long long a_stride, const float *b, int ldb,
                                                  long long b_stride, const float *beta, float *c, int ldc,
                                                  long long c_stride, int batch) {
    Gemm gemm = {.a = operand(a, CUDA_R_32F, op_a, m, k, lda, a_stride),
                 .b = operand(b, CUDA_R_32F, op_b, k, n, ldb, b_stride),
                 .c = operand(c, CUDA_R_32F, CUBLAS_OP_N, m, n, ldc, c_stride),
                 .batch = batch,
                 .alpha = alpha,
                 .beta = beta,
                 .compute = CUBLAS_COMPUTE_32F};
    cublasStatus_t status;
    if (take(handle, gemm, CUBLAS_GEMM_DEFAULT, &status)) return status;
    CALL_ORIGINAL(status, original.cublasSgemmStridedBatched, handle, op_a, op_b, m, n, k, alpha, a, lda,
                  a_stride, b, ldb, b_stride, beta, c, ldc, c_stride, batch);
    return status;
}
