/* One problem, from nothing to an entry. */
#pragma once

#include "search/strategy.h"

/* The winners of the problems most like one, nearest first. Zeroed, it is empty. */
typedef struct {
    int count;
    double distances[NEIGHBOUR_SEEDS];
    Config configs[NEIGHBOUR_SEEDS];
} Neighbours;

void neighbours_offer(Neighbours *neighbours, const Problem *wanted, const Problem *other,
                      const Config *winner);

bool seeds_choose(const Goal *goal, const Neighbours *neighbours, Seeds *seeds, Error *err);

/* Opens the problem in the search's lab, screens the baseline and runs the strategy. */
bool tune_search(Search *search, Strategy strategy, const Seeds *seeds, Error *err);

/* The model's best config that compiles, as a predicted entry's winner. It is atomic only if pins insist. */
bool tune_predict(Lab *lab, Goal goal, Entry *entry, Error *err);

/* Compiles the seeds and the sample that a reference search of this goal will ask for. */
void tune_compile_reference(Lab *lab, const Goal *goal);
