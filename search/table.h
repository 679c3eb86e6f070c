/* The table that closes a sweep. */
#pragma once

#include "search/sweep.h"

/* A line for each problem with a winner, then the totals. Predictions are marked as such. */
void table_write(const SweepResult *result, const Gpu *gpu, FILE *out);
