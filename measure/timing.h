/* How fast? Contenders are timed in turns, on random normal data, each sample with a cold L2. */
#pragma once

#include "measure/operands.h"
#include "measure/samples.h"

enum { MAX_CONTENDERS = 64 };

/* The best of each team is wanted, so a contender is dropped only for trailing its own. */
typedef enum { SIDE_REPRODUCIBLE, SIDE_ATOMIC, SIDE_BASELINE } Side;

typedef struct {
    const Runner *runner;
    Side side;
    Samples graph, alone;
} Contender;

Timing contender_timing(const Contender *contender);

/* Quick figures: each sample is one short back-to-back run. `best_sum_us` is a rival from earlier, or 0. */
bool timing_screen(Operands *operands, Contender *contenders, int count, double best_sum_us, Error *err);

/* The scoreboard's two methods: replays of a CUDA graph between events, and isolated calls under CUPTI. */
bool timing_race(Operands *operands, Contender *contenders, int count, const StoppingRule *rule,
                 bool *throttled, Error *err);
