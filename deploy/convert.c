/* The public enums list the engine's values in order, after 0 where that means "none" or "the default". */
#include "deploy/convert.h"

#include "base/numbers.h"

_Static_assert(MMTUNE_E5M2 == (int)DTYPE_COUNT && MMTUNE_SWIGLU == (int)STEP_COUNT &&
                   MMTUNE_MIN == (int)FOLD_COUNT && MMTUNE_SPLIT + 1 == MATH_COUNT &&
                   MMTUNE_COLS + 1 == AXIS_COUNT && COUNT_OF((mmtune_problem){0}.epilogue) == MAX_STEPS,
               "mmtune.h and problem.h list the same values");

static const char *const layouts[] = {"TN", "TT", "NT", "NN"};

static bool in_range(const char *field, int64_t value, int64_t max, Error *err) {
    return (value >= 0 && value <= max) || error_set(err, ERR_INPUT, "%s is %lld, outside 0 to %lld", field,
                                                     (long long)value, (long long)max);
}

static bool fields_in_range(const mmtune_problem *p, Error *err) {
    for (int i = 0; i < MAX_STEPS; i++)
        if (!in_range("an epilogue step", p->epilogue[i], STEP_COUNT, err)) return false;
    for (int i = 0; i < FOLD_COUNT; i++)
        if (!in_range("a fold", p->folds[i], FOLD_COUNT, err)) return false;
    return in_range("m", p->m, MAX_EXTENT, err) && in_range("n", p->n, MAX_EXTENT, err) &&
           in_range("k", p->k, MAX_EXTENT, err) && in_range("batch", p->batch, MAX_BATCH, err) &&
           in_range("layout", p->layout, MMTUNE_NN, err) && in_range("dtype", p->dtype, DTYPE_COUNT, err) &&
           in_range("b_dtype", p->b_dtype, DTYPE_COUNT, err) &&
           in_range("out_dtype", p->out_dtype, DTYPE_COUNT, err) &&
           in_range("math", p->math, MMTUNE_SPLIT, err) && in_range("axis", p->axis, MMTUNE_COLS, err);
}

/* `storage` starts out packed. */
static void storage_from_public(mmtune_storage given, const Problem *p, char operand, Storage *storage) {
    if (given.ld) storage->ld = given.ld;
    if (given.align) storage->align = given.align % MAX_ALIGN == 0 ? MAX_ALIGN : given.align;
    if (p->batch == 1 || given.batch_stride == MMTUNE_BROADCAST)
        storage->batch_stride = 0;
    else if (given.batch_stride)
        storage->batch_stride = given.batch_stride;
    else if (__builtin_mul_overflow(storage->ld, problem_stored_shape(p, operand).lines,
                                    &storage->batch_stride))
        storage->batch_stride = INT64_MAX; /* which problem_check refuses */
}

static int64_t token_n(const mmtune_problem *given) {
    for (int i = 0; i < MAX_STEPS; i++)
        if (given->epilogue[i] == MMTUNE_SWIGLU) return 2;
    return 1;
}

