/* Each argument is one call in cuBLAS's terms, such as "lt,m=64,n=16,k=256,ta,epilogue=4". The inputs are -1,
 * 0 and 1, so every right answer has the same bits; a hash of the output is printed after each call. */
#include <cublas_v2.h>

#include "base/numbers.h"
#include "engine/cuda/driver.h"

#include <cublasLt.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

/* clang-format off */
enum {
    LT, FP32, FP64, SGEMM,  /* with none of these: cublasGemmEx on bf16 */
    M, N, K, BATCH, TA, TB, ALPHA, BETA,
    PAD,                    /* added to each leading dimension */
    SHIFT,                  /* elements added to A's pointer */
    MATH, ON_DEVICE, SM_TARGET, EPILOGUE, ROW_MAJOR,
    SET, SET_LAYOUT,        /* an attribute to change, of the operation or of D */
    STREAM, CAPTURE, KEEP_GRAPH, KILL, OPTION_COUNT
};
static char *const option_names[] = {
    "lt", "fp32", "fp64", "sgemm", "m", "n", "k", "batch", "ta", "tb", "alpha", "beta", "pad", "shift", "math",
    "on_device", "sm_target", "epilogue", "row_major", "set", "set_layout", "stream", "capture", "keep_graph", "kill", NULL};
/* clang-format on */

enum { A, B, C, D, BIAS, BUFFER_COUNT, BUFFER_BYTES = 4 << 20, STREAM_COUNT = 3 };

typedef struct {
    int rows, cols, ld;
    long long stride;
    char *pointer;
} Operand;

typedef struct {
    cublasHandle_t handle;
    CUstream streams[STREAM_COUNT];
    CUdeviceptr buffers[BUFFER_COUNT];
    int is[OPTION_COUNT];
    cudaDataType type;
    cublasOperation_t op_a, op_b;
    float alpha, beta;
    Operand x[BIAS];
} Client;

#define CHECK(call) check((int)(call), #call)
static void check(int status, const char *call) {
    if (status == 0) return;
    fprintf(stderr, "%s gave %d\n", call, status);
    exit(1);
}

static void fill_buffers(const Client *c) {
    static uint16_t halves[BUFFER_BYTES / 2];
    static const uint16_t values[] = {0xbf80, 0, 0x3f80}; /* bf16, which is also the top of an fp32 */
    for (int buffer = 0; buffer < BUFFER_COUNT; buffer++) {
        for (int i = 0; i < COUNT_OF(halves); i++)
            halves[i] = c->type == CUDA_R_32F && i % 2 == 0
                            ? 0
                            : values[((uint32_t)(i + 977 * buffer) * (uint32_t)i * 2654435761U >> 16) % 3];
        CHECK(driver.cuMemcpyHtoD(c->buffers[buffer], halves, sizeof halves));
    }
    CHECK(driver.cuCtxSynchronize());
}

static void read_options(Client *c, char *text) {
    memset(c->is, 0, sizeof c->is);
    c->is[BATCH] = c->is[ALPHA] = c->is[EPILOGUE] = 1;
    while (*text) {
        char *value;
        int option = getsubopt(&text, option_names, &value);
        check(option < 0, value);
        c->is[option] = value ? (int)strtol(value, NULL, 10) : 1;
    }
    const int *is = c->is;
    c->type = is[FP64] ? CUDA_R_64F : is[FP32] || is[SGEMM] ? CUDA_R_32F : CUDA_R_16BF;
    c->op_a = is[TA] ? CUBLAS_OP_T : CUBLAS_OP_N;
    c->op_b = is[TB] ? CUBLAS_OP_T : CUBLAS_OP_N;
    c->alpha = (float)is[ALPHA];
    c->beta = (float)is[BETA];
    const int shapes[][2] = {{is[M], is[K]}, {is[K], is[N]}, {is[M], is[N]}, {is[M], is[N]}};
    for (int i = A; i <= D; i++) {
        bool turned = (i == A && is[TA]) || (i == B && is[TB]);
        int rows = shapes[i][turned], cols = shapes[i][!turned], ld = (is[ROW_MAJOR] ? cols : rows) + is[PAD];
        c->x[i] =
            (Operand){rows, cols, ld, (long long)ld * (is[ROW_MAJOR] ? rows : cols), (char *)c->buffers[i]};
    }
    c->x[A].pointer += (ptrdiff_t)is[SHIFT] * (c->type == CUDA_R_16BF ? 2 : 4);
}

