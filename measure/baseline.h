/* The baseline: the fastest of cuBLASLt's candidates for the open problem. */
#pragma once

#include "measure/timing.h"

/* Screening is too rough to pick one, so the closest few enter the race. */
enum { MAX_BASELINE_FINALISTS = 3 };

typedef struct Rival Rival;

/* Needs the rig's context to be current. */
Rival *rival_create(Error *err);
void rival_destroy(Rival *rival);

/* Screens the candidates and checks the finalists' output. `timing` is absent where there is no kernel. */
bool rival_screen(Rival *rival, Operands *operands, Timing *timing, Error *err);

/* Times `ours` against the finalists of the latest screening, of which a NULL rival has none. The baseline
 * gets its best figure by each method, even from two kernels. */
bool rival_race(const Rival *rival, Operands *operands, Contender *ours, int count, const StoppingRule *rule,
                Baseline *baseline, bool *throttled, Error *err);

/* Loads the library, and writes "13.1.0". */
bool rival_version(char *text, size_t size, Error *err);