bool problem_from_public(const mmtune_problem *given, Problem *p, Error *err) {
    if (!fields_in_range(given, err)) return false;
    DType dtype = given->dtype ? (DType)(given->dtype - 1) : DTYPE_BF16;
    /* Programs meet empty matrices, which nobody tunes. They are laid out and checked at a token size. */
    int64_t k = given->folds[0] ? given->k : MAX(given->k, 1);
    *p = problem_matmul(MAX(given->m, 1), given->n ? given->n : token_n(given), k, layouts[given->layout],
                        dtype);
    p->batch = MAX(given->batch, 1);
    p->beta = given->adds_c;
    p->math = (Math)given->math;
    p->fast_accum = given->fast_accum;
    p->constant_b = given->constant_b;
    p->axis = (Axis)given->axis;
    p->has_initial = given->has_initial;
    for (int i = 0; i < MAX_STEPS && given->epilogue[i]; i++)
        p->epilogue.steps[p->epilogue.count++] = (Step)(given->epilogue[i] - 1);
    for (int i = 0; i < FOLD_COUNT && given->folds[i]; i++)
        p->folds[p->fold_count++] = (Fold)(given->folds[i] - 1);
    if (p->fold_count) p->kind = PROBLEM_REDUCTION, p->out_dtype = DTYPE_FP32;
    if (given->b_dtype) p->b_dtype = (DType)(given->b_dtype - 1);
    if (given->out_dtype) p->out_dtype = (DType)(given->out_dtype - 1);
    problem_pack(p);
    storage_from_public(given->a, p, 'a', &p->a);
    storage_from_public(given->b, p, 'b', &p->b);
    storage_from_public(given->c, p, 'c', &p->c);
    storage_from_public(given->d, p, 'd', &p->d);
    if (!problem_check(p, err)) return false;
    p->m = given->m;
    p->n = given->n;
    p->k = given->k;
    return true;
}

static mmtune_storage storage_to_public(Storage storage) {
    return (mmtune_storage){storage.ld, storage.batch_stride ? storage.batch_stride : MMTUNE_BROADCAST,
                            storage.align};
}

mmtune_problem problem_to_public(const Problem *p) {
    static const mmtune_layout by_major[2][2] = {{MMTUNE_TT, MMTUNE_TN}, {MMTUNE_NT, MMTUNE_NN}};
    mmtune_problem result = {
        .m = p->m,
        .n = p->n,
        .k = p->k,
        .batch = p->batch,
        .layout = by_major[p->a_col_major][p->b_col_major],
        .dtype = (mmtune_dtype)(p->dtype + 1),
        .b_dtype = (mmtune_dtype)(p->b_dtype + 1),
        .out_dtype = (mmtune_dtype)(p->out_dtype + 1),
        .a = storage_to_public(p->a),
        .b = storage_to_public(p->b),
        .c = storage_to_public(p->c),
        .d = storage_to_public(p->d),
        .adds_c = p->beta != 0,
        .math = (mmtune_math)p->math,
        .fast_accum = p->fast_accum,
        .constant_b = p->constant_b,
        .axis = (mmtune_axis)p->axis,
        .has_initial = p->has_initial,
    };
    for (int i = 0; i < p->epilogue.count; i++)
        result.epilogue[i] = (mmtune_step)(p->epilogue.steps[i] + 1);
    for (int i = 0; i < p->fold_count; i++)
        result.folds[i] = (mmtune_fold)(p->folds[i] + 1);
    return result;
}

/* clang-format off */
#define CALL_POINTERS(X)                                                                                     \
    X(PTR_A, a) X(PTR_B, b) X(PTR_C, c) X(PTR_D, d) X(PTR_BIAS, bias) X(PTR_RESIDUAL, residual)              \
    X(PTR_ROW_SCALE, row_scale) X(PTR_COL_SCALE, col_scale) X(PTR_A_SCALE, a_scale) X(PTR_B_SCALE, b_scale)  \
    X(PTR_WORKSPACE, workspace)
/* clang-format on */
#define FROM_PUBLIC(slot, field) [slot] = (uintptr_t)args->field,
#define TO_PUBLIC(slot, field) .field = (void *)(uintptr_t)call->pointers[slot],

Call call_from_public(const mmtune_args *args, const Problem *problem) {
    return (Call){.pointers = {CALL_POINTERS(FROM_PUBLIC)},
                  .alpha = args->alpha ? *args->alpha : 1,
                  .beta = args->beta ? *args->beta : problem->beta,
                  .initial = args->initial};
}

mmtune_args call_to_public(const Call *call, size_t workspace_bytes) {
    return (mmtune_args){.workspace_bytes = workspace_bytes,
                         .alpha = &call->alpha,
                         .beta = &call->beta,
                         .initial = call->initial,
                         CALL_POINTERS(TO_PUBLIC)};
}
