/* Counters in device memory, barriers other than mbarriers, fences and commit groups. */
#include "tests/executor/machine.h"

#include <string.h>

static Place counter_place(Warp *warp, int operand, int lane) {
    Value offset = operand_value(warp, operand, 0);
    uint64_t base = warp->machine->args.pointers[warp->stmt->operands[operand].buffer->pointer];
    Place place = global_place(warp, base + (uint64_t)lane_of(&offset, lane), 4);
    if (place.region != &warp->machine->globals[PTR_WORKSPACE] || place.offset < 0 ||
        place.offset >= MIN(place.region->size, WORKSPACE_COUNTER_BYTES))
        warp_fault(warp, FAULT_BOUNDS, "byte %ld of %s is not a counter", place.offset, place.region->name);
    return place;
}

static uint32_t counter_value(Place place) {
    uint32_t value;
    memcpy(&value, place.region->data + place.offset, sizeof value);
    return value;
}

/* Counters change only by read-modify-write, so each release stays visible through all that follow. */
static Clock *counter_touch(Warp *warp, int lane, Place place) {
    Machine *machine = warp->machine;
    Touch touch = touch_begin(warp, 1u << lane, ACCESS_ATOMIC, TRACK_THREAD);
    touch_bytes(&touch, place, 4);
    for (Counter *counter = machine->counters; counter; counter = counter->next)
        if (counter->offset == place.offset) return &counter->released;
    Counter *counter = ARENA_NEW(machine->arena, Counter, 1);
    *counter = (Counter){place.offset, clock_create(machine), machine->counters};
    machine->counters = counter;
    return &counter->released;
}

bool run_count(Warp *warp) {
    bool returns = warp->stmt->opcode == I_COUNT_UP;
    Value limit = operand_data(warp, returns + 1, 0), before = {.last = WARP_THREADS - 1};
    FOR_EACH_LANE (lane, warp->active) {
        Place place = counter_place(warp, returns, lane);
        Clock *released = counter_touch(warp, lane, place);
        uint32_t value = counter_value(place), next = value >= lane_of(&limit, lane) ? 0 : value + 1;
        memcpy(place.region->data + place.offset, &next, sizeof next);
        before.lanes[lane] = value;
        if (returns) warp_acquire(warp, 1u << lane, released);
        warp_release(warp, 1u << lane, released);
    }
    if (returns) register_write(warp, stmt_value(warp->stmt, 0), &before);
    return true;
}

bool run_count_wait(Warp *warp) {
    Value least = operand_data(warp, 1, 0);
    FOR_EACH_LANE (lane, warp->active) {
        if (counter_value(counter_place(warp, 0, lane)) < lane_of(&least, lane)) return false;
    }
    FOR_EACH_LANE (lane, warp->active) {
        warp_acquire(warp, 1u << lane, counter_touch(warp, lane, counter_place(warp, 0, lane)));
    }
    return true;
}

bool run_sync_warp(Warp *warp) {
    warp_synchronise(warp);
    return true;
}

static bool leave_if_released(Warp *warp) {
    if (warp->parked != RELEASED) return false;
    warp->parked = NOT_PARKED;
    return true;
}

static void release_named(Machine *machine, Block *block, int number) {
    clock_clear(&machine->meeting);
    for (Warp *warp = block->warps; warp < block->warps + machine->warp_count; warp++)
        if (warp->parked == number) warp_release(warp, ALL_LANES, &machine->meeting);
    for (Warp *warp = block->warps; warp < block->warps + machine->warp_count; warp++) {
        if (warp->parked != number) continue;
        warp_acquire(warp, ALL_LANES, &machine->meeting);
        warp_synchronise(warp);
        warp->parked = RELEASED;
    }
    block->named[number].arrived = 0;
}

