#include "measure/samples.h"

#include "base/numbers.h"

#include <assert.h>

const StoppingRule rule_screen = {.min = 1, .max = 3, .max_behind = 3, .margin = 0.15};
const StoppingRule rule_race = {.min = 2, .max = MAX_SAMPLES, .max_behind = 5, .margin = 0.04};
const StoppingRule rule_equal = {.min = MAX_SAMPLES, .max = MAX_SAMPLES};

/* They are kept in order. */
void samples_add(Samples *samples, double us) {
    assert(samples->count < MAX_SAMPLES);
    int i = samples->count++;
    for (; i > 0 && samples->us[i - 1] > us; i--)
        samples->us[i] = samples->us[i - 1];
    samples->us[i] = us;
}

Time samples_time(const Samples *samples) {
    if (samples->count == 0) return (Time){0};
    int last = samples->count - 1, quarter = samples->count / 4;
    double median = samples->us[last / 2];
    return (Time){median, median > 0 ? (samples->us[last - quarter] - samples->us[quarter]) / median : 0};
}

bool rule_wants_more(const StoppingRule *rule, int count, double figure, double leader) {
    if (count < rule->min) return true;
    if (count >= rule->max) return false;
    double margin = count < rule->max_behind ? rule->margin * rule->min / count : 0;
    return leader == 0 || figure <= leader * (1 + margin);
}

static uint64_t last_end(const Interval *intervals, int count) {
    uint64_t end = 0;
    for (int i = 0; i < count; i++)
        end = MAX(end, intervals[i].end);
    return end;
}

bool timing_of_run(const Interval *intervals, int count, int calls, Timing *timing) {
    if (count == 0 || count % calls != 0) return false;
    uint64_t first_end = last_end(intervals, count / calls), end = last_end(intervals, count);
    if (first_end <= intervals[0].start) return false;
    double alone_us = (double)(first_end - intervals[0].start) * 1e-3;
    double pace_us = calls > 1 ? (double)(end - first_end) * 1e-3 / (calls - 1) : alone_us;
    *timing = (Timing){.graph.us = pace_us, .alone.us = alone_us};
    return true;
}
