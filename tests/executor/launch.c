/* One launch. A few clusters are resident at a time, and the seed decides in what order they start, which
 * warps lag, and whether bytes land early or late. */
#include "tests/executor/machine.h"

#include <string.h>

enum { MAX_RESIDENT = 3, MAX_SLICE = 400, REGISTER_FILE = 1 << 16, MAX_THREADS = 1024 };

typedef struct {
    Cluster resident[MAX_RESIDENT];
    int resident_count, warp_count;
    Warp *warps; /* of all those */
    int *order;  /* of the clusters */
    int started, cluster_count;
    bool lands_early;
} Schedule;

static void number_variables(Machine *machine, const Stmt *list) {
    for (const Stmt *stmt = list; stmt; stmt = stmt->next) {
        if (stmt->var && !machine->variable_slots[stmt->var->id])
            machine->variable_slots[stmt->var->id] = machine->variable_count++;
        number_variables(machine, stmt->body);
    }
}

static int agents_per_block(const Machine *machine) {
    return machine->warp_count * TRACK_COUNT + machine->mbarrier_count;
}

static void load_kernel(Machine *machine) {
    const Ir *ir = machine->ir;
    machine->variable_slots = ARENA_NEW(machine->arena, int, ir->expr_count);
    machine->buffer_slots = ARENA_NEW(machine->arena, int, ir->buffer_count);
    machine->variable_count = 1; /* slot 0 means that nothing binds it */
    machine->register_count = machine->mbarrier_count = 0;
    number_variables(machine, ir->body);
    for (const Buffer *buffer = ir->buffers; buffer; buffer = buffer->next) {
        if (!is_in_registers(buffer) && !buffer->arrivals) continue;
        int *count = buffer->arrivals ? &machine->mbarrier_count : &machine->register_count;
        machine->buffer_slots[buffer->id] = *count;
        *count += buffer->arrivals ? buffer_bytes(buffer) / 8 : buffer->count;
    }
    machine->warp_count = machine->launch->threads / WARP_THREADS;
    machine->agent_count = machine->launch->blocks * agents_per_block(machine);
    machine->first_access = machine->access_count;
    machine->elected_lane = random_below(&machine->random, WARP_THREADS);
    machine->counters = NULL;
    machine->meeting = clock_create(machine);
}

static void check_launch(Machine *machine, const Gpu *gpu) {
    const Launch *l = machine->launch;
    if (l->threads < 1 || l->threads > MAX_THREADS || l->threads % WARP_THREADS || l->blocks < 1 ||
        l->cluster < 1 || l->cluster > (gpu->arch >= 90 ? MAX_CLUSTER : 1) || l->blocks % l->cluster ||
        l->smem_bytes > gpu->smem_per_block || l->smem_bytes < machine->ir->smem_bytes)
        machine_fault(machine, FAULT_ILLEGAL,
                      "a launch of %d blocks of %d threads in clusters of %d, with %d shared bytes of which "
                      "the kernel uses %d",
                      l->blocks, l->threads, l->cluster, l->smem_bytes, machine->ir->smem_bytes);
    for (int slot = 0; slot < MAP_COUNT; slot++)
        check_tensor_map(machine, slot);
}

static void create_block(Machine *machine, Block *block, Warp *warps) {
    Arena *arena = machine->arena;
    int bytes = machine->launch->smem_bytes;
    block->shared = (Region){.name = "shared memory",
                             .size = bytes,
                             .data = ARENA_NEW(arena, uint8_t, bytes),
                             .history = ARENA_NEW(arena, uint32_t, bytes),
                             .shared = true,
                             .writable = true};
    block->warps = warps;
    for (Warp *warp = block->warps; warp < block->warps + machine->warp_count; warp++) {
        warp->variables = ARENA_NEW(arena, Value, machine->variable_count);
        warp->registers = ARENA_NEW(arena, Register, machine->register_count);
        warp->known = clock_create(machine);
        warp->told = clock_create(machine);
    }
    block->mbarriers = ARENA_NEW(arena, Mbarrier, machine->mbarrier_count);
    for (int i = 0; i < machine->mbarrier_count; i++) {
        block->mbarriers[i].arriving = clock_create(machine);
        block->mbarriers[i].completed = clock_create(machine);
    }
}

