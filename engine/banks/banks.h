/* Predicts shared memory's bank conflicts from the lowered IR, with no GPU. A conflict is a pass through the
 * banks beyond the one that each phase of an access needs. They never make a config illegal. */
#pragma once

#include "engine/plan/plan.h"

#include <stdio.h>

/* For one call, as CUPTI counts them: loads and stores, ldmatrix and stmatrix among them, but no
 * asynchronous copies. */
bool plan_predict_conflicts(const Plan *plan, int64_t *loads, int64_t *stores, Error *err);
/* A line for each access that threads make, then those totals. */
bool plan_show_conflicts(const Plan *plan, FILE *out, Error *err);
