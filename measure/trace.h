/* When the GPU ran what, from CUPTI's activity records. CUPTI has one trace for a process, and so has this.
 */
#pragma once

#include "measure/samples.h"

/* Tracing slows launches a little, so it is off for graphs. Switching to the present state costs nothing. */
bool trace_switch(bool on, Error *err);

/* A run is all the work between a flush and the next gate, or the end of the trace. */
typedef struct {
    const Interval *intervals;
    int count;
} TracedRun;

/* Once the GPU is idle, takes the runs since the last call; they are valid until the next. `complete` is
 * false if records were lost, or there were not exactly `count` runs. */
bool trace_take(TracedRun *runs, int count, bool *complete, Error *err);
