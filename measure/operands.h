/* One problem's data on the GPU, and what each set of it should give. Every byte that is not an element, the
 * padding between rows and a guard band round each buffer, is poison. */
#pragma once

#include "measure/rig.h"

/* The scoreboard's graph: up to this many calls, for about this long. */
enum { MAX_GRAPH_CALLS = 40, GRAPH_US = 2000 };

typedef enum {
    SET_EXACT,  /* small integers, so that there is one right answer */
    SET_HARD,   /* halves of K that nearly cancel; for a reduction, negatives, infinities and NaN */
    SET_NORMAL, /* random normal. Its copies, for timing, are the sets that follow */
} DataSet;

typedef struct {
    Rig *rig;
    Problem problem;
    double floor_us;
    Formula formula;                /* its addresses are offsets into a set */
    int64_t input_bytes, set_bytes; /* a set holds the inputs, then D */
    CUdeviceptr sets;
    int copies, next_copy; /* of SET_NORMAL, itself included */
    CUdeviceptr expected;  /* SET_EXACT's output, with padding and guard bands */
    CUdeviceptr probes;    /* SET_HARD's, then SET_NORMAL's */
    int probe_count;
    Span scratch; /* the reference's */
    uint64_t exact_checksum;
} Operands;

/* Takes over the rig's pool, so only the latest is valid. ERR_UNSUPPORTED if the GPU is too small. */
bool operands_create(Operands *operands, Rig *rig, const Problem *problem, Error *err);
/* Makes the contents anew, after a candidate wrote to its inputs. */
bool operands_fill(Operands *operands, Error *err);
/* Enqueues working out what a set should give, from its inputs as they are by then. */
bool operands_compute_reference(Operands *operands, DataSet set, Error *err);

Formula operands_formula(const Operands *operands, int set);
Call operands_call(const Operands *operands, int set);
/* A call for timing, on the copy that has rested longest. */
Call operands_next_call(Operands *operands);
/* For the judging kernels; they check no workspace until `counters` and `guards` are set. */
CompareArgs operands_comparison(const Operands *operands, DataSet set);

/* Clears the findings, runs a judging kernel, and waits for them. */
bool operands_judge(const Operands *operands, Helper helper, const CompareArgs *args, Findings *findings,
                    Error *err);

static inline int64_t matrix_size(const Matrix *matrix) {
    return matrix->batch * matrix->rows * matrix->cols;
}