/* These compute in place, on the buffer D. */
static cublasStatus_t call_cublas(const Client *c) {
    const int *is = c->is;
    const Operand a = c->x[A], b = c->x[B], d = c->x[D];
#define SIZES c->handle, c->op_a, c->op_b, is[M], is[N], is[K], &c->alpha
    if (is[SGEMM] && is[BATCH] > 1)
        return cublasSgemmStridedBatched(SIZES, (float *)a.pointer, a.ld, a.stride, (float *)b.pointer, b.ld,
                                         b.stride, &c->beta, (float *)d.pointer, d.ld, d.stride, is[BATCH]);
    if (is[SGEMM])
        return cublasSgemm(SIZES, (float *)a.pointer, a.ld, (float *)b.pointer, b.ld, &c->beta,
                           (float *)d.pointer, d.ld);
    if (is[BATCH] > 1)
        return cublasGemmStridedBatchedEx(SIZES, a.pointer, c->type, a.ld, a.stride, b.pointer, c->type, b.ld,
                                          b.stride, &c->beta, d.pointer, c->type, d.ld, d.stride, is[BATCH],
                                          CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT);
    return cublasGemmEx(SIZES, a.pointer, c->type, a.ld, b.pointer, c->type, b.ld, &c->beta, d.pointer,
                        c->type, d.ld, CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT_TENSOR_OP);
}

#define SET_DESC(name, value) CHECK(cublasLtMatmulDescSetAttribute(matmul, name, &(value), sizeof(value)))
#define SET_LAYOUT_OF(i, name, value)                                                                        \
    CHECK(cublasLtMatrixLayoutSetAttribute(layouts[i], name, &(value), sizeof(value)))

static void change_attributes(const Client *c, cublasLtMatmulDesc_t matmul, cublasLtMatrixLayout_t layout) {
    const int64_t one = 1;
    size_t size;
    if (c->is[SET]) {
        cublasLtMatmulDescAttributes_t id = (cublasLtMatmulDescAttributes_t)c->is[SET];
        CHECK(cublasLtMatmulDescGetAttribute(matmul, id, NULL, 0, &size));
        CHECK(cublasLtMatmulDescSetAttribute(matmul, id, &one, size));
    }
    if (c->is[SET_LAYOUT]) {
        cublasLtMatrixLayoutAttribute_t id = (cublasLtMatrixLayoutAttribute_t)c->is[SET_LAYOUT];
        CHECK(cublasLtMatrixLayoutGetAttribute(layout, id, NULL, 0, &size));
        CHECK(cublasLtMatrixLayoutSetAttribute(layout, id, &one, size));
    }
}

