/* Folds a row of results over a block: by shuffles within each warp, then across warps in shared memory. */
#include "base/numbers.h"
#include "engine/ir/words.h"
#include "engine/passes/passes.h"
#include "engine/passes/reductions.h"

void fold_across_lanes(const Fragment *f, int first_step, int end_step) {
    Ir *ir = f->values->ir;
    for (int step = first_step; step < end_step; step *= 2) {
        Buffer *others = ir_registers(ir, "other", TYPE_F32, f->values->count);
        for (int v = 0; v < others->count; v++) {
            Expr *own = reg(f->values, v);
            ir_emit(ir, I_SHUFFLE_XOR, operand_registers(others, v, 1), operand_of(ir, own),
                    operand_of(ir, step));
            ir_set(own, fold_values(f->folds[v / f->count], own, reg(others, v)));
        }
    }
}

/* The board has a layer for each plane, and a row for each of the warps that share a result. */
static Operand board_at(Buffer *board, const Fragment *f, int plane, Expr *part, int v) {
    Expr *col = plus(plus(f->warp_col, f->lane_col), f->cols[v]);
    return operand_at(board, buffer_offset(board, expr_int(board->ir, plane), part, col));
}

static void post_parts(Ir *ir, Buffer *board, const Fragment *f, Sharers sharers) {
    int in_warp = sharers.count / sharers_warps(sharers);
    Expr *place = modulo(over(ir->thread, sharers.stride), sharers.count);
    fold_across_lanes(f, sharers.stride, sharers.stride * in_warp);
    ir_if(ir, is_equal(modulo(place, in_warp), 0));
    for (int v = 0, run; v < f->count; v += run) {
        run = fragment_run(f, v, 4);
        for (int plane = 0; plane < f->planes; plane++)
            ir_emit(ir, I_STORE_SHARED, operand_registers(f->values, plane * f->count + v, run),
                    board_at(board, f, plane, over(place, in_warp), v), operand_of(ir, 4 * run));
    }
    ir_end(ir);
}

static void collect_parts(Ir *ir, Buffer *board, const Fragment *total) {
    ir_if(ir, total->warp_holds);
    for (int plane = 0; plane < total->planes; plane++)
        for (int v = 0; v < total->count; v++) {
            Expr *own = fragment_value(total, plane, v);
            Buffer *parts = ir_registers(ir, "part", TYPE_F32, board->shape[DIM_ROW]);
            for (int i = 0; i < parts->count; i++) {
                ir_emit(ir, I_LOAD_SHARED, operand_registers(parts, i, 1),
                        board_at(board, total, plane, expr_int(ir, i), v), operand_of(ir, 4));
                ir_set(own, i ? fold_values(total->folds[plane], own, reg(parts, i)) : reg(parts, i));
            }
        }
    ir_end(ir);
}

static bool lower_all_reduce(Ir *ir, Stmt *stmt, void *context) {
    (void)context;
    if (stmt->kind != STMT_ALL_REDUCE) return false;
    Sharers sharers = {(int)stmt_value(stmt, 0)->value, (int)stmt_value(stmt, 1)->value};
    Buffer *board = ir_shared(
        ir, (Buffer){.name = "board",
                     .dtype = DTYPE_FP32,
                     .shape = {stmt->total->planes, sharers_warps(sharers), ir->geometry.tile_cols}});
    post_parts(ir, board, stmt->fragment, sharers);
    collect_parts(ir, board, stmt->total);
    return true;
}

void lower_all_reduces(Ir *ir) {
    ir_rewrite(ir, ir_thread_body(ir), lower_all_reduce, NULL);
}
