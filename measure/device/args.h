/* The arguments of the measuring kernels. Both the host and NVRTC compile this, so it includes nothing: the
 * enumerators of problem.h and Pointer are declared before it on either side. */
#ifndef MEASURE_DEVICE_ARGS_H
#define MEASURE_DEVICE_ARGS_H

/* Strides are in elements, and 0 repeats. B is seen transposed, so that K is the columns of both operands. */
typedef struct {
    unsigned long long address;
    long long batch, rows, cols;
    long long batch_stride, row_stride, col_stride;
    int type;
} Matrix;

/* Whole 16-byte words. */
typedef struct {
    unsigned long long address;
    long long bytes;
} Span;

typedef enum {
    FILL_SIGNS,
    FILL_INTEGERS,   /* never 0, and the larger the rarer, so that few elements hold an extreme */
    FILL_POWERS,     /* 1, 1/2 and 1/4, of either sign */
    FILL_NORMAL,     /* mean 0, variance 1 */
    FILL_UNIFORM,    /* 1/2 to 1 */
    FILL_REPEATED,   /* normal, with the second half of each row equal to the first */
    FILL_CANCELLING, /* normal, with the second half of each row nearly the negative of the first */
    FILL_ONE_SIDED   /* for reductions: one sign for each result, and now and then an infinity or a NaN */
} Fill;

typedef struct {
    Matrix matrix;
    int fill, seed;
    int period;         /* FILL_CANCELLING: one run of 64 in so many is not zero */
    int axis, negative; /* FILL_ONE_SIDED: the reduction's axis, and the sign of its first result */
} FillArgs;

typedef struct {
    unsigned long long word; /* in host memory */
    unsigned ticket;
} GateArgs;

/* A problem and its operands. */
typedef struct {
    Matrix operands[PTR_WORKSPACE];
    float alpha, beta, initial;
    int step_count, steps[MAX_STEPS];
    int gated; /* the steps up to and including swiglu; 0 without one */
    int fold_count, folds[FOLD_COUNT], axis, has_initial;
} Formula;

/* A result may be off by relative * |expected| + absolute. */
typedef struct {
    float relative, absolute;
} Tolerance;

/* One element of D, computed in fp64. */
typedef struct {
    long long index; /* counted row by row */
    double expected, tolerance;
} Probe;

/* What a reduction's reference gathers for one result. All zeros is the neutral value. */
typedef struct {
    double sum, squares;
    unsigned max_key, min_key, has_nan;
} Totals;

enum { SIGN_ROWS = 8 }; /* rows of D for each thread of the exact product */

typedef struct {
    Formula formula;
    unsigned long long signs[2]; /* A's and B's sign bits, as [batch][word of K][row] */
    unsigned long long totals;
    unsigned long long probes;
    int probe_count;
    Tolerance tolerance;
    float sum_tolerance; /* of a sum before the epilogue, relative to the root of its terms' squares */
} ReferenceArgs;

enum { SHOWN_MISMATCHES = 3 };

typedef struct {
    long long index;
    float got, expected;
} Mismatch;

/* Zeroed before each check. */
typedef struct {
    unsigned long long different;      /* elements of D, its padding and its guard bands */
    unsigned long long wrong, skipped; /* elements of D itself; and those of them still poisoned */
    unsigned long long box_end[3], box_start_inverted[3]; /* round the wrong ones: batch, row, column */
    unsigned long long input_checksum;
    unsigned dirty_counters, dirty_guards, shown;
    Mismatch mismatches[SHOWN_MISMATCHES];
    double error_squares, expected_squares;
} Findings;

typedef struct {
    Matrix d;
    Span output;                 /* D with its padding and guard bands */
    unsigned long long expected; /* an image of `output` */
    Span inputs, counters, guards[2];
    unsigned long long probes;
    int probe_count;
    Tolerance tolerance;
    unsigned long long findings;
} CompareArgs;

/* The steps that cuBLASLt leaves undone, from `source` to D. */
typedef struct {
    Matrix source, operands[PTR_WORKSPACE];
} FinishArgs;

#endif
