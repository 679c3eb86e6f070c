/* Shared-memory bank conflicts, from CUPTI's range profiler. */
#pragma once

#include "measure/operands.h"
#include "results/entry.h"

typedef struct Profiler Profiler;

/* Starts the slow part of the set-up on a thread of its own. NULL only if memory runs out: any other failure
 * is reported by profiler_count. */
Profiler *profiler_create(const Rig *rig, Error *err);
void profiler_destroy(Profiler *profiler);

/* For one call. ERR_MISSING, with the remedy, where counters cannot be read. */
bool profiler_count(Profiler *profiler, Operands *operands, const Runner *runner, Counters *counters,
                    Error *err);
/* It stays enabled from one count to the next. Call this before timing: left on, it comes to add about 0.4 us
 * to each kernel of a graph. */
void profiler_rest(Profiler *profiler);