static Clock cleared(Clock clock) {
    clock_clear(&clock);
    return clock;
}

static void start_warp(Machine *machine, Block *block, int index, int agent, bool lazy) {
    Warp *warp = &block->warps[index];
    int threads = machine->launch->threads * machine->ir->spec.config.blocks_per_sm;
    *warp = (Warp){.machine = machine,
                   .block = block,
                   .index = index,
                   .agent = agent,
                   .lazy = lazy,
                   .frames = {{.next = machine->ir->body, .lanes = ALL_LANES}},
                   .depth = 1,
                   .variables = warp->variables,
                   .registers = warp->registers,
                   .now = 1,
                   .known = cleared(warp->known),
                   .told = cleared(warp->told),
                   .parked = NOT_PARKED,
                   .register_limit = MIN(REGISTER_FILE / threads / 8 * 8, 256)};
    warp->known.after_predecessor = machine->ir->spec.arch < 90;
}

/* `place` counts blocks as they start, which keeps the agents that a clock knows of close together. */
static void start_block(Machine *machine, Block *block, int place) {
    int agent = place * agents_per_block(machine);
    bool lazy = random_one_in(&machine->random, 4);
    for (int i = 0; i < machine->warp_count; i++, agent += TRACK_COUNT)
        start_warp(machine, block, i, agent, lazy || random_one_in(&machine->random, 4));
    for (Mbarrier *barrier = block->mbarriers; barrier < block->mbarriers + machine->mbarrier_count;
         barrier++)
        *barrier = (Mbarrier){.agent = agent++,
                              .arriving = cleared(barrier->arriving),
                              .completed = cleared(barrier->completed)};
    for (int64_t i = 0; i < block->shared.size; i++)
        block->shared.history[i] = UNWRITTEN;
}

static void start_cluster(Machine *machine, Schedule *schedule, Cluster *cluster) {
    int size = machine->launch->cluster, place = schedule->started++;
    cluster->running = size * machine->warp_count;
    for (int rank = 0; rank < size; rank++) {
        Block *block = &cluster->blocks[rank];
        *block = (Block){.cluster = cluster,
                         .index = schedule->order[place] * size + rank,
                         .rank = rank,
                         .running = machine->warp_count,
                         .warps = block->warps,
                         .shared = block->shared,
                         .mbarriers = block->mbarriers};
        start_block(machine, block, place * size + rank);
    }
}

static void check_block_exit(Machine *machine, const Block *block) {
    for (const Mbarrier *barrier = block->mbarriers; barrier < block->mbarriers + machine->mbarrier_count;
         barrier++)
        if (barrier->aimed_until > barrier->observed)
            machine_fault(machine, FAULT_EARLY_EXIT,
                          "block %d exits without waiting for what is aimed at it\n  by %s", block->index,
                          describe_access(&barrier->aimer).text);
    for (int i = 0; i < machine->warp_count; i++)
        if (block->warps[i].warpgroup_trace != block->warps[i - i % WARPGROUP_WARPS].warpgroup_trace)
            machine_fault(machine, FAULT_DIVERGENCE,
                          "in block %d, warp %d's warpgroup instructions or descriptors are not warp %d's",
                          block->index, i, i - i % WARPGROUP_WARPS);
}

static void exit_warp(Warp *warp) {
    for (int track = 0; track < TRACK_COUNT; track++)
        for (int lane = 0; lane < WARP_THREADS; lane++) {
            if (warp->groups[track][lane].issued <= warp->groups[track][lane].done) continue;
            warp->stmt = warp->last_issued[track];
            warp_fault(warp, FAULT_EARLY_EXIT, "lane %d exits with this still using shared memory", lane);
        }
    if (!--warp->block->running) check_block_exit(warp->machine, warp->block);
    warp->block->cluster->running--;
    cluster_release_if_met(warp->machine, warp->block->cluster);
}

