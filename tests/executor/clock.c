/* Joining vector clocks. */
#include "tests/executor/clock.h"

#include "base/numbers.h"

#include <string.h>

void clock_clear(Clock *clock) {
    memset(clock->of + clock->first, 0, (size_t)(clock->end - clock->first) * sizeof(Progress));
    *clock = (Clock){.of = clock->of};
}

static void widen(Clock *clock, int first, int end) {
    clock->first = clock->end ? MIN(clock->first, first) : first;
    clock->end = MAX(clock->end, end);
}

/* Of two sets of lanes it keeps the later. Forgetting can invent a race, but never hide one. */
static void merge(Progress *into, Progress other) {
    into->all = MAX(into->all, other.all);
    if (other.some < into->some) return;
    into->lanes = other.some == into->some ? into->lanes | other.lanes : other.lanes;
    into->some = other.some;
    if (into->lanes == ALL_LANES) into->all = MAX(into->all, into->some);
}

void clock_learn(Clock *clock, int agent, Progress progress) {
    widen(clock, agent, agent + 1);
    merge(&clock->of[agent], progress);
}

void clock_join(Clock *clock, const Clock *other) {
    clock->after_predecessor |= other->after_predecessor;
    if (!other->end) return;
    widen(clock, other->first, other->end);
    for (int agent = other->first; agent < other->end; agent++)
        merge(&clock->of[agent], other->of[agent]);
}
