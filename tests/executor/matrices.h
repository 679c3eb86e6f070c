/* A problem's buffers: what goes in, and whether what comes out is right. */
#pragma once

#include "tests/executor/machine.h"

/* A stack of matrices in one of the call's buffers. */
typedef struct {
    Region *region; /* NULL if the problem has none */
    DType dtype;
    int64_t layers, rows, cols;
    int64_t layer_stride, row_stride, col_stride; /* elements */
} Matrix;

static inline int64_t matrix_offset(const Matrix *matrix, int64_t layer, int64_t row, int64_t col) {
    int64_t index = layer * matrix->layer_stride + row * matrix->row_stride + col * matrix->col_stride;
    return index * dtype_bytes(matrix->dtype);
}

double matrix_at(const Matrix *matrix, int64_t layer, int64_t row, int64_t col);

/* Fills the machine's global memory. Inputs are below 1 in size, and the bytes between rows are off limits.
 */
Call matrices_create(Machine *machine, const Case *test, int64_t workspace_bytes, Matrix matrices[PTR_COUNT]);

typedef struct {
    double value, tolerance;
} Expected;

/* D in fp64, packed. It reads C, so it comes before the run. */
Expected *reference_compute(Arena *arena, const Problem *problem, const Matrix matrices[PTR_COUNT]);
