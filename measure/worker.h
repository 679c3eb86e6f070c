/* A process that owns one GPU and measures candidates on it. A candidate that faults or hangs takes only the
 * worker down: it is recorded, a new worker takes over, and the call goes on. So these functions fail only
 * where the problem or the GPU cannot be served at all. The caller never touches CUDA.
 *
 * The worker takes cubins from the disk cache: compile a config's kernels (engine/cuda/pool.h) before handing
 * it over, or the worker compiles them itself, one at a time. Use each Worker from one thread at a time. */
#pragma once

#include "engine/plan/plan.h"
#include "results/trials.h"

/* A worker is this same program run again, so a program that starts one begins its main with
 *     if (worker_invoked(argc, argv)) return worker_main(); */
bool worker_invoked(int argc, char **argv);
int worker_main(void);

typedef struct Worker Worker;

typedef struct {
    int device; /* among the visible GPUs */
    PlanOptions plan;
    bool baseline, counters; /* will be asked for, so their slow start-up begins at once */
} WorkerOptions;

typedef struct {
    Gpu gpu;
    int device_count; /* visible GPUs */
    Versions versions;
} WorkerInfo;

/* Returns before the worker is ready, so that several start at once. The worker dies with this process and
 * ignores Ctrl-C. */
Worker *worker_start(const WorkerOptions *options, Error *err);
void worker_stop(Worker *worker);

/* Waits only until the GPU is known, which is before its context exists. ERR_MISSING where there is none. */
const WorkerInfo *worker_info(Worker *worker, Error *err);

/* Makes the inputs and the reference of the problem that the calls below are about. One too large for the GPU
 * is ERR_UNSUPPORTED, and the worker can go on to another. */
bool worker_open(Worker *worker, const Problem *problem, Error *err);

/* Each call below reads the trials' `config`, and sets `outcome`, `reason` and the figures that it names. */

/* Checks every element of a poisoned output, then sets `timing` and `samples` from a few calls. Its `graph`
 * is an estimate from a short back-to-back run. Trials whose timing_sum_us is well over `best_sum_us` (0 if
 * there is none yet) or over the batch's best get fewest samples. Batches of 8 or more amortise best. */
bool worker_screen(Worker *worker, Trial *trials, int count, double best_sum_us, Error *err);

/* Picks the fastest of cuBLASLt's candidates, which later races then include. `timing` is comparable with
 * worker_screen's, and absent where cuBLASLt has no kernel. Needs no cubin: call it while compiles run. */
bool worker_screen_baseline(Worker *worker, Timing *timing, Error *err);

enum { MAX_FINALISTS = 8 };

typedef struct {
    int count;
    Trial trials[MAX_FINALISTS];
    bool equal_samples; /* for studies: no finalist is dropped early, and all get the full count */

    Accuracy accuracy[MAX_FINALISTS];
    Baseline baseline;
    bool throttled;
} Race;

/* Checks the finalists thoroughly, then times them and the baseline interleaved, in a graph and alone. Sets
 * `timing` and `samples`, and the race's last three fields. Needs no earlier screening. */
bool worker_race(Worker *worker, Race *race, Error *err);

/* Sets `counters`. Where the system does not permit them this is ERR_MISSING, whose text has the remedy; the
 * worker is unharmed, and later calls fail the same way at once. About 10 ms a trial, and 150 more
 * for the first since anything was timed. */
bool worker_count_conflicts(Worker *worker, Trial *trials, int count, Error *err);

/* For tests: the thorough checks alone, which need neither CUPTI nor cuBLASLt. */
bool worker_check(Worker *worker, Trial *trials, int count, Error *err);

typedef enum {
    PHASE_START,    /* waiting for a worker to be ready, restarts included */
    PHASE_OPEN,     /* inputs and references */
    PHASE_LOAD,     /* cubins and plans */
    PHASE_CHECK,    /* the exact check while screening */
    PHASE_SCREEN,   /* timing while screening */
    PHASE_BASELINE, /* screening cuBLASLt */
    PHASE_VERIFY,   /* the thorough checks */
    PHASE_RACE,
    PHASE_COUNTERS,
    PHASE_COUNT
} Phase;

extern const char *const phase_names[PHASE_COUNT];

/* Seconds spent in a phase since worker_start. */
double worker_seconds(const Worker *worker, Phase phase);
