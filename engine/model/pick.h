/* Choosing configs by the cost model alone. Safe to call from many threads. */
#pragma once

#include "engine/model/cost.h"
#include "engine/model/pins.h"

/* What a config is wanted for. */
typedef struct {
    const Problem *problem;
    const Gpu *gpu;
    PlanOptions options;
    const Pins *pins; /* or NULL */
    bool atomics;     /* configs whose bits differ from run to run are welcome too */
} Goal;

typedef struct {
    Config config; /* legal and normalised */
    double us;     /* predicted */
} Pick;

/* Prices exactly this config; ERR_ILLEGAL says why it cannot serve the goal. */
bool model_price(const Goal *goal, const Config *config, Pick *pick, Error *err);

/* The fastest config by the model, then other fast ones that are unlike it and each other. Returns how many,
 * or 0 with an error. Takes a few milliseconds. */
int model_best(const Goal *goal, Pick *picks, int capacity, Error *err);

/* Makes another problem's config legal for this one and re-derives its split. It keeps the same kernel where
 * that is legal, so that no new cubin is needed. */
bool model_adapt(const Goal *goal, const Config *neighbour, Pick *pick, Error *err);

/* Fits the winner at `from_m` rows to this problem by changing the tiles' height and keeping their number. */
bool model_resize(const Goal *goal, const Config *neighbour, int64_t from_m, Pick *pick);

/* How unlike two problems are, in doublings of size. INFINITY where one's winner says nothing about the
 * other's: a different kind, layout, element size or arithmetic. */
double problem_distance(const Problem *a, const Problem *b);
