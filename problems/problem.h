/* What to compute. A matmul is D[M,N] = epilogue(alpha * A[M,K] x B[K,N] + beta * C), summed in fp32. A
 * reduction folds the row-major A[M,N] into a packed fp32 D with one row for each operation. */
#pragma once

#include "base/error.h"

#include <stdint.h>

typedef enum { DTYPE_BF16, DTYPE_FP16, DTYPE_FP32, DTYPE_E4M3, DTYPE_E5M2, DTYPE_COUNT } DType;
typedef enum { MATH_STRICT, MATH_TF32, MATH_SPLIT, MATH_COUNT } Math;
typedef enum { PROBLEM_MATMUL, PROBLEM_REDUCTION } ProblemKind;
typedef enum { FOLD_SUM, FOLD_MAX, FOLD_MIN, FOLD_COUNT } Fold;   /* max and min propagate NaN */
typedef enum { AXIS_ALL, AXIS_ROWS, AXIS_COLS, AXIS_COUNT } Axis; /* one result in all, a row, a column */

/* Steps apply in order, in fp32. Each may appear once. */
typedef enum {
    STEP_BIAS, /* + bias[n], of D's type */
    STEP_RELU,
    STEP_GELU, /* the tanh form */
    STEP_GELU_ERF,
    STEP_SILU,
    STEP_RESIDUAL,     /* + residual[m, n], of D's type, stored as `c` describes */
    STEP_ROW_SCALE,    /* * row_scale[m], fp32 */
    STEP_COL_SCALE,    /* * col_scale[n], fp32 */
    STEP_TENSOR_SCALE, /* * a_scale[0] * b_scale[0], fp32 in device memory */
    STEP_SWIGLU,       /* silu(x[n]) * x[N/2 + n]: later steps and D are N/2 wide. Needs beta = 0, and
                          comes before any residual */
    STEP_COUNT
} Step;

enum { MAX_STEPS = 6, MAX_EXTENT = 1 << 30, MAX_BATCH = 1 << 24, MAX_LD = INT32_MAX, MAX_ALIGN = 16 };
#define MAX_SPAN (INT64_C(1) << 40) /* elements from an operand's first to its last */

typedef struct {
    int count;
    Step steps[MAX_STEPS];
} Epilogue;

/* Where a matrix's elements lie. Bias and scale vectors are shared by a whole batch. */
typedef struct {
    int64_t ld;           /* elements between rows, or between columns if column-major */
    int64_t batch_stride; /* elements between matrices; 0 broadcasts, and is the value when batch is 1 */
    int align;            /* bytes that the pointer is a multiple of: a power of two, at most 16 */
} Storage;

typedef struct {
    ProblemKind kind;
    int64_t m, n, k, batch;
    bool a_col_major, b_col_major;   /* layout letter N; T is row-major. C and D are row-major */
    DType dtype, b_dtype, out_dtype; /* A's, B's (it differs only between fp8 types), and C's and D's */
    Storage a, b, c, d;              /* c.align also holds for the residual, bias and col_scale */
    float alpha, beta;               /* run-time values: a problem's identity has only whether beta is 0 */
    Epilogue epilogue;
    Math math;
    bool fast_accum; /* fp8 sums may stay in the tensor cores' narrower accumulator */
    bool constant_b; /* no kernel in flight writes B, so its loads may start before the predecessor ends */

    /* Reductions only. They have k = 0 and batch = 1. */
    int fold_count;
    Fold folds[FOLD_COUNT];
    Axis axis;
    bool has_initial; /* each result is also folded with `initial`, a run-time value */
    float initial;
} Problem;

static inline int dtype_bytes(DType type) {
    return type == DTYPE_FP32 ? 4 : type == DTYPE_BF16 || type == DTYPE_FP16 ? 2 : 1;
}

static inline bool epilogue_has(const Epilogue *epilogue, Step step) {
    for (int i = 0; i < epilogue->count; i++)
        if (epilogue->steps[i] == step) return true;
    return false;
}

extern const char *const dtype_names[DTYPE_COUNT];
extern const char *const math_names[MATH_COUNT];
extern const char *const fold_names[FOLD_COUNT];
extern const char *const axis_names[AXIS_COUNT];
extern const char *const step_names[STEP_COUNT];

/* A packed, aligned matmul with alpha = 1 and beta = 0. `layout` is "TN", "TT", "NT" or "NN". */
Problem problem_matmul(int64_t m, int64_t n, int64_t k, const char *layout, DType dtype);
/* The same for a reduction with one operation; more can be appended to `folds` before problem_pack. */
Problem problem_reduction(int64_t m, int64_t n, Fold fold, Axis axis, DType dtype);
/* Sets every leading dimension and batch stride to its packed value, after a change of size or epilogue. */
void problem_pack(Problem *problem);

/* Refuses, by name, sizes past the limits, strides that overlap in D, and combinations with no meaning. */
bool problem_check(const Problem *problem, Error *err);
/* A total order on identities; 0 means the same problem. */
int problem_compare(const Problem *a, const Problem *b);
/* Equal for problems that compare equal. */
uint64_t problem_hash(const Problem *problem);

/* Whether `c` describes a matrix that is read: C itself, or a residual. */
bool problem_reads_c(const Problem *problem);
/* Whether c.align matters: also for a bias or column scales. */
bool problem_uses_c_align(const Problem *problem);

/* One matrix as it lies in memory: `lines` runs of `length` contiguous elements, ld apart. */
typedef struct {
    int64_t lines, length;
} StoredShape;

/* `operand` is 'a', 'b', 'c' or 'd'. */
StoredShape problem_stored_shape(const Problem *problem, char operand);

/* D's shape, for both kinds. */
int64_t problem_out_rows(const Problem *problem);
int64_t problem_out_cols(const Problem *problem);
double problem_flops(const Problem *problem);
double problem_bytes(const Problem *problem); /* each input read once and D written once */

typedef struct {
    char text[640];
} ProblemText;

/* Short, for tables and labels: "16x4096x4096 TN bf16", then whatever is not the default. */
ProblemText problem_label(const Problem *problem);
/* The command-line arguments that give exactly this problem: "16x4096x4096 --layout TN --dtype bf16". */
ProblemText problem_arguments(const Problem *problem);
