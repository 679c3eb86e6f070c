#include "engine/plan/operand.h"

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

Matrix matrix_repacked(const Matrix *x, const KernelSpec *reader, int64_t workspace_offset) {
    Matrix copy = *x;
    bool is_a = x->address.base == PTR_A;
    copy.address = (Address){PTR_WORKSPACE, workspace_offset};
    copy.dtype = is_a ? reader->dtype : reader->b_dtype;
    copy.k_major = is_a ? !reader->a_col_major : reader->b_col_major;
    copy.layers *= spec_pieces(reader);
    /* Lines that start on cache lines load fastest, but would bloat a copy whose lines are short. */
    int64_t element = dtype_bytes(copy.dtype), line_bytes = matrix_line_length(&copy) * element;
    int64_t unit = line_bytes > 96 ? 128 : line_bytes > 16 ? 32 : 16;
    int64_t ld = ROUND_UP(line_bytes, unit) / element;
    copy.storage =
        (Storage){.ld = ld, .batch_stride = copy.layers > 1 ? ld * matrix_lines(&copy) : 0, .align = 16};
    return copy;
}

int64_t matrix_repacked_bytes(const Matrix *x, const KernelSpec *reader) {
    Matrix copy = matrix_repacked(x, reader, 0);
    /* The matrices of a batch may overlap, so their copies can be far larger than the operand's span. */
    double layer_bytes = (double)(copy.storage.ld * matrix_lines(&copy) * dtype_bytes(copy.dtype));
    return workspace_extent(layer_bytes * (double)copy.layers);
}

static int storage_alignment(const Problem *p, const Storage *s) {
    int64_t steps = (p->m > 1 ? s->ld : 0) | s->batch_stride | problem_out_cols(p);
    return power_of_two_dividing(steps * dtype_bytes(p->out_dtype), s->align);
}

int output_alignment(const Problem *p) {
    int align = storage_alignment(p, &p->d);
    if (p->beta != 0 || epilogue_has(&p->epilogue, STEP_RESIDUAL))
        align = MIN(align, storage_alignment(p, &p->c));
    if (epilogue_has(&p->epilogue, STEP_BIAS) || epilogue_has(&p->epilogue, STEP_COL_SCALE))
        align = MIN(align, p->c.align);
    return MAX(align, dtype_bytes(p->out_dtype));
}
