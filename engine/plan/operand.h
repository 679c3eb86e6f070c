/* A and B as plans see them: both are (side, K) matrices, stored as lines of contiguous elements. */
#pragma once

#include "base/numbers.h"
#include "engine/plan/plan.h"

typedef struct {
    Address address;
    DType dtype;
    bool k_major; /* a line runs along K */
    int64_t side, k;
    int64_t layers; /* 1 if it is broadcast over the batch */
    Storage storage;
} Matrix;

Matrix problem_operand(const Problem *problem, TensorMapSlot operand);

static inline int64_t matrix_lines(const Matrix *x) {
    return x->k_major ? x->side : x->k;
}

static inline int64_t matrix_line_length(const Matrix *x) {
    return x->k_major ? x->k : x->side;
}

/* Bytes, up to 16, that divide the address of every line. */
int matrix_line_alignment(const Matrix *x);
/* The part that starts at this layer and this place along the side, cut to what there is. */
Matrix matrix_part(const Matrix *x, int64_t layer, int64_t layers, int64_t first, int64_t side);
/* Its aligned copy in the form that `reader` takes, this far into the workspace. */
Matrix matrix_repacked(const Matrix *x, const KernelSpec *reader, int64_t workspace_offset);
int64_t matrix_repacked_bytes(const Matrix *x, const KernelSpec *reader);

/* Where the second of a repacked B's planes starts, when each is `side` wide; and the width of them all. */
static inline int64_t repacked_plane_offset(int64_t side) {
    return ROUND_UP(side, 64);
}

static inline int64_t repacked_side(int64_t side, int planes) {
    return (planes - 1) * repacked_plane_offset(side) + side;
}

/* Bytes, up to 16, that divide the start and length of every row of D and of what the epilogue reads beside
 * it. */
int output_alignment(const Problem *problem);

/* Rounded up as the workspace is laid out, and cut off far beyond any limit so that sums cannot overflow. */
static inline int64_t workspace_extent(double bytes) {
    return ROUND_UP((int64_t)MIN(bytes, 0x1p60), WORKSPACE_ALIGN);
}

/* Of the splits' sums that reduction=separate leaves in the workspace. */
static inline Storage partial_storage(int64_t rows, int64_t cols) {
    return (Storage){.ld = ROUND_UP(cols, 4), .batch_stride = rows * ROUND_UP(cols, 4), .align = 16};
}
