/* Moving runs of elements between registers and the matrices that have D's shape, and the epilogue's
 * arithmetic on the way. */
#pragma once

#include "engine/ir/words.h"

enum { MAX_RUN = 8 };

/* Neighbours in a row of D, held by one thread. */
typedef struct {
    Expr *row, *col; /* in the matrix */
    Expr *held;      /* false where the thread has no such run */
    int count;
    Expr *values[FOLD_COUNT][MAX_RUN]; /* by plane */
} Run;

/* The run of the fragment's values that starts at `v`, of at most `limit`. */
Run run_of_fragment(const Fragment *fragment, const Work *work, int v, int limit);
/* Does it lie in D? Interleaved tiles can start before the first. */
Expr *is_column(Expr *col);
/* Reads the elements at the run's place in `matrix`, as F32. What lies outside D is garbage. */
void load_run(Buffer *matrix, Opcode opcode, Expr *batch, const Run *run, Expr *shift, Expr **values);
/* Writes one plane to D, but for what lies outside it. */
void store_run(Expr *batch, const Run *run, int plane);

/* Leaves the epilogue's results in the runs' values. All their loads are issued before any is used. */
void epilogue_apply(Ir *ir, Expr *batch, Run *runs, int count);

/* The epilogue through shared memory, for smem_epilogue other than off. */
void epilogue_staged(Ir *ir, const Stmt *epilogue);
