/* For the files that lower the epilogue through shared memory. */
#pragma once

#include "engine/passes/output.h"

enum { MAX_WINDOWS = 8 };

typedef struct {
    Ir *ir;
    const Fragment *fragment;
    const Work *work;
    Expr *stage;
    Expr *first_line; /* of this warp's part of each buffer */
    int planes;       /* that are staged */
    Buffer *buffers[MAX_WINDOWS][2];
} Stager;

typedef struct {
    int row, col, rows, cols; /* in the fragment's own coordinates */
    Expr *d_row, *d_col;
    Buffer *const *buffers; /* by plane */
    Run *runs;              /* with smem_epilogue=output: its values, and what they need */
    int run_count;
    Inputs *inputs;
    Buffer *chunks[PTR_COUNT]; /* of the matrices among those, where they come in whole rows */
} Window;

static inline Operand staged_at(const Stager *s, Buffer *buffer, Expr *row, Expr *col) {
    return operand_at(buffer, buffer_offset(buffer, s->stage, plus(s->first_line, row), col));
}

/* From a window of accumulators, through the epilogue, to D. */
void window_finish(const Stager *s, const Window *w);
/* From a window of results to D. */
void window_copy_out(const Stager *s, const Window *w);

/* A matrix of D's shape comes in by whole rows: first to registers, then to the window. */
Buffer *window_load_rows(const Stager *s, const Window *w, Buffer *matrix);
void window_write_rows(const Stager *s, const Window *w, Buffer *chunks);
