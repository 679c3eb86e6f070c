/* libmmtune runs the kernels of a tuned file, or of a bundle, in your program.
 *
 *     mmtune_open("tuned.json", NULL, &library);
 *     mmtune_plan_create(library, &(mmtune_problem){.m = 16, .n = 4096, .k = 4096}, &plan);
 *     mmtune_run(plan, &(mmtune_args){.a = x, .b = weights, .d = y, .workspace = ...}, stream);
 *
 * In every struct, a field left at zero has its usual default. Every function may be called from many threads
 * at once, except that nothing may be using what is being destroyed. None prints or exits. */
#ifndef MMTUNE_H
#define MMTUNE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

typedef struct mmtune_library mmtune_library;
typedef struct mmtune_plan mmtune_plan;
typedef struct CUstream_st *mmtune_stream; /* a cudaStream_t or a CUstream */

typedef enum {
    MMTUNE_OK,
    MMTUNE_INVALID,     /* a file or an argument is malformed */
    MMTUNE_UNSUPPORTED, /* well formed, but no kernel at hand computes it */
    MMTUNE_MISSING,     /* no GPU, driver or NVRTC */
    MMTUNE_FAILED       /* CUDA or the operating system failed */
} mmtune_status;

/* The cause of this thread's latest failure. */
const char *mmtune_last_error(void);

/* ---- What to compute: D[m,n] = epilogue(alpha * A[m,k] x B[k,n] + beta * C), summed in fp32 ---- */

/* A's letter, then B's: T is row-major and N column-major. C and D are row-major. TN is a linear layer. */
typedef enum { MMTUNE_TN, MMTUNE_TT, MMTUNE_NT, MMTUNE_NN } mmtune_layout;
typedef enum { MMTUNE_BF16 = 1, MMTUNE_FP16, MMTUNE_FP32, MMTUNE_E4M3, MMTUNE_E5M2 } mmtune_dtype;
typedef enum { MMTUNE_STRICT, MMTUNE_TF32, MMTUNE_SPLIT } mmtune_math; /* how fp32 inputs multiply */
typedef enum { MMTUNE_SUM = 1, MMTUNE_MAX, MMTUNE_MIN } mmtune_fold;
typedef enum { MMTUNE_ALL, MMTUNE_ROWS, MMTUNE_COLS } mmtune_axis; /* one result in all, a row, a column */

typedef enum {
    MMTUNE_BIAS = 1, /* + bias[n], of D's type */
    MMTUNE_RELU,
    MMTUNE_GELU, /* the tanh form */
    MMTUNE_GELU_ERF,
    MMTUNE_SILU,
    MMTUNE_RESIDUAL,     /* + residual[m,n], of D's type, stored like C */
    MMTUNE_ROW_SCALE,    /* * row_scale[m], fp32 */
    MMTUNE_COL_SCALE,    /* * col_scale[n], fp32 */
    MMTUNE_TENSOR_SCALE, /* * a_scale[0] * b_scale[0], fp32 */
    MMTUNE_SWIGLU        /* silu(x[j]) * x[n/2 + j]: later steps and D are n/2 wide */
} mmtune_step;

enum { MMTUNE_BROADCAST = -1 };

typedef struct {
    int64_t ld;           /* elements between rows, or columns if column-major; 0 is packed */
    int64_t batch_stride; /* elements between matrices; 0 is one after the other; or MMTUNE_BROADCAST */
    int align;            /* bytes that every call's pointer is a multiple of; 0 is 16 */
} mmtune_storage;

typedef struct {
    int64_t m, n, k; /* any may be 0: an empty D launches nothing, and an empty sum is 0 */
    int64_t batch;   /* 0 is 1 */
    mmtune_layout layout;
    mmtune_dtype dtype;        /* A's; 0 is bf16 */
    mmtune_dtype b_dtype;      /* 0 is A's */
    mmtune_dtype out_dtype;    /* C's and D's; 0 is A's, but bf16 for fp8 and fp32 for a reduction */
    mmtune_storage a, b, c, d; /* c.align also holds for the residual, bias and col_scale */
    bool adds_c;               /* beta is not 0 */
    mmtune_step epilogue[6];   /* applied in order, up to the first 0 */
    mmtune_math math;
    bool fast_accum; /* fp8 sums may stay in the tensor cores' narrower accumulator */
    bool constant_b; /* no kernel still in flight writes B, so it may be read early */

    /* With any folds this is a reduction of the row-major A[m,n] into a packed D, one row for each fold. */
    mmtune_fold folds[3];
    mmtune_axis axis;
    bool has_initial;
} mmtune_problem;

/* ---- Opening a file ---- */

typedef struct {
    bool allow_atomic;      /* use atomic reduction where it is faster; the bits may then vary between runs */
    size_t workspace_limit; /* the most bytes that a plan may ask for; 0 is 128 MiB */
} mmtune_options;

/* `path` is a tuned file or a bundle's directory; `options` may be NULL. Needs no GPU. */
mmtune_status mmtune_open(const char *path, const mmtune_options *options, mmtune_library **library);
/* Unloads the kernels. Destroy the plans, and any CUDA graph that captured them, first. */
void mmtune_close(mmtune_library *library);

/* ---- Planning: chooses, compiles if need be, and loads, for the calling thread's current GPU ---- */

mmtune_status mmtune_plan_create(mmtune_library *library, const mmtune_problem *problem, mmtune_plan **plan);
void mmtune_plan_destroy(mmtune_plan *plan);

typedef enum {
    MMTUNE_EXACT,    /* measured for this problem on this model of GPU */
    MMTUNE_NEARBY,   /* adapted from the entry of a similar problem or GPU */
    MMTUNE_PREDICTED /* the cost model's choice */
} mmtune_match;

typedef struct {
    mmtune_match match;
    double ratio, ratio_alone; /* cuBLASLt's time over the entry's, in a graph and alone; 0 if unrecorded */
    size_t workspace_bytes;    /* 0 if it needs none */
    int launches;
    bool reproducible;  /* the same bits on every run */
    const char *config; /* "family=wgmma tile_m=128 ..." */
    const char *note;   /* what was passed over while choosing, and why; or "" */
} mmtune_plan_info;

/* Lives as long as the plan. */
const mmtune_plan_info *mmtune_plan_describe(const mmtune_plan *plan);

/* ---- Workspaces: device memory, 256-byte aligned, that serves one call at a time, of any plan ---- */

/* The largest workspace_bytes of all the plans made from this library so far. */
size_t mmtune_max_workspace_bytes(const mmtune_library *library);
/* Once after allocating it, and again only if something else wrote to it. Asynchronous. */
mmtune_status mmtune_workspace_init(void *workspace, size_t bytes, mmtune_stream stream);

/* ---- Running ---- */

typedef struct {
    const void *a, *b, *c; /* in device memory, as is all down to the workspace; c may be d */
    void *d;
    const void *bias, *residual;
    const float *row_scale, *col_scale, *a_scale, *b_scale;
    void *workspace;
    size_t workspace_bytes;
    const float *alpha; /* on the host; NULL is 1 */
    const float *beta;  /* on the host; NULL is 1 if the problem adds C, else 0 */
    float initial;      /* what a reduction with has_initial also folds in */
} mmtune_args;

/* Only launches: it never allocates, compiles or synchronises, and may be captured in a graph. It refuses
 * pointers that are missing or less aligned than planned, and a workspace that is too small. */
mmtune_status mmtune_run(const mmtune_plan *plan, const mmtune_args *args, mmtune_stream stream);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif
#endif
