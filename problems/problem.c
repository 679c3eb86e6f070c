/* A problem's derived sizes, its identity, and the rules that it must obey. */
#include "problems/problem.h"

#include "base/numbers.h"

#include <inttypes.h>
#include <math.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

const char *const dtype_names[DTYPE_COUNT] = {"bf16", "fp16", "fp32", "e4m3", "e5m2"};
const char *const math_names[MATH_COUNT] = {"strict", "tf32", "split"};
const char *const fold_names[FOLD_COUNT] = {"sum", "max", "min"};
const char *const axis_names[AXIS_COUNT] = {"all", "rows", "cols"};
const char *const step_names[STEP_COUNT] = {"bias",     "relu",      "gelu",      "gelu_erf",     "silu",
                                            "residual", "row_scale", "col_scale", "tensor_scale", "swiglu"};

static Problem with_defaults(Problem problem) {
    problem.batch = 1;
    problem.alpha = 1;
    problem.b_dtype = problem.dtype;
    problem.a.align = problem.b.align = problem.c.align = problem.d.align = MAX_ALIGN;
    problem_pack(&problem);
    return problem;
}

Problem problem_matmul(int64_t m, int64_t n, int64_t k, const char *layout, DType dtype) {
    return with_defaults((Problem){.m = m,
                                   .n = n,
                                   .k = k,
                                   .a_col_major = layout[0] == 'N',
                                   .b_col_major = layout[1] == 'N',
                                   .dtype = dtype,
                                   .out_dtype = dtype_bytes(dtype) == 1 ? DTYPE_BF16 : dtype});
}

Problem problem_reduction(int64_t m, int64_t n, Fold fold, Axis axis, DType dtype) {
    return with_defaults((Problem){.kind = PROBLEM_REDUCTION,
                                   .m = m,
                                   .n = n,
                                   .dtype = dtype,
                                   .out_dtype = DTYPE_FP32,
                                   .fold_count = 1,
                                   .folds = {fold},
                                   .axis = axis});
}

bool problem_reads_c(const Problem *problem) {
    return problem->beta != 0 || epilogue_has(&problem->epilogue, STEP_RESIDUAL);
}

bool problem_uses_c_align(const Problem *problem) {
    return problem_reads_c(problem) || epilogue_has(&problem->epilogue, STEP_BIAS) ||
           epilogue_has(&problem->epilogue, STEP_COL_SCALE);
}

int64_t problem_out_rows(const Problem *problem) {
    return problem->kind == PROBLEM_REDUCTION ? problem->fold_count : problem->m;
}

int64_t problem_out_cols(const Problem *problem) {
    if (problem->kind == PROBLEM_REDUCTION)
        return problem->axis == AXIS_ALL ? 1 : problem->axis == AXIS_ROWS ? problem->m : problem->n;
    return epilogue_has(&problem->epilogue, STEP_SWIGLU) ? problem->n / 2 : problem->n;
}

StoredShape problem_stored_shape(const Problem *p, char operand) {
    if (operand == 'a' && p->kind == PROBLEM_REDUCTION) return (StoredShape){p->m, p->n};
    if (operand == 'a') return p->a_col_major ? (StoredShape){p->k, p->m} : (StoredShape){p->m, p->k};
    if (operand == 'b') return p->b_col_major ? (StoredShape){p->n, p->k} : (StoredShape){p->k, p->n};
    return (StoredShape){problem_out_rows(p), problem_out_cols(p)};
}

void problem_pack(Problem *problem) {
    Storage *operands[] = {&problem->a, &problem->b, &problem->c, &problem->d};
    for (int i = 0; i < COUNT_OF(operands); i++) {
        StoredShape shape = problem_stored_shape(problem, "abcd"[i]);
        operands[i]->ld = shape.length;
        operands[i]->batch_stride = problem->batch > 1 ? shape.lines * shape.length : 0;
    }
}

double problem_flops(const Problem *p) {
    double per_element = p->kind == PROBLEM_REDUCTION ? p->fold_count : 2 * (double)p->k;
    return (double)p->batch * (double)p->m * (double)p->n * per_element;
}

static double operand_bytes(const Problem *p, char operand, const Storage *storage, DType type) {
    StoredShape shape = problem_stored_shape(p, operand);
    int64_t matrices = storage->batch_stride ? p->batch : 1;
    return (double)matrices * (double)shape.lines * (double)shape.length * dtype_bytes(type);
}

