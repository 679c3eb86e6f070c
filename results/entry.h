/* What a sweep records about one problem on one GPU. These are plain values that can be copied and sent
 * between processes. A zeroed one has every figure absent. */
#pragma once

#include "engine/config.h"
#include "engine/gpu.h"
#include "problems/workload.h"

typedef struct {
    double us;     /* the median; 0 when it was not measured, since nothing takes no time */
    double spread; /* of the samples, as a fraction of the median: 0.01 is 1% */
} Time;

typedef struct {
    Time graph; /* a call among back-to-back calls in a CUDA graph */
    Time alone; /* one isolated call, with a cold L2 */
} Timing;

/* Shared-memory bank conflicts of one call. */
typedef struct {
    bool present;
    int64_t load_conflicts, store_conflicts;
} Counters;

/* Relative error against fp64, on random normal data. */
typedef struct {
    bool present;
    double error;
} Accuracy;

typedef struct {
    bool present;
    Config config;
    Timing timing;
    Counters counters;
    Accuracy accuracy;
    bool throttled; /* the GPU lowered its clocks while this was timed */
} Winner;

/* cuBLASLt's fastest candidate. Its times are absent where it has no kernel. */
typedef struct {
    Timing timing;
    Accuracy accuracy;
} Baseline;

/* Empty where unknown. */
typedef struct {
    char generator[24], mmtune[24], nvrtc[24], driver[24], cublaslt[24];
} Versions;

typedef enum { SOURCE_PREDICTED, SOURCE_MEASURED } Source;

typedef struct {
    Problem problem;
    char name[MAX_LABEL_BYTES + 1], group[MAX_LABEL_BYTES + 1]; /* the user's labels, or empty */
    int64_t calls; /* how often the workload makes this call; 0 where unknown */
    Gpu gpu;       /* a file keeps the model, arch, sm_count and the three rates; the rest load as 0 */
    Versions versions;
    Source source;       /* a predicted entry carries no measured figure */
    double predicted_us; /* by the cost model; 0 where absent */
    Winner best;         /* the fastest that gives the same bits on every run */
    Winner atomic;       /* a faster one that does not. At least one of the two is present */
    Baseline baseline;
    char options[256]; /* the search's options: a sweep skips the problem only if its own are the same */
    double search_seconds;
    int64_t trial_count;
} Entry;

static inline bool time_present(Time time) {
    return time.us > 0;
}

/* What races and merges minimise. */
static inline double timing_sum_us(const Timing *timing) {
    return timing->graph.us + timing->alone.us;
}

typedef struct {
    double a, b;
} TimePair;

/* The same sums, over only the methods that timed both; zeros if there is none. */
TimePair timing_common_us(const Timing *a, const Timing *b);

/* baseline / ours, or 0 where either is absent. */
static inline double time_speedup(Time ours, Time baseline) {
    return time_present(ours) ? baseline.us / ours.us : 0;
}

/* `best`, or `atomic` where the entry has only that. */
static inline const Winner *entry_winner(const Entry *entry) {
    return entry->best.present ? &entry->best : &entry->atomic;
}

/* Orders GPUs by model, architecture and SM count; 0 means that one's entries are exact for the other. */
int gpu_compare(const Gpu *a, const Gpu *b);
/* A tuned file's order: by problem, then by GPU. */
int entry_compare(const Entry *a, const Entry *b);

/* Which of two entries for one problem and GPU to keep, when no race decided: a measurement before a
 * prediction, this generator's before another's, then the faster, then the later. The loser still gives a
 * winner or a label that the other lacks. */
Entry entry_settle(const Entry *earlier, const Entry *later);
