/* Statistics and stopping rules. They see only numbers. */
#pragma once

#include "results/entry.h"

enum { MAX_SAMPLES = 11 };

typedef struct {
    int count;
    double us[MAX_SAMPLES];
} Samples;

void samples_add(Samples *samples, double us);

/* The median, the lower of two since noise only adds time, and the interquartile range over it. */
Time samples_time(const Samples *samples);

typedef struct {
    int min, max;
    int max_behind; /* only the leader goes on from here to `max` */
    double margin;  /* how far behind the leader one with `min` samples may be; it narrows as they add up */
} StoppingRule;

extern const StoppingRule rule_screen, rule_race, rule_equal;

/* Does a contender with `count` samples need another? `leader` is the best figure so far, or 0. It remembers
 * nothing, so one that was dropped comes back if the leader slows, as it does when the GPU warms. */
bool rule_wants_more(const StoppingRule *rule, int count, double figure, double leader);

/* One kernel or memset as CUPTI saw it, in nanoseconds. */
typedef struct {
    uint64_t start, end;
} Interval;

/* The times in a run of `calls` back-to-back calls, given their intervals in order: `alone` is the first's,
 * and `graph` the pace of the rest. False if they do not share out evenly, which means that some were lost.
 */
bool timing_of_run(const Interval *intervals, int count, int calls, Timing *timing);
