/* What D should be, in fp64, straight from the problem's definition. Each value carries how far a correct
 * fp32 computation may stray from it. */
#include "tests/executor/matrices.h"

#include <math.h>

#define FP32_SLACK 0x1p-21 /* a few roundings */
enum { UNROLL = 4 };

typedef struct {
    const Problem *problem;
    const Matrix *matrices;
    int64_t layer, row;
} Row;

static Expected rounded(double value, double tolerance) {
    return (Expected){value, tolerance + FP32_SLACK * fabs(value)};
}

static Expected product(Expected x, Expected y) {
    return rounded(x.value * y.value,
                   x.tolerance * (fabs(y.value) + y.tolerance) + y.tolerance * fabs(x.value));
}

static Expected scaled(Expected x, double factor) {
    return product(x, (Expected){factor, 0});
}

/* None of them is steeper than 1.2. */
static Expected activate(Step step, Expected in) {
    double x = in.value;
    double gate = step == STEP_RELU       ? x > 0
                  : step == STEP_GELU     ? (1 + tanh(sqrt(2 / M_PI) * (x + 0.044715 * x * x * x))) / 2
                  : step == STEP_GELU_ERF ? (1 + erf(x / sqrt(2))) / 2
                                          : 1 / (1 + exp(-x));
    return rounded(x * gate, 1.2 * in.tolerance + FP32_SLACK * fabs(x));
}

static Expected apply_step(const Row *r, Step step, const Expected *values, int64_t col, int64_t width) {
    const Matrix *m = r->matrices;
    Expected x = values[col];
    switch (step) {
    case STEP_BIAS: return rounded(x.value + matrix_at(&m[PTR_BIAS], 0, 0, col), x.tolerance);
    case STEP_RESIDUAL:
        return rounded(x.value + matrix_at(&m[PTR_RESIDUAL], r->layer, r->row, col), x.tolerance);
    case STEP_ROW_SCALE: return scaled(x, matrix_at(&m[PTR_ROW_SCALE], 0, 0, r->row));
    case STEP_COL_SCALE: return scaled(x, matrix_at(&m[PTR_COL_SCALE], 0, 0, col));
    case STEP_TENSOR_SCALE:
        return scaled(x, matrix_at(&m[PTR_A_SCALE], 0, 0, 0) * matrix_at(&m[PTR_B_SCALE], 0, 0, 0));
    case STEP_SWIGLU: return product(activate(STEP_SILU, x), values[width + col]);
    default: return activate(step, x);
    }
}

/* `length` is a multiple of UNROLL. Sanitizers would make this loop most of a test's time. */
__attribute__((no_sanitize("address", "undefined"))) static double dot(const double *a, const double *b,
                                                                       int64_t length) {
    double sums[UNROLL] = {0};
    for (int64_t k = 0; k < length; k += UNROLL)
        for (int i = 0; i < UNROLL; i++)
            sums[i] += a[k + i] * b[k + i];
    return sums[0] + sums[1] + sums[2] + sums[3];
}

/* Products are below 1 and of either sign, so a sum of K grows as its square root, and so does the number of
 * roundings that fail to cancel. */
static double sum_tolerance(const Problem *p) {
    return FP32_SLACK * (double)p->k / 2 + (p->math == MATH_TF32 ? 0x1p-10 * sqrt((double)p->k) : 0);
}

static void finish_row(const Row *r, Expected *values) {
    const Problem *p = r->problem;
    int64_t width = p->n;
    for (int64_t col = 0; col < width; col++) {
        double c = p->beta != 0 ? p->beta * matrix_at(&r->matrices[PTR_C], r->layer, r->row, col) : 0;
        Expected x = scaled(values[col], p->alpha);
        values[col] = rounded(x.value + c, x.tolerance + FP32_SLACK * fabs(c));
    }
    for (int i = 0; i < p->epilogue.count; i++) {
        if (p->epilogue.steps[i] == STEP_SWIGLU) width /= 2;
        for (int64_t col = 0; col < width; col++)
            values[col] = apply_step(r, p->epilogue.steps[i], values, col, width);
    }
}

static void compute_matmul(Arena *arena, const Problem *p, const Matrix *matrices, Expected *out) {
    int64_t depth = ROUND_UP(p->k, UNROLL), cols = problem_out_cols(p);
    double *a = ARENA_NEW(arena, double, depth), *b = ARENA_NEW(arena, double, depth * p->n);
    Expected *values = ARENA_NEW(arena, Expected, p->n);
    for (Row r = {p, matrices, 0, 0}; r.layer < p->batch; r.layer++) {
        for (int64_t col = 0; col < p->n; col++)
            for (int64_t k = 0; k < p->k; k++)
                b[col * depth + k] = matrix_at(&matrices[PTR_B], r.layer, k, col);
        for (r.row = 0; r.row < p->m; r.row++) {
            for (int64_t k = 0; k < p->k; k++)
                a[k] = matrix_at(&matrices[PTR_A], r.layer, r.row, k);
            for (int64_t col = 0; col < p->n; col++)
                values[col] = rounded(dot(a, b + col * depth, depth), sum_tolerance(p));
            finish_row(&r, values);
            for (int64_t col = 0; col < cols; col++)
                *out++ = values[col];
        }
    }
}

static void fold_into(Fold fold, Expected *result, double x) {
    if (fold == FOLD_SUM)
        *result = (Expected){result->value + x, result->tolerance + 4 * FP32_SLACK * fabs(x)};
    else if (isnan(x) || (fold == FOLD_MAX ? x > result->value : x < result->value))
        result->value = x;
}

static void compute_fold(const Problem *p, const Matrix *a, Fold fold, Expected *out) {
    for (int64_t i = 0; i < problem_out_cols(p); i++) {
        out[i].value = fold == FOLD_SUM ? 0 : fold == FOLD_MAX ? -INFINITY : INFINITY;
        if (p->has_initial) fold_into(fold, &out[i], p->initial);
    }
    for (int64_t row = 0; row < p->m; row++)
        for (int64_t col = 0; col < p->n; col++)
            fold_into(fold,
                      &out[p->axis == AXIS_ROWS   ? row
                           : p->axis == AXIS_COLS ? col
                                                  : 0],
                      matrix_at(a, 0, row, col));
}

Expected *reference_compute(Arena *arena, const Problem *p, const Matrix matrices[PTR_COUNT]) {
    int64_t count = p->batch * problem_out_rows(p) * problem_out_cols(p);
    Expected *out = ARENA_NEW(arena, Expected, count);
    if (p->kind == PROBLEM_MATMUL) compute_matmul(arena, p, matrices, out);
    for (int i = 0; i < p->fold_count; i++)
        compute_fold(p, &matrices[PTR_A], p->folds[i], out + i * problem_out_cols(p));
    /* Half a unit in D's last place, which for fp16 is never below that of its subnormals. */
    double relative = p->out_dtype == DTYPE_BF16 ? 0x1p-8 : p->out_dtype == DTYPE_FP16 ? 0x1p-11 : 0;
    for (int64_t i = 0; relative > 0 && i < count; i++)
        out[i].tolerance += relative * (fabs(out[i].value) + out[i].tolerance) + 0x1p-25;
    return out;
}