/* Gives a turn to each eager warp, or to one lazy one. Arriving at a barrier is progress too. */
static bool take_turns(Machine *machine, const Schedule *schedule, bool lazy) {
    int count = schedule->warp_count, first = random_below(&machine->random, count);
    bool progress = false;
    for (int i = 0; i < count && !(lazy && progress); i++) {
        Warp *warp = &schedule->warps[(first + i) % count];
        if (!warp->depth || warp->lazy != lazy || warp->parked >= 0) continue;
        if (warp->waits_on && warp->waits_on->phase == warp->waits_in_phase) continue;
        progress |= warp_run(warp, 1 + random_below(&machine->random, MAX_SLICE)) || warp->parked >= 0;
        if (!warp->depth) exit_warp(warp);
    }
    return progress;
}

static _Noreturn void report_deadlock(Machine *machine, const Schedule *schedule) {
    char text[sizeof machine->report->text] = "";
    const Stmt *last = NULL;
    for (int i = 0; i < schedule->warp_count; i++) {
        const Warp *warp = &schedule->warps[i];
        if (!warp->depth || warp->stmt == last) continue;
        last = warp->stmt;
        size_t used = strlen(text);
        snprintf(text + used, sizeof text - used, "\n  %s", describe_warp(warp).text);
        used = strlen(text);
        if (warp->waits_on)
            snprintf(text + used, sizeof text - used, " (phase %u lacks %d arrivals and %ld bytes)",
                     warp->waits_on->phase, warp->waits_on->missing, warp->waits_on->bytes_missing);
    }
    machine_fault(machine, FAULT_DEADLOCK, "in kernel %d, with %d clusters resident and %d of %d started%s",
                  machine->launch->kernel, schedule->resident_count, schedule->started,
                  schedule->cluster_count, text);
}

static void create_residents(Machine *machine, Schedule *schedule) {
    int size = machine->launch->cluster, count = schedule->resident_count * size;
    Block *blocks = ARENA_NEW(machine->arena, Block, count);
    schedule->warp_count = count * machine->warp_count;
    schedule->warps = ARENA_NEW(machine->arena, Warp, schedule->warp_count);
    for (int i = 0; i < count; i++)
        create_block(machine, &blocks[i], &schedule->warps[i * machine->warp_count]);
    for (int i = 0; i < schedule->resident_count; i++)
        schedule->resident[i].blocks = &blocks[i * size];
}

static Schedule create_schedule(Machine *machine) {
    Random *random = &machine->random;
    int count = machine->launch->blocks / machine->launch->cluster,
        most = 1 + random_below(random, MAX_RESIDENT);
    Schedule schedule = {.resident_count = MIN(count, most),
                         .order = ARENA_NEW(machine->arena, int, count),
                         .cluster_count = count,
                         .lands_early = random_one_in(random, 2)};
    create_residents(machine, &schedule);
    bool backwards = random_one_in(random, 3);
    for (int i = 0; i < count; i++) {
        int other = backwards ? i : random_below(random, i + 1);
        schedule.order[i] = schedule.order[other];
        schedule.order[other] = count - 1 - i;
    }
    return schedule;
}

void launch_run(Machine *machine, const Gpu *gpu) {
    check_launch(machine, gpu);
    load_kernel(machine);
    Schedule schedule = create_schedule(machine);
    for (;;) {
        bool running = false;
        for (Cluster *cluster = schedule.resident; cluster < schedule.resident + schedule.resident_count;
             cluster++) {
            if (!cluster->running && schedule.started < schedule.cluster_count)
                start_cluster(machine, &schedule, cluster);
            running |= cluster->running > 0;
        }
        if (!running) return;
        while (schedule.lands_early && land_one(machine)) {
        }
        if (!take_turns(machine, &schedule, false) && !take_turns(machine, &schedule, true) &&
            !land_one(machine))
            report_deadlock(machine, &schedule);
    }
}
