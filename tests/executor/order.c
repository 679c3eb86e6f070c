/* Happens-before. Lanes of one warp are not ordered with each other until the warp synchronises, and a lane's
 * asynchronous work is its own to know of until it releases. */
#include "tests/executor/machine.h"

Clock clock_create(Machine *machine) {
    return (Clock){.of = ARENA_NEW(machine->arena, Progress, machine->agent_count)};
}

static uint32_t lane_done(const Warp *warp, int track, int lane) {
    return track == TRACK_THREAD ? warp->now : warp->groups[track][lane].done;
}

static Progress own_progress(const Warp *warp, int track, Lanes lanes) {
    Progress progress = {.all = lanes == ALL_LANES ? UINT32_MAX : 0};
    FOR_EACH_LANE (lane, lanes) {
        uint32_t done = lane_done(warp, track, lane);
        progress.all = MIN(progress.all, done);
        if (done > progress.some) progress.some = done, progress.lanes = 0;
        if (done == progress.some) progress.lanes |= 1u << lane;
    }
    return progress;
}

void warp_release(Warp *warp, Lanes lanes, Clock *into) {
    if (into != &warp->known) clock_join(into, &warp->known);
    if (lanes & warp->informed) clock_join(into, &warp->told);
    for (int track = 0; track < TRACK_COUNT; track++)
        clock_learn(into, warp->agent + track, own_progress(warp, track, lanes));
}

Clock *warp_learner(Warp *warp, Lanes lanes) {
    if (lanes == ALL_LANES) return &warp->known;
    warp->informed |= lanes;
    return &warp->told;
}

void warp_acquire(Warp *warp, Lanes lanes, const Clock *from) {
    clock_join(warp_learner(warp, lanes), from);
}

void warp_synchronise(Warp *warp) {
    warp_release(warp, ALL_LANES, &warp->known);
    clock_clear(&warp->told);
    warp->informed = 0;
}

/* The fence may stand anywhere between the two accesses, so it covers what the lanes know of their block as
 * well as what they did themselves. */
void warp_fence_proxy(Warp *warp) {
    Clock *learner = warp_learner(warp, warp->active);
    for (int track = TRACK_THREAD; track <= TRACK_COPY; track++) {
        int twin = track + TRACK_FENCED_THREAD;
        FOR_EACH_LANE (lane, warp->active) {
            warp->groups[twin][lane].done = lane_done(warp, track, lane);
        }
        for (int i = 0; i < warp->machine->warp_count; i++) {
            int agent = warp->block->warps[i].agent;
            clock_learn(learner, agent + twin, warp->known.of[agent + track]);
            if (warp->active & warp->informed)
                clock_learn(&warp->told, agent + twin, warp->told.of[agent + track]);
        }
    }
}

bool warp_knows(const Warp *warp, Lanes lanes, const Access *access, bool fenced) {
    int shift = fenced && access->track <= TRACK_COPY ? TRACK_FENCED_THREAD : 0;
    int track = access->track + shift, agent = access->agent + shift;
    bool is_own = track != TRACK_BARRIER && agent == warp->agent + track && lanes == access->lanes &&
                  lanes != ALL_LANES;
    if (is_own && access->time <= lane_done(warp, track, first_lane(lanes))) return true;
    return clock_covers(&warp->known, agent, access->lanes, access->time) ||
           (!(lanes & ~warp->informed) && clock_covers(&warp->told, agent, access->lanes, access->time));
}
