/* Lays out a problem's buffers, each exactly as long and only as aligned as the problem says. */
#include "tests/executor/matrices.h"

#include "tests/executor/elements.h"

#include <string.h>

static const char *const region_names[PTR_COUNT] = {
    "A", "B", "C", "D", "bias", "residual", "row_scale", "col_scale", "a_scale", "b_scale", "the workspace"};

double matrix_at(const Matrix *matrix, int64_t layer, int64_t row, int64_t col) {
    const uint8_t *data = matrix->region->data + matrix_offset(matrix, layer, row, col);
    uint32_t bits = 0;
    for (int i = 0; i < dtype_bytes(matrix->dtype); i++)
        bits |= (uint32_t)data[i] << 8 * i;
    return element_value(matrix->dtype, bits);
}

static void matrix_set(const Matrix *matrix, int64_t offset, uint32_t bits, uint32_t history) {
    for (int i = 0; i < dtype_bytes(matrix->dtype); i++) {
        matrix->region->data[offset + i] = (uint8_t)(bits >> 8 * i);
        matrix->region->history[offset + i] = history;
    }
}

/* Any sign and mantissa, from 1/8 to below 1. */
static uint32_t random_element(Random *random, DType type) {
    static const int mantissa_bits[DTYPE_COUNT] = {
        [DTYPE_BF16] = 7, [DTYPE_FP16] = 10, [DTYPE_FP32] = 23, [DTYPE_E4M3] = 3, [DTYPE_E5M2] = 2};
    int mantissa = mantissa_bits[type], sign = 8 * dtype_bytes(type) - 1;
    uint32_t bias = (1u << (sign - mantissa - 1)) - 1, drawn = (uint32_t)random_below(random, 6 << mantissa);
    return (drawn & 1) << sign | (((bias - 3) << mantissa) + drawn / 2);
}

static Region *create_region(Machine *machine, Pointer pointer, int64_t size, int align) {
    Region *region = &machine->globals[pointer];
    *region = (Region){.name = region_names[pointer],
                       .address = global_address(pointer, align % WORKSPACE_ALIGN),
                       .size = size,
                       .data = ARENA_NEW(machine->arena, uint8_t, size),
                       .history = ARENA_NEW(machine->arena, uint32_t, size),
                       .writable = pointer == PTR_D || pointer == PTR_WORKSPACE};
    return region;
}

static Matrix create_matrix(Machine *machine, Pointer pointer, Matrix shape, int align, bool filled) {
    bool empty = !shape.rows || !shape.cols;
    int64_t last = matrix_offset(&shape, shape.layers - 1, shape.rows - 1, shape.cols - 1);
    shape.region = create_region(machine, pointer, empty ? 0 : last + dtype_bytes(shape.dtype), align);
    for (int64_t i = 0; i < shape.region->size; i++)
        shape.region->history[i] = PADDING;
    for (int64_t layer = 0; layer < shape.layers; layer++)
        for (int64_t row = 0; row < shape.rows; row++)
            for (int64_t col = 0; col < shape.cols; col++)
                matrix_set(&shape, matrix_offset(&shape, layer, row, col),
                           random_element(&machine->random, shape.dtype), filled ? BY_HOST : UNWRITTEN);
    return shape;
}

static Matrix stored(const Problem *p, const Storage *storage, DType type, int64_t rows, int64_t cols,
                     bool col_major) {
    return (Matrix){NULL,
                    type,
                    p->batch,
                    rows,
                    cols,
                    storage->batch_stride,
                    col_major ? 1 : storage->ld,
                    col_major ? storage->ld : 1};
}

static Matrix create_vector(Machine *machine, Pointer pointer, DType type, int64_t length, int align) {
    return create_matrix(machine, pointer, (Matrix){NULL, type, 1, 1, length, 0, 0, 1}, align, true);
}

static void set_value(const Matrix *matrix, int64_t row, int64_t col, float value) {
    uint32_t bits = matrix->dtype == DTYPE_FP32 ? bits_of(value) : half_bits(matrix->dtype, value);
    matrix_set(matrix, matrix_offset(matrix, 0, row, col), bits, BY_HOST);
}

/* Split operands must keep their infinities, and interleaved rows must not see their neighbours'. Each
 * special value of A meets each of B, at both ends of K. */
static void plant_specials(const Case *test, const Matrix *a, const Matrix *b) {
    const float specials[] = {NAN, INFINITY, -INFINITY, 0};
    const Problem *p = &test->problem;
    bool is_at_risk = p->math == MATH_SPLIT || test->config.interleave;
    if (!is_at_risk || p->epilogue.count > 0 || dtype_bytes(p->dtype) == 1 || p->k == 0) return;
    for (int i = 0; i < 2 * COUNT_OF(specials); i++) {
        int64_t line = 3 * i + 1, k = i % 2 ? p->k - 1 : 0;
        if (line < p->m) set_value(a, line, k, specials[i / 2]);
        if (line < p->n) set_value(b, k, line, specials[i / 2]);
    }
}

