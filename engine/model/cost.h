/* The cost model: a config's time from its outline, with no IR and no GPU. */
#pragma once

#include "engine/plan/outline.h"

/* The terms up to TERM_LATENCY run side by side in the main loop; the rest add to it. */
typedef enum {
    TERM_MATH,
    TERM_SMEM,
    TERM_L2,  /* into the busiest SM */
    TERM_GPC, /* into the 16 or so SMs that share a port to L2 */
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
    double us;                  /* the mean of the next two */
    double graph_us, alone_us;  /* back to back with other calls; on an idle GPU */
    double term_us[TERM_COUNT]; /* what each would take by itself, on an idle GPU */
    Term bound;                 /* the largest */
    double waves;               /* units of work over the blocks that run at once */
} Prediction;

/* From the analytic terms alone. */
Prediction model_analyse(const Problem *problem, const Outline *outline, const Gpu *gpu);
/* The same, with the times corrected where a correction has been learnt. */
Prediction model_predict(const Problem *problem, const Outline *outline, const Gpu *gpu);
