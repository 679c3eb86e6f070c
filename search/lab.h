/* Where a search has its candidates built and measured: a GPU and a compiler, or a record of past trials. */
#pragma once

#include "engine/cuda/pool.h"
#include "engine/model/pick.h"
#include "measure/worker.h"

typedef struct Lab Lab;

struct Lab {
    Gpu gpu;
    Versions versions;

    /* Seconds, on the clock that budgets go by. */
    double (*now)(Lab *lab);

    /* Whether measuring this config would wait for no compile. */
    bool (*is_built)(Lab *lab, const Goal *goal, const Config *config);
    /* Starts compiling in the background, the lowest rank first. */
    void (*order)(Lab *lab, const Goal *goal, const Config *config, double rank);
    /* Waits for the config's kernels. ERR_ILLEGAL if the compiler turned one down. */
    bool (*build)(Lab *lab, const Goal *goal, const Config *config, Error *err);

    /* As in measure/worker.h. */
    bool (*open)(Lab *lab, const Problem *problem, Error *err);
    bool (*screen)(Lab *lab, Trial *trials, int count, double best_sum_us, Error *err);
    bool (*screen_baseline)(Lab *lab, Timing *timing, Error *err);
    bool (*race)(Lab *lab, Race *race, Error *err);
    bool (*count_conflicts)(Lab *lab, Trial *trials, int count, Error *err);
};

enum { MAX_LABS = 64 };

/* This machine's labs, which share one pool of compilers. */
typedef struct {
    int count;
    Lab *labs[MAX_LABS];
    int unlike_gpus; /* visible, but left idle because they are not the first one's model */
    CompilePool *pool;
} Labs;

/* One for each visible GPU, up to `most`. After a failure, too, call labs_close. */
bool labs_open_gpus(Labs *labs, WorkerOptions options, int most, Error *err);
/* One for each core; these build for `gpu` and cannot measure. */
bool labs_open_compilers(Labs *labs, const Gpu *gpu, Error *err);
void labs_close(Labs *labs);

/* Seconds that the workers, together, have spent in a phase. */
double labs_seconds(const Labs *labs, Phase phase);
