/* Intercepts cublasLtMatmul. Its descriptors are opaque, so every attribute that the loaded library has,
 * newer ones than our header lists included, is either handled here or must have a fresh descriptor's value.
 */
#include "deploy/preload/dispatch.h"
#include "deploy/preload/original.h"

#include <cublasLt.h>
#include <pthread.h>
#include <string.h>

/* clang-format off */
#define CUBLASLT_FUNCTIONS(X)                                                                                \
    X(cublasLtMatmul) X(cublasLtMatmulDescCreate) X(cublasLtMatmulDescDestroy)                               \
    X(cublasLtMatmulDescGetAttribute) X(cublasLtMatrixLayoutCreate) X(cublasLtMatrixLayoutDestroy)           \
    X(cublasLtMatrixLayoutGetAttribute)
/* clang-format on */

enum { MAX_ATTRIBUTES = 128, MAX_ATTRIBUTE_BYTES = 32, HANDLED_LIMIT = 32 };
#define BIT(attribute) (1ULL << (attribute))
#define DESC(name) CUBLASLT_MATMUL_DESC_##name
#define LAYOUT(name) CUBLASLT_MATRIX_LAYOUT_##name

/* Zero beyond the attribute's size. */
typedef union {
    int32_t i32;
    int64_t i64;
    const void *pointer;
    char bytes[MAX_ATTRIBUTE_BYTES];
} Value;

typedef struct {
    int id;
    size_t size;
    Value fresh;
} Attribute;

/* One kind of descriptor. */
typedef struct {
    cublasStatus_t (*get)(void *descriptor, int id, void *value, size_t size, size_t *written);
    uint64_t handled;
    int count;
    Attribute attributes[MAX_ATTRIBUTES];
} Schema;

static struct { CUBLASLT_FUNCTIONS(DYNLIB_FIELD) } original;
static bool complete;

static cublasStatus_t get_of_matmul(void *descriptor, int id, void *value, size_t size, size_t *written) {
    return original.cublasLtMatmulDescGetAttribute(descriptor, (cublasLtMatmulDescAttributes_t)id, value,
                                                   size, written);
}

static cublasStatus_t get_of_layout(void *descriptor, int id, void *value, size_t size, size_t *written) {
    return original.cublasLtMatrixLayoutGetAttribute(descriptor, (cublasLtMatrixLayoutAttribute_t)id, value,
                                                     size, written);
}

static Schema matmul_schema = {
    .get = get_of_matmul,
    .handled = BIT(DESC(COMPUTE_TYPE)) | BIT(DESC(POINTER_MODE)) | BIT(DESC(TRANSA)) | BIT(DESC(TRANSB)) |
               BIT(DESC(EPILOGUE)) | BIT(DESC(BIAS_POINTER)) | BIT(DESC(BIAS_DATA_TYPE)) |
               BIT(DESC(A_SCALE_POINTER)) | BIT(DESC(B_SCALE_POINTER)) | BIT(DESC(FAST_ACCUM))};
static Schema layout_schema = {.get = get_of_layout,
                               .handled = BIT(LAYOUT(TYPE)) | BIT(LAYOUT(ORDER)) | BIT(LAYOUT(ROWS)) |
                                          BIT(LAYOUT(COLS)) | BIT(LAYOUT(LD)) | BIT(LAYOUT(BATCH_COUNT)) |
                                          BIT(LAYOUT(STRIDED_BATCH_OFFSET))};

static bool learn_schema(Schema *schema, void *fresh) {
    uint64_t missing = schema->handled;
    for (int id = 0; id < MAX_ATTRIBUTES; id++) {
        Attribute attribute = {.id = id, .fresh.bytes = {0}};
        size_t written;
        if (schema->get(fresh, id, NULL, 0, &attribute.size) || attribute.size == 0) continue;
        if (attribute.size > MAX_ATTRIBUTE_BYTES ||
            schema->get(fresh, id, &attribute.fresh, attribute.size, &written))
            return false;
        schema->attributes[schema->count++] = attribute;
        if (id < HANDLED_LIMIT) missing &= ~BIT(id);
    }
    return missing == 0;
}

static void find_originals(void) {
    if (!ORIGINALS_FIND("libcublasLt", CUBLASLT_FUNCTIONS, &original)) return;
    cublasLtMatmulDesc_t matmul = NULL;
    cublasLtMatrixLayout_t layout = NULL;
    complete = !original.cublasLtMatmulDescCreate(&matmul, CUBLAS_COMPUTE_32F, CUDA_R_32F) &&
               !original.cublasLtMatrixLayoutCreate(&layout, CUDA_R_32F, 1, 1, 1) &&
               learn_schema(&matmul_schema, matmul) && learn_schema(&layout_schema, layout);
    if (matmul) original.cublasLtMatmulDescDestroy(matmul);
    if (layout) original.cublasLtMatrixLayoutDestroy(layout);
}

/* Fills `values` by attribute for the handled ones. False if any other has been changed. */
static bool read_descriptor(const Schema *schema, void *descriptor, Value values[HANDLED_LIMIT]) {
    if (!descriptor) return false;
    for (int i = 0; i < schema->count; i++) {
        const Attribute *attribute = &schema->attributes[i];
        Value value = {.bytes = {0}};
        size_t written;
        if (schema->get(descriptor, attribute->id, &value, attribute->size, &written)) return false;
        if (attribute->id < HANDLED_LIMIT && schema->handled & BIT(attribute->id))
            values[attribute->id] = value;
        else if (memcmp(value.bytes, attribute->fresh.bytes, sizeof value.bytes) != 0)
            return false;
    }
    return true;
}

