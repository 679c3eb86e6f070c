#include "engine/plan/operand.h"

#include "base/numbers.h"

Matrix problem_operand(const Problem *p, TensorMapSlot operand) {
    Matrix x = operand == MAP_A ? (Matrix){{PTR_A, 0}, p->dtype, !p->a_col_major, p->m, p->k, 1, p->a}
                                : (Matrix){{PTR_B, 0}, p->b_dtype, p->b_col_major, p->n, p->k, 1, p->b};
    if (x.storage.batch_stride) x.layers = p->batch;
    /* Lines of one element, back to back, are one line the other way. */
    if (!x.k_major && x.side == 1 && x.storage.ld == 1) x.k_major = true, x.storage.ld = x.k;
    return x;
}

int matrix_line_alignment(const Matrix *x) {
    int64_t steps = (matrix_lines(x) > 1 ? x->storage.ld : 0) | x->storage.batch_stride;
    return power_of_two_dividing(steps * dtype_bytes(x->dtype), x->storage.align);
}

Matrix matrix_part(const Matrix *x, int64_t layer, int64_t layers, int64_t first, int64_t side) {
    Matrix part = *x;
    part.address.offset +=
        (layer * x->storage.batch_stride + first * (x->k_major ? x->storage.ld : 1)) * dtype_bytes(x->dtype);
    part.side = MIN(side, x->side - first);
    if (x->layers > 1) part.layers = MIN(layers, x->layers - layer);
    return part;
}

Matrix matrix_repacked(const Matrix *x, int64_t workspace_offset) {
    /* Lines that start on cache lines load fastest, but would bloat a copy whose lines are short. */
    int64_t element = dtype_bytes(x->dtype), line_bytes = matrix_line_length(x) * element;
    int64_t unit = line_bytes > 96 ? 128 : line_bytes > 16 ? 32 : 16;
    int64_t ld = ROUND_UP(line_bytes, unit) / element;
    Matrix copy = *x;
    copy.address = (Address){PTR_WORKSPACE, workspace_offset};
    copy.storage = (Storage){.ld = ld, .batch_stride = x->layers > 1 ? ld * matrix_lines(x) : 0, .align = 16};
    return copy;
}

int64_t matrix_repacked_bytes(const Matrix *x) {
    int64_t bytes = matrix_repacked(x, 0).storage.ld * matrix_lines(x) * x->layers * dtype_bytes(x->dtype);
    return ROUND_UP(bytes, WORKSPACE_ALIGN);
}
