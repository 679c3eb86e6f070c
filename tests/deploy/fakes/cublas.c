/* A cuBLAS with one handle, that prints the matmuls it is given. It has cublasLtMatmul too, which is found
 * ahead of the real cuBLASLt's; the descriptors come from that one, and need no GPU. */
#include <cublasLt.h>
#include <cublas_v2.h>

#include <stdio.h>

struct cublasContext {
    cudaStream_t stream;
    cublasPointerMode_t pointer_mode;
    cublasMath_t math;
    int sm_target;
};

static struct cublasContext only_handle;

#pragma GCC diagnostic ignored "-Wunused-parameter"
#define SUCCEEDS(signature, ...)                                                                             \
    cublasStatus_t signature {                                                                               \
        __VA_ARGS__;                                                                                         \
        return CUBLAS_STATUS_SUCCESS;                                                                        \
    }
#define SETTING(setter, getter, type, field)                                                                 \
    SUCCEEDS(setter(cublasHandle_t handle, type value), handle->field = value)                               \
    SUCCEEDS(getter(cublasHandle_t handle, __typeof__(type) *value), *value = handle->field)
#define SIZES cublasHandle_t handle, cublasOperation_t op_a, cublasOperation_t op_b, int m, int n, int k
#define PRINT(name) printf("cublas %s %dx%dx%d ld %d %d %d\n", name, m, n, k, lda, ldb, ldc)

/* clang-format off */
SUCCEEDS(cublasCreate(cublasHandle_t *handle), *handle = &only_handle)
SETTING(cublasSetStream, cublasGetStream, cudaStream_t, stream)
SETTING(cublasSetPointerMode, cublasGetPointerMode, cublasPointerMode_t, pointer_mode)
SETTING(cublasSetMathMode, cublasGetMathMode, cublasMath_t, math)
SETTING(cublasSetSmCountTarget, cublasGetSmCountTarget, int, sm_target)

SUCCEEDS(cublasGemmEx(SIZES, const void *alpha, const void *a, cudaDataType a_type, int lda, const void *b,
                      cudaDataType b_type, int ldb, const void *beta, void *c, cudaDataType c_type, int ldc,
                      cublasComputeType_t compute, cublasGemmAlgo_t algo), PRINT("ex"))
SUCCEEDS(cublasGemmStridedBatchedEx(SIZES, const void *alpha, const void *a, cudaDataType a_type, int lda,
                                    long long a_stride, const void *b, cudaDataType b_type, int ldb, long long b_stride,
                                    const void *beta, void *c, cudaDataType c_type, int ldc, long long c_stride,
                                    int batch, cublasComputeType_t compute, cublasGemmAlgo_t algo), PRINT("batched"))
SUCCEEDS(cublasSgemm(SIZES, const float *alpha, const float *a, int lda, const float *b, int ldb, const float *beta,
                     float *c, int ldc), PRINT("sgemm"))
SUCCEEDS(cublasSgemmStridedBatched(SIZES, const float *alpha, const float *a, int lda, long long a_stride,
                                   const float *b, int ldb, long long b_stride, const float *beta, float *c, int ldc,
                                   long long c_stride, int batch), PRINT("sgemm_batched"))
SUCCEEDS(cublasLtMatmul(cublasLtHandle_t handle, cublasLtMatmulDesc_t matmul, const void *alpha, const void *a,
                        cublasLtMatrixLayout_t a_layout, const void *b, cublasLtMatrixLayout_t b_layout,
                        const void *beta, const void *c, cublasLtMatrixLayout_t c_layout, void *d,
                        cublasLtMatrixLayout_t d_layout, const cublasLtMatmulAlgo_t *algo, void *workspace,
                        size_t workspace_bytes, cudaStream_t stream), puts("cublas lt"))
/* clang-format on */
