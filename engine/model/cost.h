/* The analytic cost model: a config's time from its outline, with no IR and no GPU. */
#pragma once

#include "engine/plan/outline.h"

/* The terms up to TERM_LATENCY run side by side in the main loop; the rest add to it. */
typedef enum {
    TERM_MATH,
    TERM_SMEM,
    TERM_L2,
    TERM_DRAM,
    TERM_LATENCY, /* too few bytes in flight to cover a load's round trip */
    TERM_EPILOGUE,
    TERM_REDUCTION,
    TERM_REPACK,
    TERM_LAUNCH,
    TERM_COUNT
} Term;

extern const char *const term_names[TERM_COUNT];

typedef struct {
    double us;
    double term_us[TERM_COUNT]; /* what each would take alone */
    Term bound;                 /* the largest */
    double waves;               /* units of work over the blocks that run at once */
} Prediction;

Prediction model_predict(const Problem *problem, const Outline *outline, const Gpu *gpu);
