/* Control flow. A warp keeps a stack of open bodies, so that it can stop at any instruction and go on later.
 * Lanes that skip a body wait for the others at its end. */
#include "tests/executor/machine.h"

#include <assert.h>

static bool run_nothing(Warp *warp) {
    (void)warp;
    return true;
}

static Handler *const handlers[OPCODE_COUNT] = {
    [I_LOAD_GLOBAL] = run_load,
    [I_PREFETCH] = run_prefetch,
    [I_LOAD_L2] = run_load,
    [I_STORE_GLOBAL] = run_store,
    [I_LOAD_SHARED] = run_load,
    [I_STORE_SHARED] = run_store,
    [I_LOAD_MATRIX] = run_load_matrix,
    [I_STORE_MATRIX] = run_store_matrix,
    [I_STORE_PEER] = run_store_peer,
    [I_SHUFFLE] = run_shuffle,
    [I_SHUFFLE_XOR] = run_shuffle,
    [I_ATOMIC_ADD] = run_atomic,
    [I_ATOMIC_ADD_VECTOR] = run_atomic,
    [I_ATOMIC_MAX] = run_atomic,
    [I_COUNT_UP] = run_count,
    [I_COUNT_SIGNAL] = run_count,
    [I_COUNT_WAIT] = run_count_wait,
    [I_SYNC_WARP] = run_sync_warp,
    [I_SYNC_THREADS] = run_sync_threads,
    [I_SYNC_CLUSTER] = run_sync_cluster,
    [I_FENCE_PROXY] = run_fence_proxy,
    [I_FENCE_BARRIER_INIT] = run_fence_barrier_init,
    [I_BARRIER_INIT] = run_barrier_init,
    [I_BARRIER_ARRIVE] = run_barrier_arrive,
    [I_BARRIER_ARRIVE_PEER] = run_barrier_arrive,
    [I_BARRIER_EXPECT] = run_barrier_arrive,
    [I_BARRIER_WAIT] = run_barrier_wait,
    [I_BARRIER_WAIT_PEERS] = run_barrier_wait,
    [I_GRID_WAIT] = run_grid_wait,
    [I_GRID_TRIGGER] = run_nothing,
    [I_REGISTERS_TAKE] = run_set_registers,
    [I_REGISTERS_GIVE] = run_set_registers,
    [I_COPY_ARRIVE] = run_barrier_arrive,
    [I_COPY_ASYNC] = run_copy_async,
    [I_COPY_ASYNC_L2] = run_copy_async,
    [I_COPY_COMMIT] = run_commit,
    [I_COPY_WAIT] = run_wait_group,
    [I_MAP_PREFETCH] = run_nothing,
    [I_TMA_PREFETCH] = run_tma_prefetch,
    [I_TMA_LOAD] = run_tma_load,
    [I_TMA_MULTICAST] = run_tma_load,
    [I_TMA_STORE] = run_tma_store,
    [I_TMA_COMMIT] = run_commit,
    [I_TMA_WAIT_READ] = run_wait_group,
    [I_MMA] = run_mma,
    [I_WGMMA_16] = run_wgmma,
    [I_WGMMA_8] = run_wgmma,
    [I_WGMMA_TF32] = run_wgmma,
    [I_WGMMA_FENCE] = run_wgmma_fence,
    [I_WGMMA_COMMIT] = run_commit,
    [I_WGMMA_WAIT] = run_wait_group,
    [I_PIN] = run_nothing,
};

static bool run_instruction(Warp *warp) {
    Opcode opcode = warp->stmt->opcode;
    const Instruction *instruction = &instructions[opcode];
    int arch = warp->machine->ir->spec.arch;
    if (!handlers[opcode]) warp_fault(warp, FAULT_NO_KERNEL, "%s is not modelled", instruction->name);
    if (arch < instruction->min_arch || arch > instruction->max_arch)
        warp_fault(warp, FAULT_ILLEGAL, "sm_%d has no %s", arch, instruction->name);
    if (instruction->scope != SCOPE_THREAD && warp->active != ALL_LANES)
        warp_fault(warp, FAULT_DIVERGENCE, "%s needs every lane", instruction->name);
    if (!handlers[opcode](warp)) return false;
    if (instruction->scope == SCOPE_WARPGROUP) warpgroup_trace(warp, (uintptr_t)warp->stmt);
    return true;
}

