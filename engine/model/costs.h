/* The constants of costs.inc, as `costs.NAME`. */
#pragma once

typedef struct {
#define COST(name, value) double name;
#include "engine/model/costs.inc"
#undef COST
} Costs;

#ifdef FITTING_COSTS
extern Costs costs; /* scripts/fit_model.py varies them */
#else
static const Costs costs = {
#define COST(name, value) value,
#include "engine/model/costs.inc"
#undef COST
};
#endif
