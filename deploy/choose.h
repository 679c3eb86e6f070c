/* Which plan serves a problem: its own entry's, a neighbour's, or the cost model's. Needs no GPU. */
#pragma once

#include "deploy/bundle.h"
#include "deploy/mmtune.h"
#include "engine/model/pick.h"
#include "results/tuned.h"

/* Gets a plan's kernels ready, from `bundle` or, if that is NULL, from the compiler. After ERR_ILLEGAL the
 * next best plan is tried. */
typedef bool PlanLoader(const Plan *plan, const Bundle *bundle, void *context, Error *err);

typedef struct {
    const Tuned *tuned;
    const Bundle *bundle; /* or NULL. Nothing is compiled while any of its kernels can serve */
    Goal goal;
    PlanLoader *load;
    void *context;
} Request;

typedef struct {
    Plan plan; /* the caller destroys it */
    mmtune_match match;
    double ratio, ratio_alone; /* as recorded in the entry that it came from, or 0 */
    char note[1024];           /* what was passed over */
} PlanChoice;

/* On success, the last call of `load` was for `choice->plan`. */
bool choose_plan(const Request *request, PlanChoice *choice, Error *err);
