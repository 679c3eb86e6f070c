/* mbarriers: a phase ends when its arrivals and its bytes are all in. */
#include "tests/executor/machine.h"

enum { MBARRIER_BYTES = 8, MAX_COUNT = (1 << 20) - 1 };

static Place barrier_place(Warp *warp, Block *block, int operand, int64_t offset) {
    const Buffer *buffer = warp->stmt->operands[operand].buffer;
    if (!buffer->arrivals) warp_fault(warp, FAULT_ILLEGAL, "%s holds no mbarriers", buffer->name);
    return shared_place(warp, block, buffer, buffer->offset + offset, MBARRIER_BYTES, MBARRIER_BYTES);
}

static Mbarrier *barrier_in(Warp *warp, Block *block, int operand, int64_t offset) {
    int first = warp->machine->buffer_slots[warp->stmt->operands[operand].buffer->id];
    return &block->mbarriers[first + offset / MBARRIER_BYTES];
}

static Mbarrier *barrier_use(Warp *warp, Lanes lanes, Block *block, int operand, int64_t offset) {
    Place place = barrier_place(warp, block, operand, offset);
    Mbarrier *barrier = barrier_in(warp, block, operand, offset);
    const Access *accesses = warp->machine->accesses;
    if (!barrier->init)
        warp_fault(warp, FAULT_RACE, "block %d has not initialised the mbarrier", block->index);
    if (!barrier->published &&
        (block != warp->block || !warp_knows(warp, lanes, &accesses[barrier->init], false)))
        warp_fault(warp, FAULT_RACE, "nothing orders this after the mbarrier's initialisation\n  by %s",
                   describe_access(&accesses[barrier->init]).text);
    uint32_t latest = block->shared.history[place.offset];
    if (latest != barrier->init)
        warp_fault(warp, FAULT_ILLEGAL, "the mbarrier was used as data\n  by %s",
                   describe_access(&accesses[latest]).text);
    return barrier;
}

bool run_barrier_init(Warp *warp) {
    Value offset = operand_value(warp, 0, 0);
    int arrivals = (int)operand_uniform(warp, 1, 0);
    if (arrivals < 1 || arrivals > MAX_COUNT) warp_fault(warp, FAULT_ILLEGAL, "%d arrivals", arrivals);
    FOR_EACH_LANE (lane, warp->active) {
        Touch touch = touch_begin(warp, 1u << lane, ACCESS_WRITE, TRACK_THREAD);
        touch_bytes(&touch, barrier_place(warp, warp->block, 0, lane_of(&offset, lane)), MBARRIER_BYTES);
        Mbarrier *barrier = barrier_in(warp, warp->block, 0, lane_of(&offset, lane));
        if (barrier->init) warp_fault(warp, FAULT_ILLEGAL, "the mbarrier is initialised twice");
        barrier->init = touch.to;
        barrier->arrivals = barrier->missing = arrivals;
    }
    return true;
}

bool run_fence_barrier_init(Warp *warp) {
    for (int i = 0; i < warp->machine->mbarrier_count; i++) {
        Mbarrier *barrier = &warp->block->mbarriers[i];
        if (!barrier->init) continue;
        FOR_EACH_LANE (lane, warp->active) {
            barrier->fenced |= warp_knows(warp, 1u << lane, &warp->machine->accesses[barrier->init], false);
        }
    }
    return true;
}

static void end_phase_if_complete(Mbarrier *barrier) {
    if (barrier->missing || barrier->bytes_missing) return;
    barrier->phase++;
    barrier->missing = barrier->arrivals;
    clock_join(&barrier->completed, &barrier->arriving);
}

static void aim_at(Mbarrier *barrier, const Access *access) {
    barrier->aimer = *access;
    barrier->aimed_until = barrier->phase + 1;
}

