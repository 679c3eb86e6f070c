/* Tuned files as commands read them. */
#pragma once

#include "results/tuned.h"

/* Says on stderr which entries were passed over, and why. */
void report_skipped(const Tuned *tuned);
/* tuned_load, then that. */
Tuned *load_and_report(const char *path, Error *err);