/* Every operand must state the same batch: `batch` is 0 before the first. */
static bool read_layout(cublasLtMatrixLayout_t layout, GemmOperand *x, int64_t *batch) {
    Value values[HANDLED_LIMIT] = {0};
    if (!read_descriptor(&layout_schema, layout, values)) return false;
    int order = values[LAYOUT(ORDER)].i32, count = values[LAYOUT(BATCH_COUNT)].i32;
    x->type = (cudaDataType)values[LAYOUT(TYPE)].i32;
    x->ld = values[LAYOUT(LD)].i64;
    x->batch_stride = values[LAYOUT(STRIDED_BATCH_OFFSET)].i64;
    x->rows = values[LAYOUT(ROWS)].i64;
    x->cols = values[LAYOUT(COLS)].i64;
    x->row_major = order == CUBLASLT_ORDER_ROW;
    if (*batch == 0) *batch = count;
    return (x->row_major || order == CUBLASLT_ORDER_COL) && count > 0 && count == *batch;
}

static void add_step(Gemm *gemm, Step step) {
    gemm->epilogue.steps[gemm->epilogue.count++] = step;
}

static bool read_epilogue(const Value values[HANDLED_LIMIT], Gemm *gemm) {
    bool fp8 = gemm->a.type == CUDA_R_8F_E4M3 || gemm->a.type == CUDA_R_8F_E5M2;
    gemm->a_scale = values[DESC(A_SCALE_POINTER)].pointer;
    gemm->b_scale = values[DESC(B_SCALE_POINTER)].pointer;
    if (gemm->a_scale || gemm->b_scale) {
        if (!fp8 || !gemm->a_scale || !gemm->b_scale) return false;
        add_step(gemm, STEP_TENSOR_SCALE);
    }
    int epilogue = values[DESC(EPILOGUE)].i32, activation = epilogue & ~CUBLASLT_EPILOGUE_BIAS;
    bool has_bias = epilogue & CUBLASLT_EPILOGUE_BIAS;
    gemm->bias = values[DESC(BIAS_POINTER)].pointer;
    if (has_bias != (gemm->bias != NULL)) return false; /* cuBLASLt refuses either without the other */
    if (epilogue == CUBLASLT_EPILOGUE_DEFAULT) return true;
    if (has_bias) {
        /* Unless its type is given, the bias has D's, except that fp8 with an fp32 D takes bf16. */
        int type = values[DESC(BIAS_DATA_TYPE)].i32;
        if (type == -1 ? fp8 && gemm->d.type == CUDA_R_32F : type != (int)gemm->d.type) return false;
        add_step(gemm, STEP_BIAS);
        if (activation == 0) return true;
    }
    if (activation != CUBLASLT_EPILOGUE_RELU && activation != CUBLASLT_EPILOGUE_GELU) return false;
    add_step(gemm, activation == CUBLASLT_EPILOGUE_RELU ? STEP_RELU : STEP_GELU);
    return true;
}

static Unread read_call(cublasLtMatmulDesc_t matmul, const cublasLtMatrixLayout_t layouts[4], Gemm *gemm) {
    Value values[HANDLED_LIMIT] = {0};
    if (!complete || !read_descriptor(&matmul_schema, matmul, values)) return UNREAD_SETTING;
    if (values[DESC(POINTER_MODE)].i32 != CUBLASLT_POINTER_MODE_HOST) return UNREAD_SCALARS;
    gemm->compute = (cublasComputeType_t)values[DESC(COMPUTE_TYPE)].i32;
    gemm->a.operation = (cublasOperation_t)values[DESC(TRANSA)].i32;
    gemm->b.operation = (cublasOperation_t)values[DESC(TRANSB)].i32;
    gemm->fast_accum = values[DESC(FAST_ACCUM)].i32 != 0;
    GemmOperand *operands[] = {&gemm->a, &gemm->b, &gemm->c, &gemm->d};
    for (int i = 0; i < 4; i++)
        if (!read_layout(layouts[i], operands[i], &gemm->batch)) return UNREAD_SETTING;
    return read_epilogue(values, gemm) ? UNREAD_NONE : UNREAD_EPILOGUE;
}

EXPORTED cublasStatus_t cublasLtMatmul(cublasLtHandle_t handle, cublasLtMatmulDesc_t matmul,
                                       const void *alpha, const void *a, cublasLtMatrixLayout_t a_layout,
                                       const void *b, cublasLtMatrixLayout_t b_layout, const void *beta,
                                       const void *c, cublasLtMatrixLayout_t c_layout, void *d,
                                       cublasLtMatrixLayout_t d_layout, const cublasLtMatmulAlgo_t *algo,
                                       void *workspace, size_t workspace_bytes, cudaStream_t stream) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, find_originals);
    const cublasLtMatrixLayout_t layouts[] = {a_layout, b_layout, c_layout, d_layout};
    Gemm gemm = {.a.pointer = a,
                 .b.pointer = b,
                 .c.pointer = c,
                 .d.pointer = d,
                 .alpha = alpha,
                 .beta = beta,
                 .stream = stream};
    cublasStatus_t status;
    if (handle && !inside_original && dispatch(&gemm, read_call(matmul, layouts, &gemm), &status))
        return status;
    CALL_ORIGINAL(status, original.cublasLtMatmul, handle, matmul, alpha, a, a_layout, b, b_layout, beta, c,
                  c_layout, d, d_layout, algo, workspace, workspace_bytes, stream);
    return status;
}
