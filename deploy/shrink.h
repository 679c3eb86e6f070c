/* The kernels that a bundle holds for the sizes between a tuned M and half of it. */
#pragma once

#include "deploy/layer.h"
#include "engine/model/pick.h"

enum { SHRUNK_STEPS = 3, MIN_SHRUNK_M = 64 };

/* 5, 6 or 7 eighths. */
static inline int64_t shrunk_m(int64_t m, int step) {
    return m / MIN_SHRUNK_M * 8 * (5 + step);
}

/* The winner of `tuned`, fitted to fewer rows. `goal` gives only the GPU. */
static inline bool shrink_winner(const Goal *goal, const Problem *tuned, const Config *winner, int step,
                                 Pick *pick) {
    if (tuned->m < MIN_SHRUNK_M) return false;
    Problem shrunk = layer_at(tuned, shrunk_m(tuned->m, step));
    Goal own = {.problem = &shrunk, .gpu = goal->gpu, .options.workspace_limit = DEFAULT_WORKSPACE_BYTES};
    return model_resize(&own, winner, tuned->m, pick);
}