bool run_barrier_arrive(Warp *warp) {
    Opcode opcode = warp->stmt->opcode;
    Value offset = operand_value(warp, 0, 0);
    Value second = warp->stmt->operand_count == 1 ? (Value){0} : operand_value(warp, 1, 0);
    FOR_EACH_LANE (lane, warp->active) {
        Block *block =
            opcode == I_BARRIER_ARRIVE_PEER ? peer_block(warp, lane_of(&second, lane)) : warp->block;
        Mbarrier *barrier = barrier_use(warp, 1u << lane, block, 0, lane_of(&offset, lane));
        if (opcode == I_BARRIER_EXPECT) barrier->bytes_missing += lane_of(&second, lane);
        if (!barrier->missing || barrier->bytes_missing > MAX_COUNT)
            warp_fault(warp, FAULT_ILLEGAL, "phase %u overflows: it lacks %d arrivals and %ld bytes",
                       barrier->phase, barrier->missing, barrier->bytes_missing);
        Touch touch = touch_begin(warp, 1u << lane, ACCESS_ATOMIC, TRACK_THREAD);
        if (block != warp->block) aim_at(barrier, &touch.access);
        if (opcode == I_COPY_ARRIVE)
            clock_learn(&barrier->arriving, warp->agent + TRACK_COPY,
                        (Progress){.all = warp->groups[TRACK_COPY][lane].committed});
        else
            warp_release(warp, 1u << lane, &barrier->arriving);
        barrier->missing--;
        end_phase_if_complete(barrier);
    }
    return true;
}

static void observe(Warp *warp, Lanes lanes, Mbarrier *barrier) {
    barrier->observed = barrier->phase;
    warp_acquire(warp, lanes, &barrier->completed);
    if (!barrier->counts_peer_stores || warp->stmt->opcode == I_BARRIER_WAIT_PEERS)
        clock_learn(warp_learner(warp, lanes), barrier->agent, (Progress){.all = barrier->phase});
}

/* As on the hardware, it sees only a parity: a waiter two phases early passes, and one two phases late hangs.
 */
bool run_barrier_wait(Warp *warp) {
    Value offset = operand_value(warp, 0, 0), parity = operand_value(warp, 1, 0);
    for (Lanes rest = warp->active, same; rest; rest &= ~same) {
        Word at = lane_of(&offset, first_lane(rest)), wanted = lane_of(&parity, first_lane(rest));
        same = offset.last || parity.last ? 0 : rest;
        FOR_EACH_LANE (lane, rest & ~same) {
            if (lane_of(&offset, lane) == at && lane_of(&parity, lane) == wanted) same |= 1u << lane;
        }
        if (wanted != 0 && wanted != 1) warp_fault(warp, FAULT_ILLEGAL, "%ld is not a parity", wanted);
        Mbarrier *barrier = barrier_use(warp, same, warp->block, 0, at);
        warp->waits_on = barrier;
        warp->waits_in_phase = barrier->phase;
        if (barrier->phase % 2 == wanted) return false;
        observe(warp, same, barrier);
    }
    warp->waits_on = NULL;
    return true;
}

Touch touch_counted(Warp *warp, int lane, Block *block, int operand, int64_t offset, int bytes) {
    Machine *machine = warp->machine;
    if (machine->landing_count == MAX_LANDINGS) land_one(machine);
    Mbarrier *barrier = barrier_use(warp, 1u << lane, block, operand, offset);
    Touch touch = touch_begin(warp, 1u << lane, ACCESS_WRITE, TRACK_THREAD);
    touch.access.track = TRACK_BARRIER;
    touch.access.agent = barrier->agent;
    touch.access.time = barrier->phase + 1;
    touch.async_proxy = warp->stmt->opcode != I_STORE_PEER;
    barrier->counts_peer_stores |= !touch.async_proxy;
    aim_at(barrier, &touch.access);
    machine->landings[machine->landing_count++] = (Landing){barrier, bytes, touch.access};
    return touch;
}

bool land_one(Machine *machine) {
    if (!machine->landing_count) return false;
    Landing *chosen = &machine->landings[random_below(&machine->random, machine->landing_count)];
    Landing landing = *chosen;
    *chosen = machine->landings[--machine->landing_count];
    if (landing.barrier->phase >= landing.by.time)
        machine_fault(machine, FAULT_RACE, "phase %u of an mbarrier ended without the %d bytes sent\n  by %s",
                      landing.by.time - 1, landing.bytes, describe_access(&landing.by).text);
    landing.barrier->bytes_missing -= landing.bytes;
    end_phase_if_complete(landing.barrier);
    return true;
}
