#include "measure/formula.h"

#include "base/numbers.h"

#include <math.h>

static Matrix stored(const Problem *p, Storage storage, int64_t rows, int64_t cols, bool by_columns,
                     DType type) {
    return (Matrix){.batch = storage.batch_stride ? p->batch : 1,
                    .rows = rows,
                    .cols = cols,
                    .batch_stride = storage.batch_stride,
                    .row_stride = by_columns ? 1 : storage.ld,
                    .col_stride = by_columns ? storage.ld : 1,
                    .type = (int)type};
}

static Matrix vector(int64_t rows, int64_t cols, DType type) {
    return (Matrix){.batch = 1,
                    .rows = rows,
                    .cols = cols,
                    .row_stride = rows > 1,
                    .col_stride = cols > 1,
                    .type = (int)type};
}

static void describe_reduction(const Problem *p, Formula *f) {
    int64_t results = problem_out_cols(p);
    f->operands[PTR_A] = stored(p, p->a, p->m, p->n, false, p->dtype);
    f->operands[PTR_D] = stored(p, (Storage){.ld = results}, p->fold_count, results, false, DTYPE_FP32);
    f->fold_count = p->fold_count;
    for (int i = 0; i < p->fold_count; i++)
        f->folds[i] = (int)p->folds[i];
    f->axis = (int)p->axis;
    f->has_initial = p->has_initial;
}

static void describe_matmul(const Problem *p, Formula *f) {
    Matrix *operands = f->operands;
    Matrix addend = stored(p, p->c, p->m, problem_out_cols(p), false, p->out_dtype);
    operands[PTR_A] = stored(p, p->a, p->m, p->k, p->a_col_major, p->dtype);
    operands[PTR_B] = stored(p, p->b, p->n, p->k, !p->b_col_major, p->b_dtype);
    operands[PTR_D] = stored(p, p->d, p->m, problem_out_cols(p), false, p->out_dtype);
    operands[PTR_D].batch = p->batch;
    if (p->beta != 0) operands[PTR_C] = addend;

    f->step_count = p->epilogue.count;
    for (int i = 0; i < f->step_count; i++) {
        Step step = p->epilogue.steps[i];
        int64_t width = f->gated ? p->n / 2 : p->n;
        f->steps[i] = (int)step;
        if (step == STEP_SWIGLU) f->gated = i + 1;
        if (step == STEP_BIAS) operands[PTR_BIAS] = vector(1, width, p->out_dtype);
        if (step == STEP_RESIDUAL) operands[PTR_RESIDUAL] = addend;
        if (step == STEP_ROW_SCALE) operands[PTR_ROW_SCALE] = vector(p->m, 1, DTYPE_FP32);
        if (step == STEP_COL_SCALE) operands[PTR_COL_SCALE] = vector(1, width, DTYPE_FP32);
        if (step == STEP_TENSOR_SCALE)
            operands[PTR_A_SCALE] = operands[PTR_B_SCALE] = vector(1, 1, DTYPE_FP32);
    }
}

Formula formula_of(const Problem *problem) {
    Formula formula = {.alpha = problem->alpha, .beta = problem->beta, .initial = problem->initial};
    if (problem->kind == PROBLEM_REDUCTION)
        describe_reduction(problem, &formula);
    else
        describe_matmul(problem, &formula);
    return formula;
}

int64_t matrix_bytes(const Matrix *m) {
    if (m->batch == 0 || m->rows == 0 || m->cols == 0) return 0;
    int64_t last =
        (m->batch - 1) * m->batch_stride + (m->rows - 1) * m->row_stride + (m->cols - 1) * m->col_stride;
    return (last + 1) * dtype_bytes((DType)m->type);
}

int operand_align(const Problem *problem, Pointer operand) {
    switch (operand) {
    case PTR_A: return problem->a.align;
    case PTR_B: return problem->b.align;
    case PTR_D: return problem->d.align;
    case PTR_C:
    case PTR_BIAS:
    case PTR_RESIDUAL: return problem->c.align;
    case PTR_COL_SCALE: return problem->c.align < 4 ? 4 : problem->c.align;
    default: return 16;
    }
}

static bool is_transcendental(const Epilogue *epilogue) {
    return epilogue_has(epilogue, STEP_GELU) || epilogue_has(epilogue, STEP_GELU_ERF) ||
           epilogue_has(epilogue, STEP_SILU) || epilogue_has(epilogue, STEP_SWIGLU);
}

Tolerance exact_tolerance(const Problem *problem) {
    return is_transcendental(&problem->epilogue) ? output_tolerance(problem) : (Tolerance){0};
}

Tolerance output_tolerance(const Problem *problem) {
    bool is_fp32 = problem->out_dtype == DTYPE_FP32;
    float last_place = is_fp32 ? 0x1p-21F : problem->out_dtype == DTYPE_FP16 ? 0x1p-10F : 0x1p-7F;
    float scale = fmaxf(1, fabsf(problem->alpha));
    Tolerance tolerance = {last_place, 0x1p-19F * (scale + fabsf(problem->beta))};
    if (!is_transcendental(&problem->epilogue)) return tolerance;

    /* A 16-bit output may use the hardware's 11-bit tanh. Swiglu multiplies the gate's error by `up`. */
    float gain = epilogue_has(&problem->epilogue, STEP_SWIGLU) ? 8 + 5 * scale * sqrtf((float)problem->k) : 1;
    tolerance.relative += is_fp32 ? 0x1p-16F : 0x1p-10F;
    tolerance.absolute += gain * (is_fp32 ? 0x1p-13F : 0x1p-8F);
    return tolerance;
}

/* Rounding errors of fp32 additions grow as the root of their count. Tensor cores truncate, so theirs add up.
 */
static float rounded_sum_tolerance(double terms) {
    return 0x1p-21F * (8 + (float)sqrt(terms));
}

float sum_tolerance(const Problem *p, bool cancelling) {
    if (p->kind == PROBLEM_REDUCTION)
        return rounded_sum_tolerance((double)(p->axis == AXIS_ROWS ? 1 : p->m) *
                                     (double)(p->axis == AXIS_COLS ? 1 : p->n));
    float k = (float)(cancelling ? MIN(p->k, MAX_CANCELLING_TERMS) : p->k);
    float truncated = 0x1p-18F + 0x1p-25F * k;
    if (dtype_bytes(p->dtype) == 1) return 0x1p-8F + (p->fast_accum ? 0x1p-15F * k : truncated);
    if (p->dtype != DTYPE_FP32) return truncated;
    return p->math == MATH_TF32 ? 0x1p-7F + truncated : rounded_sum_tolerance(k);
}