double problem_bytes(const Problem *p) {
    const Epilogue *epilogue = &p->epilogue;
    int c_reads = (p->beta != 0) + epilogue_has(epilogue, STEP_RESIDUAL);
    int64_t vector_bytes = p->n * dtype_bytes(p->out_dtype) * epilogue_has(epilogue, STEP_BIAS) +
                           p->m * 4 * epilogue_has(epilogue, STEP_ROW_SCALE) +
                           p->n * 4 * epilogue_has(epilogue, STEP_COL_SCALE);
    return operand_bytes(p, 'a', &p->a, p->dtype) + operand_bytes(p, 'b', &p->b, p->b_dtype) +
           c_reads * operand_bytes(p, 'c', &p->c, p->out_dtype) + operand_bytes(p, 'd', &p->d, p->out_dtype) +
           (double)vector_bytes;
}

/* Everything that tells two problems apart, most significant first. What no kernel would look at is 0. */
typedef struct {
    int64_t words[29];
} Identity;

static Identity identity(const Problem *p) {
    int64_t steps = 0, folds = 0;
    for (int i = 0; i < p->epilogue.count; i++)
        steps = steps * (STEP_COUNT + 1) + p->epilogue.steps[i] + 1;
    for (int i = 0; i < p->fold_count; i++)
        folds = folds * (FOLD_COUNT + 1) + p->folds[i] + 1;
    bool matmul = p->kind == PROBLEM_MATMUL;
    Storage a = p->a, b = matmul ? p->b : (Storage){0}, c = problem_reads_c(p) ? p->c : (Storage){0},
            d = p->d;
    c.align = problem_uses_c_align(p) ? p->c.align : 0;
    // clang-format off
    return (Identity){{
        p->kind, p->m, p->n, p->k, p->batch, p->a_col_major, matmul && p->b_col_major,
        p->dtype, matmul ? p->b_dtype : 0, p->out_dtype, p->math, steps, p->beta != 0,
        a.ld, a.batch_stride, a.align, b.ld, b.batch_stride, b.align,
        c.ld, c.batch_stride, c.align, d.ld, d.batch_stride, d.align,
        p->fast_accum * 2 + p->constant_b, folds, p->axis, p->has_initial,
    }};
    // clang-format on
}

int problem_compare(const Problem *a, const Problem *b) {
    Identity left = identity(a), right = identity(b);
    for (int i = 0; i < COUNT_OF(left.words); i++)
        if (left.words[i] != right.words[i]) return left.words[i] < right.words[i] ? -1 : 1;
    return 0;
}

uint64_t problem_hash(const Problem *problem) {
    Identity key = identity(problem);
    return XXH3_64bits(&key, sizeof key);
}

static bool check_range(const char *name, int64_t value, int64_t min, int64_t max, Error *err) {
    if (value >= min && value <= max) return true;
    return error_set(err, ERR_INPUT, "%s: %" PRId64 " is not between %" PRId64 " and %" PRId64, name, value,
                     min, max);
}

static bool check_storage(const Problem *p, char operand, const Storage *storage, DType type, Error *err) {
    StoredShape shape = problem_stored_shape(p, operand);
    int align = storage->align;
    if (storage->ld < shape.length || storage->ld > MAX_LD)
        return error_set(err, ERR_INPUT,
                         "ld%c: %" PRId64 " is not between %" PRId64 " (packed, in this layout) and %d",
                         operand, storage->ld, shape.length, MAX_LD);
    if (storage->batch_stride < 0 || (p->batch == 1 && storage->batch_stride != 0))
        return error_set(err, ERR_INPUT, "stride_%c cannot be negative, and is 0 without a batch", operand);
    if (align < dtype_bytes(type) || align > MAX_ALIGN || (align & (align - 1)) != 0)
        return error_set(err, ERR_INPUT, "align_%c: %d is not a power of two between %d and %d", operand,
                         align, dtype_bytes(type), MAX_ALIGN);
    double span =
        (double)(p->batch - 1) * (double)storage->batch_stride + (double)(shape.lines * storage->ld);
    if (span > (double)MAX_SPAN)
        return error_set(err, ERR_INPUT, "operand %c spans %.3g elements; the limit is 2^40", operand, span);
    return true;
}

