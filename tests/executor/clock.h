/* Vector clocks. An agent is a sequence of accesses: one track of a warp, or what lands on one mbarrier. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

typedef uint32_t Lanes;
#define ALL_LANES UINT32_MAX

/* How much of an agent is known: every lane up to time `all`, and `lanes` further, up to time `some`. This
 * tells lanes apart at the cost of a clock for each warp, not each thread. */
typedef struct {
    uint32_t all, some;
    Lanes lanes;
} Progress;

typedef struct {
    Progress *of;   /* by agent */
    int first, end; /* nothing is known of the agents outside these */
    bool after_predecessor;
} Clock;

void clock_clear(Clock *clock);
void clock_learn(Clock *clock, int agent, Progress progress);
void clock_join(Clock *clock, const Clock *other);

static inline bool clock_covers(const Clock *clock, int agent, Lanes lanes, uint32_t time) {
    const Progress *known = &clock->of[agent];
    return time <= known->all || (time <= known->some && !(lanes & ~known->lanes));
}