bool run_sync_threads(Warp *warp) {
    if (warp->parked != NOT_PARKED) return leave_if_released(warp);
    int number = (int)operand_uniform(warp, 0, 0), threads = (int)operand_uniform(warp, 1, 0);
    if (number < 0 || number >= NAMED_BARRIERS || threads < 1 || threads % WARP_THREADS)
        warp_fault(warp, FAULT_ILLEGAL, "there is no barrier %d of %d threads", number, threads);
    Block *block = warp->block;
    if (block->named[number].arrived && block->named[number].expected != threads)
        warp_fault(warp, FAULT_DIVERGENCE, "others wait here for %d threads", block->named[number].expected);
    block->named[number].expected = threads;
    warp->parked = number;
    if ((block->named[number].arrived += WARP_THREADS) == threads)
        release_named(warp->machine, block, number);
    return leave_if_released(warp);
}

/* It is relaxed, so no clock moves. It publishes fenced mbarriers, and keeps blocks alive for the arrivals
 * that came before it. */
void cluster_release_if_met(Machine *machine, Cluster *cluster) {
    if (!cluster->arrived || cluster->arrived < cluster->running) return;
    cluster->arrived = 0;
    for (Block *block = cluster->blocks; block < cluster->blocks + machine->launch->cluster; block++) {
        if (!block->running) continue;
        for (int i = 0; i < machine->warp_count; i++)
            if (block->warps[i].parked == CLUSTER_BARRIER) block->warps[i].parked = RELEASED;
        for (Mbarrier *barrier = block->mbarriers; barrier < block->mbarriers + machine->mbarrier_count;
             barrier++) {
            barrier->published = barrier->fenced;
            if (barrier->aimed_until && barrier->aimer.stmt->opcode == I_BARRIER_ARRIVE_PEER)
                barrier->aimed_until = 0;
        }
    }
}

bool run_sync_cluster(Warp *warp) {
    if (warp->parked == NOT_PARKED) {
        warp->parked = CLUSTER_BARRIER;
        warp->block->cluster->arrived++;
        cluster_release_if_met(warp->machine, warp->block->cluster);
    }
    return leave_if_released(warp);
}

Block *peer_block(Warp *warp, int64_t rank) {
    if (rank < 0 || rank >= warp->machine->launch->cluster)
        warp_fault(warp, FAULT_BOUNDS, "a cluster of %d has no rank %ld", warp->machine->launch->cluster,
                   rank);
    Block *peer = &warp->block->cluster->blocks[rank];
    if (!peer->running) warp_fault(warp, FAULT_EARLY_EXIT, "block %d has already exited", peer->index);
    return peer;
}

bool run_fence_proxy(Warp *warp) {
    warp_fence_proxy(warp);
    return true;
}

bool run_grid_wait(Warp *warp) {
    warp_learner(warp, warp->active)->after_predecessor = true;
    return true;
}

bool run_set_registers(Warp *warp) {
    int limit = (int)operand_uniform(warp, 0, 0), more = limit - warp->register_limit;
    if (limit < 24 || limit > 256 || limit % 8 ||
        (warp->stmt->opcode == I_REGISTERS_TAKE ? more < 0 : more > 0))
        warp_fault(warp, FAULT_ILLEGAL, "a thread with %d registers cannot go to %d", warp->register_limit,
                   limit);
    if (more > warp->block->spare_registers) return false;
    warp->block->spare_registers -= more;
    warp->register_limit = limit;
    return true;
}

static Track track_of(Opcode opcode) {
    if (opcode == I_COPY_COMMIT || opcode == I_COPY_WAIT) return TRACK_COPY;
    return opcode == I_TMA_COMMIT || opcode == I_TMA_WAIT_READ ? TRACK_TMA_STORE : TRACK_WGMMA;
}

bool run_commit(Warp *warp) {
    FOR_EACH_LANE (lane, warp->active) {
        warp->groups[track_of(warp->stmt->opcode)][lane].committed++;
    }
    return true;
}

/* Groups complete as late as they may: here. */
bool run_wait_group(Warp *warp) {
    Track track = track_of(warp->stmt->opcode);
    uint32_t pending = (uint32_t)operand_uniform(warp, 0, 0);
    Groups *groups = warp->groups[track];
    FOR_EACH_LANE (lane, warp->active) {
        if (groups[lane].committed > groups[lane].done + pending)
            groups[lane].done = groups[lane].committed - pending;
    }
    if (track == TRACK_WGMMA)
        clock_learn(&warp->known, warp->agent + TRACK_WGMMA, (Progress){.all = groups->done});
    return true;
}
