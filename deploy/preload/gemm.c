#include "deploy/preload/gemm.h"

#include "base/numbers.h"

#include <stdlib.h>
#include <string.h>

static bool read_type(cudaDataType type, DType *dtype) {
    static const cudaDataType types[DTYPE_COUNT] = {[DTYPE_BF16] = CUDA_R_16BF,
                                                    [DTYPE_FP16] = CUDA_R_16F,
                                                    [DTYPE_FP32] = CUDA_R_32F,
                                                    [DTYPE_E4M3] = CUDA_R_8F_E4M3,
                                                    [DTYPE_E5M2] = CUDA_R_8F_E5M2};
    for (*dtype = 0; *dtype < DTYPE_COUNT; ++*dtype)
        if (types[*dtype] == type) return true;
    return false;
}

static bool read_types(const Gemm *gemm, Problem *p) {
    if (!read_type(gemm->b.type, &p->dtype) || !read_type(gemm->a.type, &p->b_dtype) ||
        !read_type(gemm->d.type, &p->out_dtype) || gemm->c.type != gemm->d.type)
        return false;
    if (dtype_bytes(p->dtype) == 1) return dtype_bytes(p->b_dtype) == 1 && dtype_bytes(p->out_dtype) > 1;
    return p->b_dtype == p->dtype && (p->out_dtype == p->dtype || p->out_dtype == DTYPE_FP32);
}

static bool read_math(const Gemm *gemm, Problem *p) {
    if (gemm->compute != CUBLAS_COMPUTE_32F && gemm->compute != CUBLAS_COMPUTE_32F_FAST_TF32) return false;
    p->fast_accum = gemm->fast_accum && dtype_bytes(p->dtype) == 1;
    if (gemm->compute == CUBLAS_COMPUTE_32F || p->dtype != DTYPE_FP32) return true;
    const char *override = getenv("NVIDIA_TF32_OVERRIDE"); /* with which users forbid tf32 to cuBLAS */
    p->math = override && strcmp(override, "0") == 0 ? MATH_STRICT : MATH_TF32;
    return true;
}

static int alignment(uintptr_t address) {
    return power_of_two_dividing((int64_t)address, MAX_ALIGN);
}

static Storage read_storage(const GemmOperand *matrix, int64_t batch) {
    return (Storage){matrix->ld, batch > 1 ? matrix->batch_stride : 0, alignment((uintptr_t)matrix->pointer)};
}

/* A single row's leading dimension means nothing, and callers pass anything there. */
static void simplify_single_row(Problem *p) {
    if (p->a_col_major && p->a.ld == 1) p->a_col_major = false;
    if (!p->a_col_major) p->a.ld = p->k;
    p->c.ld = p->d.ld = p->n;
}

static bool is_plain(cublasOperation_t operation) {
    return operation == CUBLAS_OP_N || operation == CUBLAS_OP_T;
}

static bool read_shape(const Gemm *gemm, Problem *p) {
    const int64_t sizes[] = {gemm->m, gemm->n, gemm->k};
    for (int i = 0; i < COUNT_OF(sizes); i++)
        if (sizes[i] < 1 || sizes[i] > MAX_EXTENT) return false;
    if (gemm->batch < 1 || gemm->batch > MAX_BATCH || !is_plain(gemm->op_a) || !is_plain(gemm->op_b) ||
        !gemm->a.pointer || !gemm->b.pointer || !gemm->d.pointer)
        return false;
    p->m = gemm->n;
    p->n = gemm->m;
    p->k = gemm->k;
    p->batch = gemm->batch;
    p->a_col_major = gemm->op_b == CUBLAS_OP_T;
    p->b_col_major = gemm->op_a == CUBLAS_OP_T;
    p->a = read_storage(&gemm->b, p->batch);
    p->b = read_storage(&gemm->a, p->batch);
    p->d = read_storage(&gemm->d, p->batch);
    p->c = p->beta != 0 ? read_storage(&gemm->c, p->batch) : p->d;
    p->c.align = alignment((p->beta != 0 ? (uintptr_t)gemm->c.pointer : 0) | (uintptr_t)gemm->bias);
    Error ignored;
    if (!problem_check(p, &ignored)) return false;
    if (p->m == 1) simplify_single_row(p);
    return true;
}

Unread gemm_mirror(const Gemm *gemm, Problem *problem, Call *call) {
    *problem = (Problem){.kind = PROBLEM_MATMUL, .alpha = 1, .epilogue = gemm->epilogue};
    if (!read_types(gemm, problem)) return UNREAD_TYPES;
    if (!read_math(gemm, problem)) return UNREAD_MATH;
    /* With alpha = 0, cuBLAS reads neither A nor B. */
    if (!gemm->alpha || !gemm->beta || *gemm->alpha == 0) return UNREAD_SCALARS;
    problem->beta = *gemm->beta != 0;
    /* cuBLASLt scales the product alone; the epilogue step would scale C too. */
    if (gemm->a_scale && problem->beta != 0) return UNREAD_EPILOGUE;
    if (!read_shape(gemm, problem)) return UNREAD_SHAPE;
    *call = (Call){.pointers = {[PTR_A] = (uintptr_t)gemm->b.pointer,
                                [PTR_B] = (uintptr_t)gemm->a.pointer,
                                [PTR_C] = (uintptr_t)gemm->c.pointer,
                                [PTR_D] = (uintptr_t)gemm->d.pointer,
                                [PTR_BIAS] = (uintptr_t)gemm->bias,
                                [PTR_A_SCALE] = (uintptr_t)gemm->b_scale,
                                [PTR_B_SCALE] = (uintptr_t)gemm->a_scale},
                   .alpha = *gemm->alpha,
                   .beta = *gemm->beta};
    return UNREAD_NONE;
}
