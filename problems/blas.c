#include "problems/blas.h"

static int64_t rows_in_product(const BlasMatrix *matrix) {
    return matrix->transposed ? matrix->cols : matrix->rows;
}

static int64_t cols_in_product(const BlasMatrix *matrix) {
    return matrix->transposed ? matrix->rows : matrix->cols;
}

static bool check_call(const BlasCall *call, Error *err) {
    const BlasMatrix *a = &call->a, *b = &call->b, *c = &call->c, *d = &call->d;
    if (rows_in_product(a) != d->rows || cols_in_product(b) != d->cols ||
        cols_in_product(a) != rows_in_product(b))
        return error_set(err, ERR_INPUT, "the sizes of A, B and D do not fit together");
    if (d->rows == 0 || d->cols == 0 || cols_in_product(a) == 0 || call->batch == 0)
        return error_set(err, ERR_UNSUPPORTED, "an empty matrix leaves nothing to tune");
    if (call->beta != 0 && (c->type != d->type || c->row_major != d->row_major || c->transposed))
        return error_set(err, ERR_UNSUPPORTED, "a C whose type or order is not D's is not supported");
    if (d->row_major && epilogue_has(&call->epilogue, STEP_BIAS))
        return error_set(err, ERR_UNSUPPORTED, "a bias for each row of a row-major D is not supported");
    return true;
}

bool problem_from_blas(const BlasCall *call, Problem *problem, Error *err) {
    if (!check_call(call, err)) return false;
    bool mirrored = !call->d.row_major;
    const BlasMatrix *a = mirrored ? &call->b : &call->a, *b = mirrored ? &call->a : &call->b;
    *problem = (Problem){
        .m = mirrored ? call->d.cols : call->d.rows,
        .n = mirrored ? call->d.rows : call->d.cols,
        .k = cols_in_product(&call->a),
        .batch = call->batch,
        .a_col_major = (a->row_major == a->transposed) != mirrored,
        .b_col_major = (b->row_major == b->transposed) != mirrored,
        .dtype = a->type,
        .b_dtype = b->type,
        .out_dtype = call->d.type,
        .a = a->storage,
        .b = b->storage,
        .c = call->c.storage,
        .d = call->d.storage,
        .alpha = call->alpha,
        .beta = call->beta,
        .epilogue = call->epilogue,
        .math = a->type == DTYPE_FP32 ? call->math : MATH_STRICT,
        .fast_accum = call->fast_accum && dtype_bytes(a->type) == 1,
    };
    if (call->batch == 1)
        problem->a.batch_stride = problem->b.batch_stride = problem->c.batch_stride =
            problem->d.batch_stride = 0;
    return problem_check(problem, err);
}
