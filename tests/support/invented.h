/* Tuned entries with invented times, for tests of what reads them. */
#pragma once

#include "results/tuned.h"

Gpu named_gpu(const char *name);

/* The model's best config within `pins`, recorded as `speedup` times as fast as the baseline. */
Entry invented_entry(Problem problem, const Gpu *gpu, const char *pins, double speedup);
Tuned *tuned_of(const Entry *entries, int count);
void save_entries(const Entry *entries, int count, const char *path);
