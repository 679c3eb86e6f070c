/* Splits that share a cluster. Each block owns a slice of the tile, and the others push their part of it into
 * its shared memory, where an mbarrier counts the bytes in. Warps work apart, and no block waits to exit:
 * what is aimed at a block, it waits for anyway. */
#include "engine/passes/reductions.h"

enum { QUAD_BYTES = 16 * WARP_THREADS }; /* four values from each lane */

typedef struct {
    Ir *ir;
    const Fragment *partial;
    Buffer *inbox, *arrived;
    int quads;    /* that a warp has in one slice, all planes together */
    int stride;   /* between the ranks of the splits */
    Expr *split;  /* this block's */
    Expr *holder; /* this warp's number among those whose sums go to the same block */
} Exchange;

static Expr *rank_of(const Exchange *x, Expr *split) {
    return plus(modulo(x->ir->rank, x->stride), times(split, x->stride));
}

static Operand inbox_at(const Exchange *x, Expr *split, int quad) {
    Expr *part = plus(times(split, x->arrived->shape[DIM_ROW]), x->holder);
    return operand_at(x->inbox,
                      plus(times(plus(times(part, x->quads), quad), QUAD_BYTES), times(x->ir->lane, 16)));
}

/* The inboxes lie in the stages, so every block's main loop must be over. */
static void await_main_loops(const Exchange *x) {
    Ir *ir = x->ir;
    bool has_roles = ir->spec.config.family == FAMILY_WGMMA;
    int warps = has_roles ? ir->spec.config.consumers * WARPGROUP_WARPS : x->partial->warps;
    if (!has_roles) ir_emit_bare(ir, I_SYNC_WARP); /* wgmma's own wait speaks for all lanes */
    Operand finished =
        barrier_at(ir_barriers(ir, "finished", 1, warps * ir->spec.cluster_k), expr_int(ir, 0));
    ir_if(ir, is_less(ir->lane, ir->spec.cluster_k));
    ir_emit(ir, I_BARRIER_ARRIVE_PEER, finished, operand_of(ir, rank_of(x, ir->lane)));
    ir_end(ir);
    ir_emit(ir, I_BARRIER_WAIT, finished, operand_of(ir, 0));
}

static void send_slice(const Exchange *x, int slice, Expr *owner, bool is_own) {
    Ir *ir = x->ir;
    const Fragment *f = x->partial;
    int plane_quads = x->quads / f->planes;
    for (int q = 0; q < x->quads; q++) {
        int first = q / plane_quads * f->count + (slice * plane_quads + q % plane_quads) * 4;
        Operand values = operand_registers(f->values, first, 4), to = inbox_at(x, x->split, q);
        if (is_own)
            ir_emit(ir, I_STORE_SHARED, values, to, operand_of(ir, 16));
        else
            ir_emit(ir, I_STORE_PEER, values, to, barrier_at(x->arrived, x->holder),
                    operand_of(ir, rank_of(x, owner)));
    }
}

/* To the owners after this block, those before it, then itself: so no owner is sent to by all at once. */
static void send_slices(const Exchange *x, Expr *warp_slice) {
    const Geometry *g = &x->ir->geometry;
    for (int turn = 0; turn < 3; turn++)
        for (int slice = 0; slice < g->value_slices; slice++) {
            Expr *owner = plus(warp_slice, slice * g->warp_slices);
            ir_if(x->ir, turn == 0   ? is_less(x->split, owner)
                         : turn == 1 ? is_less(owner, x->split)
                                     : is_equal(owner, x->split));
            send_slice(x, slice, owner, turn == 2);
            ir_end(x->ir);
        }
}

/* In the order of the splits, so that the bits never vary. */
static void sum_inbox(const Exchange *x, Buffer *sums) {
    Ir *ir = x->ir;
    ir_emit(ir, I_BARRIER_WAIT_PEERS, barrier_at(x->arrived, x->holder), operand_of(ir, 0));
    for (int q = 0; q < x->quads; q++) {
        ir_emit(ir, I_LOAD_SHARED, operand_registers(sums, 4 * q, 4), inbox_at(x, expr_int(ir, 0), q),
                operand_of(ir, 16));
        for (int split = 1; split < ir->spec.cluster_k; split++) {
            Buffer *part = ir_registers(ir, "part", TYPE_F32, 4);
            ir_emit(ir, I_LOAD_SHARED, operand_registers(part, 0, 4), inbox_at(x, expr_int(ir, split), q),
                    operand_of(ir, 16));
            for (int i = 0; i < 4; i++)
                ir_set(reg(sums, 4 * q + i), expr_op(OP_FADD, reg(sums, 4 * q + i), reg(part, i), NULL));
        }
    }
}

void reduce_in_cluster(Ir *ir, const Stmt *reduce) {
    const Geometry *g = &ir->geometry;
    const Fragment *f = reduce->fragment;
    int count = f->count / g->value_slices, holders = f->warps / g->warp_slices, splits = ir->spec.cluster_k;
    Exchange x = {.ir = ir,
                  .partial = f,
                  .arrived = ir_barriers(ir, "arrived", holders, 1),
                  .quads = f->planes * count / 4,
                  .stride = g->footprint.cluster / splits,
                  .holder = over(f->warp, g->warp_slices)};
    x.split = over(ir->rank, x.stride);
    x.inbox = ir_shared(ir, (Buffer){.name = "inbox",
                                     .dtype = DTYPE_FP32,
                                     .shape = {splits, holders * x.quads, QUAD_BYTES / 4},
                                     .self_ordered = true,
                                     .within = ir->spec.config.smem_reuse ? reduce->pipeline->memory : NULL});
    Expr *slice = over(x.split, g->warp_slices), *warp_slice = modulo(f->warp, g->warp_slices);
    Expr *owns = both(is_less(slice, g->value_slices), is_equal(modulo(x.split, g->warp_slices), warp_slice));

    Fragment *total = reduce->total;
    total->values = ir_fragment(ir, "slice", f->planes, count)->values;
    total->count = count;
    total->warp_holds = both(f->warp_holds, owns);
    if (g->value_slices > 1) {
        total->warp_row = plus(f->warp_row, times(slice, f->rows[count]));
        total->warp_col = plus(f->warp_col, times(slice, f->cols[count]));
    }

    if (ir->spec.config.smem_reuse) await_main_loops(&x);
    ir_if(ir, f->warp_holds);
    send_slices(&x, warp_slice);
    ir_if(ir, owns);
    ir_if(ir, expr_elect(ir));
    ir_emit(ir, I_BARRIER_EXPECT, barrier_at(x.arrived, x.holder),
            operand_of(ir, (splits - 1) * x.quads * QUAD_BYTES));
    ir_end(ir);
    sum_inbox(&x, total->values);
    ir_end(ir);
    ir_end(ir);
}