/* A batch's outputs lie one after another, or side by side within the rows as attention heads do. */
static bool check_outputs_disjoint(const Problem *p, Error *err) {
    int64_t rows = problem_out_rows(p), cols = problem_out_cols(p), stride = p->d.batch_stride;
    bool stacked = stride >= (rows - 1) * p->d.ld + cols;
    bool side_by_side = stride >= cols && (p->batch - 1) * stride + cols <= p->d.ld;
    if (p->batch == 1 || stacked || side_by_side) return true;
    return error_set(err, ERR_INPUT,
                     "stride_d %" PRId64 " and ldd %" PRId64 " make the batch's outputs overlap", stride,
                     p->d.ld);
}

static bool check_epilogue(const Problem *p, Error *err) {
    if (!check_range("epilogue steps", p->epilogue.count, 0, MAX_STEPS, err)) return false;
    for (Epilogue before = p->epilogue; before.count > 0;) {
        Step step = before.steps[--before.count];
        if (epilogue_has(&before, step))
            return error_set(err, ERR_INPUT, "epilogue: %s appears twice", step_names[step]);
        if (step == STEP_SWIGLU && (p->n % 2 != 0 || p->beta != 0 || epilogue_has(&before, STEP_RESIDUAL)))
            return error_set(err, ERR_INPUT,
                             "epilogue: swiglu needs an even n, beta 0 and no residual before it");
    }
    return true;
}

static bool check_matmul(const Problem *p, Error *err) {
    bool fp8 = dtype_bytes(p->dtype) == 1;
    if (p->b_dtype != p->dtype && !(fp8 && dtype_bytes(p->b_dtype) == 1))
        return error_set(err, ERR_UNSUPPORTED, "%s times %s is not supported: only fp8 types mix",
                         dtype_names[p->dtype], dtype_names[p->b_dtype]);
    if (dtype_bytes(p->out_dtype) == 1) return error_set(err, ERR_UNSUPPORTED, "fp8 output is not supported");
    if (p->math != MATH_STRICT && p->dtype != DTYPE_FP32)
        return error_set(err, ERR_INPUT, "math %s needs dtype fp32, not %s", math_names[p->math],
                         dtype_names[p->dtype]);
    if (p->fast_accum && !fp8)
        return error_set(err, ERR_INPUT, "fast_accum needs an fp8 dtype, not %s", dtype_names[p->dtype]);
    if (!isfinite(p->alpha) || !isfinite(p->beta))
        return error_set(err, ERR_INPUT, "alpha and beta must be finite");
    Storage c = problem_reads_c(p) ? p->c : (Storage){p->d.ld, p->d.batch_stride, p->c.align};
    return check_range("k", p->k, 1, MAX_EXTENT, err) && check_range("batch", p->batch, 1, MAX_BATCH, err) &&
           check_epilogue(p, err) && check_storage(p, 'a', &p->a, p->dtype, err) &&
           check_storage(p, 'b', &p->b, p->b_dtype, err) && check_storage(p, 'd', &p->d, p->out_dtype, err) &&
           (!problem_uses_c_align(p) || check_storage(p, 'c', &c, p->out_dtype, err)) &&
           check_outputs_disjoint(p, err);
}

static bool check_reduction(const Problem *p, Error *err) {
    if (p->k != 0 || p->batch != 1 || p->epilogue.count != 0 || p->out_dtype != DTYPE_FP32)
        return error_set(err, ERR_INPUT, "a reduction has no k, batch or epilogue, and its output is fp32");
    if (!check_range("operations", p->fold_count, 1, FOLD_COUNT, err)) return false;
    for (int i = 0; i < p->fold_count; i++)
        for (int j = 0; j < i; j++)
            if (p->folds[i] == p->folds[j])
                return error_set(err, ERR_INPUT, "reduce: %s appears twice", fold_names[p->folds[i]]);
    return check_storage(p, 'a', &p->a, p->dtype, err);
}

bool problem_check(const Problem *p, Error *err) {
    return check_range("m", p->m, 1, MAX_EXTENT, err) && check_range("n", p->n, 1, MAX_EXTENT, err) &&
           (p->kind == PROBLEM_REDUCTION ? check_reduction(p, err) : check_matmul(p, err));
}
