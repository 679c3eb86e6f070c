/* The space: every combination of the knob table's values, or of the pinned ones. It is never stored. */
#pragma once

#include "engine/model/pick.h"

/* The most that a search takes on without a budget: combinations to look through, and configs to measure. */
enum { SPACE_MAX_COMBINATIONS = 5000000, SPACE_MAX_CONFIGS = 20000 };

/* Combinations in all families, the illegal ones included. */
double space_size(const Pins *pins);

/* Returning false ends the walk. `pick` is NULL, now and then, in a long run of illegal combinations. */
typedef bool SpaceVisitor(void *context, const Pick *pick);

/* Visits each legal config, in a scattered order, so that a walk cut short is still a fair sample. */
void space_walk(const Goal *goal, SpaceVisitor *visit, void *context);

/* The legal configs, or -1 if there are over SPACE_MAX_COMBINATIONS to look through. */
int64_t space_count_legal(const Goal *goal);

/* Combinations of the values that are pinned; the free knobs do not count. */
double pins_combinations(const Pins *pins);
/* The one of them with this index. */
void pins_combination(const Pins *pins, int index, Pins *one);
