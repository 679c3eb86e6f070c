/* A config made ready to run. Candidates share their kernels, which stay loaded from problem to problem. */
#pragma once

#include "engine/cuda/launch.h"
#include "engine/cuda/pool.h"
#include "measure/rig.h"

enum { MAX_SHELVED_KERNELS = 2048 };

/* Starts zeroed. */
typedef struct {
    int count;
    KernelSpec specs[MAX_SHELVED_KERNELS];
    LoadedKernel kernels[MAX_SHELVED_KERNELS];
} Shelf;

/* Unloads everything unless `candidates` more are sure to fit. None may be loaded at the time. */
void shelf_make_room(Shelf *shelf, int candidates);

/* Its runner points into it, so it cannot move. */
typedef struct {
    Plan plan;
    LoadedPlan *loaded;
    Runner runner;
} Candidate;

bool candidate_load(Candidate *candidate, Shelf *shelf, const Problem *problem, const Config *config,
                    const Gpu *gpu, const PlanOptions *options, Error *err);
/* Does nothing to one that is zeroed, or that failed to load. */
void candidate_unload(Candidate *candidate);

/* Starts compiling a config's kernels into the cache or, with `wait`, sees that through. Failures are left
 * for whoever loads it to meet again. Needs no GPU. */
void candidate_compile(CompilePool *pool, const Problem *problem, const Config *config, const Gpu *gpu,
                       const PlanOptions *options, bool wait);