static void create_matmul_inputs(Machine *machine, const Case *test, Matrix *m) {
    const Problem *p = &test->problem;
    const Epilogue *steps = &p->epilogue;
    Matrix c = stored(p, &p->c, p->out_dtype, p->m, problem_out_cols(p), false);
    m[PTR_A] = create_matrix(machine, PTR_A, stored(p, &p->a, p->dtype, p->m, p->k, p->a_col_major),
                             p->a.align, true);
    m[PTR_B] = create_matrix(machine, PTR_B, stored(p, &p->b, p->b_dtype, p->k, p->n, p->b_col_major),
                             p->b.align, true);
    m[PTR_B].region->constant = p->constant_b;
    plant_specials(test, &m[PTR_A], &m[PTR_B]);
    if (p->beta != 0)
        m[PTR_C] = test->in_place ? m[PTR_D] : create_matrix(machine, PTR_C, c, p->c.align, true);
    if (epilogue_has(steps, STEP_RESIDUAL))
        m[PTR_RESIDUAL] = create_matrix(machine, PTR_RESIDUAL, c, p->c.align, true);

    int64_t width = p->n;
    for (int i = 0; i < steps->count; i++) {
        Step step = steps->steps[i];
        if (step == STEP_SWIGLU) width /= 2;
        if (step == STEP_BIAS)
            m[PTR_BIAS] = create_vector(machine, PTR_BIAS, p->out_dtype, width, p->c.align);
        if (step == STEP_ROW_SCALE)
            m[PTR_ROW_SCALE] = create_vector(machine, PTR_ROW_SCALE, DTYPE_FP32, p->m, 4);
        if (step == STEP_COL_SCALE)
            m[PTR_COL_SCALE] = create_vector(machine, PTR_COL_SCALE, DTYPE_FP32, width, MAX(p->c.align, 4));
        if (step != STEP_TENSOR_SCALE) continue;
        m[PTR_A_SCALE] = create_vector(machine, PTR_A_SCALE, DTYPE_FP32, 1, 4);
        m[PTR_B_SCALE] = create_vector(machine, PTR_B_SCALE, DTYPE_FP32, 1, 4);
    }
}

/* Values of one sign show a wrong neutral value. Some results meet a NaN or an infinity; a single one
 * does so only now and then, since that hides everything else. */
static void create_reduction_input(Machine *machine, const Problem *p, Matrix *a) {
    *a = create_matrix(machine, PTR_A, stored(p, &p->a, p->dtype, p->m, p->n, false), p->a.align, true);
    int sign = random_below(&machine->random, 3), top = dtype_bytes(p->dtype) - 1;
    for (int64_t i = top; sign < 2 && i < a->region->size; i += top + 1)
        a->region->data[i] = (uint8_t)((a->region->data[i] & 0x7f) | sign << 7);
    const float specials[] = {NAN, INFINITY, -INFINITY};
    for (int i = 0; a->region->size && i < COUNT_OF(specials); i++) {
        int64_t row = random_below(&machine->random, (int)p->m),
                col = random_below(&machine->random, (int)p->n);
        if (p->axis != AXIS_ALL || random_below(&machine->random, 6) == 0)
            set_value(a, row, col, specials[i]);
    }
}

Call matrices_create(Machine *machine, const Case *test, int64_t workspace_bytes,
                     Matrix matrices[PTR_COUNT]) {
    const Problem *p = &test->problem;
    memset(matrices, 0, PTR_COUNT * sizeof *matrices);
    Matrix d = stored(p, &p->d, p->out_dtype, problem_out_rows(p), problem_out_cols(p), false);
    matrices[PTR_D] = create_matrix(machine, PTR_D, d, p->d.align, test->in_place);
    if (p->kind == PROBLEM_MATMUL)
        create_matmul_inputs(machine, test, matrices);
    else
        create_reduction_input(machine, p, &matrices[PTR_A]);
    Region *workspace = create_region(machine, PTR_WORKSPACE, workspace_bytes, WORKSPACE_ALIGN);
    for (int64_t i = WORKSPACE_COUNTER_BYTES; i < workspace_bytes; i++)
        workspace->history[i] = UNWRITTEN;

    Call call = {.alpha = p->alpha, .beta = p->beta, .initial = p->initial};
    for (int i = 0; i < PTR_COUNT; i++)
        call.pointers[i] = (matrices[i].region ? matrices[i].region : &machine->globals[i])->address;
    return call;
}
