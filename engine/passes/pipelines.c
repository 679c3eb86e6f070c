/* Pipelines become mbarrier operations, and the kernel gets the prologue that makes mbarriers usable. */
#include "base/numbers.h"
#include "engine/passes/passes.h"

static void release(Ir *ir, const Pipeline *p, Expr *stage) {
    ir_if(ir, p->peers == 1 ? expr_elect(ir) : is_less(ir->lane, p->peers));
    if (p->peers == 1)
        ir_emit(ir, I_BARRIER_ARRIVE, barrier_at(p->empty, stage));
    else
        ir_emit(ir, I_BARRIER_ARRIVE_PEER, barrier_at(p->empty, stage),
                operand_of(ir, plus(p->first_peer, ir->lane)));
    ir_end(ir);
}

/* Without mbarriers, each slot is a group of cp.async, and the block's barrier also releases the slot before.
 */
static void lower_group_pipe(Ir *ir, const Stmt *stmt) {
    if (stmt->pipe_op == PIPE_COMMIT) ir_emit_bare(ir, I_COPY_COMMIT);
    if (stmt->pipe_op != PIPE_WAIT) return;
    ir_emit(ir, I_COPY_WAIT, operand_of(ir, stmt->pipeline->stages - 2));
    ir_emit(ir, I_SYNC_THREADS, operand_of(ir, 0), operand_of(ir, ir->geometry.footprint.threads));
}

static bool lower_pipe(Ir *ir, Stmt *stmt, void *context) {
    (void)context;
    if (stmt->kind != STMT_PIPE) return false;
    const Pipeline *p = stmt->pipeline;
    if (!p->full) {
        lower_group_pipe(ir, stmt);
        return true;
    }
    Expr *stage = modulo(stmt_value(stmt, 0), p->stages), *lap = over(stmt_value(stmt, 0), p->stages);
    switch (stmt->pipe_op) {
    case PIPE_ACQUIRE: /* a new barrier counts as having finished the phase before its first */
        ir_emit(ir, I_BARRIER_WAIT, barrier_at(p->empty, stage), operand_of(ir, modulo(plus(lap, 1), 2)));
        break;
    case PIPE_COMMIT: ir_emit(ir, I_BARRIER_EXPECT, barrier_at(p->full, stage), stmt->operands[1]); break;
    case PIPE_WAIT:
        ir_emit(ir, I_BARRIER_WAIT, barrier_at(p->full, stage), operand_of(ir, modulo(lap, 2)));
        break;
    case PIPE_RELEASE: release(ir, p, stage); break;
    }
    return true;
}

static void open_one_thread(Ir *ir, int warp) {
    ir_if(ir, is_equal(ir->warp, warp));
    ir_if(ir, expr_elect(ir));
}

/* A warp initialises mbarriers one at a time, so each array of them goes to another warp. */
static void add_prologue(Ir *ir) {
    open_one_thread(ir, ir->geometry.footprint.threads / WARP_THREADS - 1);
    for (Buffer *b = ir->buffers; b; b = b->next)
        if (b->box[0]) ir_emit(ir, I_MAP_PREFETCH, (Operand){.buffer = b});
    ir_end(ir), ir_end(ir);

    int arrays = 0;
    for (Buffer *b = ir->buffers; b; b = b->next) {
        if (!b->arrivals) continue;
        open_one_thread(ir, arrays++ % MIN(WARPGROUP_WARPS, ir->geometry.footprint.threads / WARP_THREADS));
        for (int i = 0; i < b->shape[DIM_ROW]; i++)
            ir_emit(ir, I_BARRIER_INIT, barrier_at(b, expr_int(ir, i)), operand_of(ir, b->arrivals));
        ir_emit_bare(ir, I_FENCE_BARRIER_INIT);
        ir_end(ir), ir_end(ir);
    }
    if (ir->geometry.footprint.cluster > 1)
        ir_emit_bare(ir, I_SYNC_CLUSTER);
    else
        ir_emit(ir, I_SYNC_THREADS, operand_of(ir, 0), operand_of(ir, ir->geometry.footprint.threads));
}

static bool lower_after_prologue(Ir *ir, Stmt *stmt, void *context) {
    bool *needs_prologue = context;
    if (*needs_prologue && stmt->kind != STMT_LET) add_prologue(ir), *needs_prologue = false;
    return lower_pipe(ir, stmt, NULL);
}

void lower_pipelines(Ir *ir) {
    bool needs_prologue = false;
    for (const Buffer *b = ir->buffers; b; b = b->next)
        needs_prologue |= b->arrivals > 0;
    ir_rewrite(ir, ir_thread_body(ir), lower_after_prologue, &needs_prologue);
}
