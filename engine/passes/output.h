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
/* Reads the elements at the run's place in `matrix`, as F32. What lies outside D is zero. */
void load_run(Buffer *matrix, Opcode opcode, Expr *batch, const Run *run, Expr *shift, Expr **values);
/* Writes one plane to D, but for what lies outside it. */
void store_run(Expr *batch, const Run *run, int plane);

/* Brings what the epilogue will read for this work into L2. */
void epilogue_prefetch(Ir *ir, const Fragment *fragment, const Work *work);

/* What one run reads from each of the call's buffers, by plane. */
typedef struct {
    struct {
        Expr *values[2][MAX_RUN];
    } of[PTR_COUNT];
} Inputs;

/* Issues the loads that each run needs: of vectors, and unless the caller sees to them, of `matrices`. */
Inputs *epilogue_load(Ir *ir, Expr *batch, const Run *runs, int count, bool matrices);
/* Leaves the results in the runs' values. */
void epilogue_compute(Ir *ir, Run *runs, int count, const Inputs *inputs);

/* The epilogue through shared memory, for smem_epilogue other than off. */
void epilogue_staged(Ir *ir, const Stmt *epilogue);
