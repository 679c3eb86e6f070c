#include "deploy/preload/gemm.h"

#include "base/numbers.h"
#include "problems/blas.h"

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

/* The combinations that cuBLAS itself accepts. */
static bool read_types(const Gemm *gemm, BlasCall *blas) {
    if (!read_type(gemm->a.type, &blas->a.type) || !read_type(gemm->b.type, &blas->b.type) ||
        !read_type(gemm->d.type, &blas->d.type) || gemm->c.type != gemm->d.type)
        return false;
    DType in = blas->a.type, out = blas->c.type = blas->d.type;
    if (dtype_bytes(in) == 1) return dtype_bytes(blas->b.type) == 1 && dtype_bytes(out) > 1;
    return blas->b.type == in && (out == in || out == DTYPE_FP32);
}

static bool read_math(const Gemm *gemm, BlasCall *blas) {
    if (gemm->compute != CUBLAS_COMPUTE_32F_FAST_TF32) return gemm->compute == CUBLAS_COMPUTE_32F;
    const char *override = getenv("NVIDIA_TF32_OVERRIDE"); /* with which users forbid tf32 to cuBLAS */
    blas->math = override && strcmp(override, "0") == 0 ? MATH_STRICT : MATH_TF32;
    return true;
}

static int alignment(const void *pointer) {
    return power_of_two_dividing((intptr_t)pointer, MAX_ALIGN);
}

static bool read_operand(const GemmOperand *x, BlasMatrix *matrix) {
    *matrix = (BlasMatrix){matrix->type,
                           x->rows,
                           x->cols,
                           x->row_major,
                           x->operation == CUBLAS_OP_T,
                           {x->ld, x->batch_stride, alignment(x->pointer)}};
    return x->pointer && (x->operation == CUBLAS_OP_N || x->operation == CUBLAS_OP_T);
}

static bool read_operands(const Gemm *gemm, BlasCall *blas) {
    bool reads_c = blas->beta != 0;
    if (!read_operand(&gemm->a, &blas->a) || !read_operand(&gemm->b, &blas->b) ||
        !read_operand(reads_c ? &gemm->c : &gemm->d, &blas->c) || !read_operand(&gemm->d, &blas->d))
        return false;
    blas->c.storage.align = MIN(reads_c ? blas->c.storage.align : MAX_ALIGN, alignment(gemm->bias));
    return gemm->c.rows == gemm->d.rows && gemm->c.cols == gemm->d.cols;
}

/* A single row's leading dimension means nothing, and callers pass anything there. */
static void simplify_single_row(Problem *p) {
    if (p->a_col_major && p->a.ld == 1) p->a_col_major = false;
    if (!p->a_col_major) p->a.ld = p->k;
    p->c.ld = p->d.ld = p->n;
}

Unread gemm_to_problem(const Gemm *gemm, Problem *problem, Call *call) {
    BlasCall blas = {
        .batch = gemm->batch, .alpha = 1, .epilogue = gemm->epilogue, .fast_accum = gemm->fast_accum};
    if (!read_types(gemm, &blas)) return UNREAD_TYPES;
    if (!read_math(gemm, &blas)) return UNREAD_MATH;
    /* With alpha = 0, cuBLAS reads neither A nor B. */
    if (!gemm->alpha || !gemm->beta || *gemm->alpha == 0) return UNREAD_SCALARS;
    blas.beta = *gemm->beta != 0 ? 1.0F : 0.0F;
    /* cuBLASLt scales the product alone; the epilogue step would scale C too. */
    if (gemm->a_scale && blas.beta != 0) return UNREAD_EPILOGUE;
    Error ignored;
    if (!read_operands(gemm, &blas) || !problem_from_blas(&blas, problem, &ignored)) return UNREAD_SHAPE;
    if (problem->m == 1) simplify_single_row(problem);

    bool mirrored = !gemm->d.row_major;
    *call = (Call){.pointers = {[PTR_A] = (uintptr_t)(mirrored ? gemm->b : gemm->a).pointer,
                                [PTR_B] = (uintptr_t)(mirrored ? gemm->a : gemm->b).pointer,
                                [PTR_C] = (uintptr_t)gemm->c.pointer,
                                [PTR_D] = (uintptr_t)gemm->d.pointer,
                                [PTR_BIAS] = (uintptr_t)gemm->bias,
                                [PTR_A_SCALE] = (uintptr_t)gemm->a_scale, /* only their product is used */
                                [PTR_B_SCALE] = (uintptr_t)gemm->b_scale},
                   .alpha = *gemm->alpha,
                   .beta = *gemm->beta};
    return UNREAD_NONE;
}
