/* The strategies: what a search tries, and in what order. */
#pragma once

#include "search/search.h"
#include "search/space.h"

typedef enum { STRATEGY_GUIDED, STRATEGY_EXHAUSTIVE, STRATEGY_REFERENCE, STRATEGY_COUNT } Strategy;

extern const char *const strategy_names[STRATEGY_COUNT];

enum { MODEL_SEEDS = 14, NEIGHBOUR_SEEDS = 3 };

/* Where a search starts: the model's picks, and similar problems' winners. */
typedef struct {
    int count;
    Pick picks[MODEL_SEEDS + NEIGHBOUR_SEEDS];
} Seeds;

/* ERR_USAGE, saying how to narrow it, if this would not end in reasonable time. */
bool strategy_is_feasible(Strategy strategy, const Goal *goal, bool has_budget, Error *err);

/* Visits what `reference` tries whatever it measures, beyond the seeds: 400 kernels, each under up to 5
 * settings of its run-time knobs. */
void strategy_walk_sample(const Goal *goal, SpaceVisitor *visit, void *context);

bool strategy_run(Strategy strategy, Search *search, const Seeds *seeds, Error *err);