static cublasStatus_t call_lt(const Client *c, CUstream stream) {
    cublasLtMatmulDesc_t matmul;
    cublasLtMatrixLayout_t layouts[BIAS];
    CHECK(cublasLtMatmulDescCreate(&matmul, CUBLAS_COMPUTE_32F, CUDA_R_32F));
    SET_DESC(CUBLASLT_MATMUL_DESC_TRANSA, c->op_a);
    SET_DESC(CUBLASLT_MATMUL_DESC_TRANSB, c->op_b);
    SET_DESC(CUBLASLT_MATMUL_DESC_EPILOGUE, c->is[EPILOGUE]);
    if (c->is[EPILOGUE] & CUBLASLT_EPILOGUE_BIAS)
        SET_DESC(CUBLASLT_MATMUL_DESC_BIAS_POINTER, c->buffers[BIAS]);
    for (int i = A; i <= D; i++) {
        const Operand *x = &c->x[i];
        CHECK(cublasLtMatrixLayoutCreate(&layouts[i], c->type, (uint64_t)x->rows, (uint64_t)x->cols, x->ld));
        SET_LAYOUT_OF(i, CUBLASLT_MATRIX_LAYOUT_ORDER, c->is[ROW_MAJOR]);
        SET_LAYOUT_OF(i, CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, c->is[BATCH]);
        SET_LAYOUT_OF(i, CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, x->stride);
    }
    change_attributes(c, matmul, layouts[D]);
    cublasStatus_t status = cublasLtMatmul((cublasLtHandle_t)c->handle, matmul, &c->alpha, c->x[A].pointer,
                                           layouts[A], c->x[B].pointer, layouts[B], &c->beta, c->x[C].pointer,
                                           layouts[C], c->x[D].pointer, layouts[D], NULL, NULL, 0, stream);
    for (int i = A; i <= D; i++)
        cublasLtMatrixLayoutDestroy(layouts[i]);
    cublasLtMatmulDescDestroy(matmul);
    return status;
}

static void make_call(const Client *c) {
    static CUgraph kept_graph;
    CUstream stream = c->streams[c->is[STREAM]];
    CHECK(cublasSetStream(c->handle, stream));
    CHECK(cublasSetMathMode(c->handle, (cublasMath_t)c->is[MATH]));
    CHECK(cublasSetPointerMode(c->handle, (cublasPointerMode_t)c->is[ON_DEVICE]));
    CHECK(cublasSetSmCountTarget(c->handle, c->is[SM_TARGET]));
    if (c->is[CAPTURE]) CHECK(driver.cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    CHECK(c->is[LT] ? call_lt(c, stream) : call_cublas(c));
    if (!c->is[CAPTURE]) return;
    CUgraph graph;
    CUgraphExec exec;
    CHECK(driver.cuStreamEndCapture(stream, c->is[KEEP_GRAPH] ? &kept_graph : &graph));
    CHECK(driver.cuGraphInstantiateWithFlags(&exec, c->is[KEEP_GRAPH] ? kept_graph : graph, 0));
    for (int replay = 0; replay < 2; replay++)
        CHECK(driver.cuGraphLaunch(exec, stream));
    CHECK(driver.cuGraphExecDestroy(exec));
    if (!c->is[KEEP_GRAPH]) CHECK(driver.cuGraphDestroy(graph));
}

static void print_result(const Client *c) {
    static uint16_t output[BUFFER_BYTES / 2];
    CHECK(driver.cuCtxSynchronize());
    CHECK(driver.cuMemcpyDtoH(output, c->buffers[D], sizeof output));
    for (int i = 0; i < COUNT_OF(output); i++)
        if (output[i] == 0x8000) output[i] = 0; /* the sign of a zero is not promised */
    printf("result %016lx\n", (unsigned long)XXH3_64bits(output, sizeof output));
}

__attribute__((visibility("default"))) void make_calls(char **calls) {
    Client c = {0};
    CUcontext context;
    Error err;
    check(!driver_load(&err), "driver_load");
    CHECK(driver.cuDevicePrimaryCtxRetain(&context, 0));
    CHECK(driver.cuCtxSetCurrent(context));
    CHECK(cublasCreate(&c.handle));
    for (int i = 0; i < BUFFER_COUNT; i++)
        CHECK(driver.cuMemAlloc(&c.buffers[i], BUFFER_BYTES));
    for (int i = 1; i < STREAM_COUNT; i++)
        CHECK(driver.cuStreamCreate(&c.streams[i], CU_STREAM_NON_BLOCKING));
    bool computes = !getenv("FAKE_CUDA_LOG");
    for (; *calls; calls++) {
        read_options(&c, *calls);
        if (computes) fill_buffers(&c);
        make_call(&c);
        if (computes) print_result(&c);
        fflush(stdout);
        if (c.is[KILL]) raise(SIGKILL);
    }
}
