/* The second launch of reduction=separate: adds up the splits' layers of A, in a fixed order, and runs the
 * epilogue. The whole GPU shares the reading, where with reduction=last one block does a tile's. */
#include "engine/ir/words.h"
#include "engine/schedule/schedule.h"

/* Loads a few splits' vectors, then adds them. One that is not there counts as zeros. */
static void add_splits(Ir *ir, const Fragment *sums, const Work *work, Expr *first, Expr *splits) {
    Buffer *a = ir_global(ir, PTR_A),
           *parts = ir_registers(ir, "parts", TYPE_F32, FINISH_LOADS * FINISH_VECTOR);
    int length = a->align / 4;
    for (int i = 0; i < parts->count; i++)
        ir_set(reg(parts, i), expr_f32(ir, 0));
    for (int i = 0; i < parts->count; i += length) {
        Expr *split = plus(first, i / FINISH_VECTOR * ir->spec.finish_lanes),
             *col = plus(work->col, i % FINISH_VECTOR);
        Expr *offset = buffer_offset(a, plus(times(work->batch, splits), split), work->row, col);
        ir_if(ir, both(is_less(split, work->splits), is_less(col, expr_int_arg(ir, INT_N))));
        ir_emit(ir, I_LOAD_GLOBAL, operand_registers(parts, i, length), operand_at(a, offset),
                operand_of(ir, a->align));
        ir_end(ir);
    }
    for (int i = 0; i < parts->count; i++) {
        Expr *sum = fragment_value(sums, 0, i % FINISH_VECTOR);
        ir_set(sum, fold_values(FOLD_SUM, sum, reg(parts, i)));
    }
}

void schedule_finish(Ir *ir) {
    int lanes = ir->spec.finish_lanes, vectors = WARP_THREADS / lanes;
    Expr *first = ir_let_upto("first", times(ir->block, FINISH_THREADS / lanes), MAX_EXTENT);
    Spot spot = schedule_spot(ir, 0, plus(plus(first, times(ir->warp, vectors)), modulo(ir->lane, vectors)));
    Expr *splits = ir_let_upto("splits", expr_int_arg(ir, INT_SPLITS), MAX_SPLITS),
         *way = over(ir->lane, vectors);
    Work work = {.batch = spot.layer,
                 .row = spot.across,
                 .col = ir_let_upto("col", times(spot.along, FINISH_VECTOR), MAX_EXTENT),
                 .splits = ir_let("own_splits", choose(spot.exists, splits, 0))};

    Fragment *sums = ir_fragment(ir, "sums", 1, FINISH_VECTOR);
    sums->warp_row = sums->warp_col = sums->lane_row = sums->lane_col = expr_int(ir, 0);
    sums->lane_holds = both(spot.exists, is_equal(way, 0));
    for (int v = 0; v < FINISH_VECTOR; v++)
        sums->cols[v] = v, ir_set(fragment_value(sums, 0, v), expr_f32(ir, 0));
    schedule_await_predecessor(ir, 4,
                               (Expr *[]){work.row, work.col, expr_wide_arg(ir, WIDE_LDA),
                                          expr_misalignment(ir, ir_global(ir, PTR_D))});
    /* The SMs have room for the next main kernel by now, so it is placed as if it came alone. */
    ir_if(ir, is_less(expr_int(ir, PDL_OFF), expr_int_arg(ir, INT_PDL)));
    if (ir->spec.arch >= 90) ir_emit_bare(ir, I_GRID_TRIGGER);
    ir_end(ir);

    add_splits(ir, sums, &work, plus(ir_for(ir, "split", 0, splits, lanes * FINISH_LOADS), way), splits);
    ir_end(ir);
    for (int distance = vectors; distance < WARP_THREADS; distance *= 2)
        for (int v = 0; v < FINISH_VECTOR; v++) {
            Expr *own = fragment_value(sums, 0, v), *other = reg(ir_registers(ir, "other", TYPE_F32, 1), 0);
            ir_emit(ir, I_SHUFFLE_XOR, operand_of(ir, other), operand_of(ir, own), operand_of(ir, distance));
            ir_set(own, fold_values(FOLD_SUM, own, other));
        }
    ir_epilogue(ir, sums, &work, NULL, NULL);
}