static void enter(Warp *warp, Lanes lanes) {
    assert(warp->depth < COUNT_OF(warp->frames));
    if (lanes) warp->frames[warp->depth++] = (Frame){warp->stmt, warp->stmt->body, lanes};
}

static Lanes lanes_where(Warp *warp) {
    Value condition = operand_value(warp, 0, 0);
    Lanes lanes = 0;
    for (int lane = 0; lane < WARP_THREADS; lane++)
        lanes |= (Lanes)(lane_of(&condition, lane) != 0) << lane;
    return lanes & warp->active;
}

static Value *variable(Warp *warp) {
    return &warp->variables[warp->machine->variable_slots[warp->stmt->var->id]];
}

static void bind(Warp *warp) {
    Value *index = variable(warp);
    Scope scope = warp->stmt->scope;
    index->last = scope == SCOPE_THREAD ? WARP_THREADS - 1 : 0;
    for (int lane = 0; lane <= index->last; lane++)
        index->lanes[lane] = scope == SCOPE_THREAD ? warp->index * WARP_THREADS + lane
                             : scope == SCOPE_WARP ? warp->index
                                                   : warp->block->index;
    check_integer(warp, warp->stmt->var, index, warp->active);
    enter(warp, warp->active);
}

static void iterate(Warp *warp) {
    Value *index = variable(warp), end = operand_value(warp, 1, 0);
    Lanes lanes = 0;
    FOR_EACH_LANE (lane, warp->active) {
        if (lane_of(index, lane) < lane_of(&end, lane)) lanes |= 1u << lane;
    }
    if (lanes) check_integer(warp, warp->stmt->var, index, lanes);
    enter(warp, lanes);
}

static void advance(Warp *warp) {
    Value *index = variable(warp), step = operand_value(warp, 2, 0), before = *index;
    index->last |= step.last;
    FOR_EACH_LANE (lane, warp->active) {
        if (lane_of(&step, lane) < 1) warp_fault(warp, FAULT_DEADLOCK, "the loop does not advance");
        index->lanes[lane & index->last] = lane_of(&before, lane) + lane_of(&step, lane);
    }
}

static void allocate(Warp *warp) {
    const Buffer *buffer = warp->stmt->buffer;
    if (!is_in_registers(buffer)) return;
    Word unset = buffer->type == TYPE_INT ? UNSET_INTEGER : garbage(garbage_here(warp), ALL_BYTES);
    Register *registers = &warp->registers[warp->machine->buffer_slots[buffer->id]];
    for (int i = 0; i < buffer->count; i++) {
        registers[i] = (Register){.value.last = WARP_THREADS - 1};
        for (int lane = 0; lane < WARP_THREADS; lane++)
            registers[i].value.lanes[lane] = unset;
    }
}

static bool run_statement(Warp *warp) {
    const Stmt *stmt = warp->stmt;
    Value scratch;
    switch (stmt->kind) {
    case STMT_BIND: bind(warp); break;
    case STMT_ROLE:
        if (warp->index >= stmt->first_warp && warp->index < stmt->first_warp + stmt->warps)
            enter(warp, lanes_where(warp));
        break;
    case STMT_FOR:
        *variable(warp) = operand_value(warp, 0, 0);
        iterate(warp);
        break;
    case STMT_IF: enter(warp, lanes_where(warp)); break;
    case STMT_ALLOC: allocate(warp); break;
    case STMT_LET:
        *variable(warp) = operand_value(warp, 0, 0);
        check_integer(warp, stmt->var, variable(warp), warp->active);
        break;
    case STMT_SET:
        register_write(warp, stmt_value(stmt, 0),
                       evaluate(warp, stmt_value(stmt, 1), warp->active, &scratch));
        break;
    case STMT_INSTR: return run_instruction(warp);
    default: warp_fault(warp, FAULT_NO_KERNEL, "this statement was not lowered");
    }
    return true;
}

static void leave(Warp *warp) {
    const Stmt *owner = warp->frames[--warp->depth].owner;
    if (!owner || owner->kind != STMT_FOR) return;
    warp->stmt = owner;
    advance(warp);
    iterate(warp);
}

bool warp_run(Warp *warp, int limit) {
    int count = 0;
    for (; count < limit && warp->depth; count++, warp->now++) {
        Frame *frame = &warp->frames[warp->depth - 1];
        warp->active = frame->lanes;
        if (!frame->next) {
            leave(warp);
            continue;
        }
        warp->stmt = frame->next;
        if (!run_statement(warp)) break;
        frame->next = frame->next->next;
    }
    return count > 0;
}
