/* The strategies: what a search tries, and in what order. */
#pragma once

#include "search/search.h"

typedef enum { STRATEGY_GUIDED, STRATEGY_EXHAUSTIVE, STRATEGY_REFERENCE, STRATEGY_COUNT } Strategy;

extern const char *const strategy_names[STRATEGY_COUNT];

enum { MODEL_SEEDS = 11, NEIGHBOUR_SEEDS = 3 };

/* Where a search starts: the model's picks, and similar problems' winners. */
typedef struct {
    int count;
    Pick picks[MODEL_SEEDS + NEIGHBOUR_SEEDS];
} Seeds;

/* ERR_USAGE, saying how to narrow it, if this would not end in reasonable time. */
bool strategy_is_feasible(Strategy strategy, const Goal *goal, bool has_budget, Error *err);

bool strategy_run(Strategy strategy, Search *search, const Seeds *seeds, Error *err);
