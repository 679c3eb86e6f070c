#include "engine/passes/output.h"

#include "base/numbers.h"

Run run_of_fragment(const Fragment *f, const Work *work, int v, int limit) {
    int tile_align = power_of_two_dividing(f->values->ir->geometry.tile_cols, limit);
    Run run = {.row = plus(plus(work->row, f->warp_row), plus(f->lane_row, f->rows[v])),
               .col = plus(plus(work->col, f->warp_col), plus(f->lane_col, f->cols[v])),
               .held = f->lane_holds,
               .count = fragment_run(f, v, tile_align)};
    for (int plane = 0; plane < f->planes; plane++)
        for (int i = 0; i < run.count; i++)
            run.values[plane][i] = fragment_value(f, plane, v + i);
    return run;
}

/* D's width is a multiple of the alignment, so an aligned piece is wholly inside it or wholly outside. */
static int piece_length(const Buffer *matrix, const Run *run) {
    return MIN(run->count, matrix->align / dtype_bytes(matrix->dtype));
}

Expr *is_column(Expr *col) {
    return both(is_less(expr_int(col->ir, -1), col), is_less(col, expr_int_arg(col->ir, INT_N)));
}

static void if_inside(const Buffer *matrix, const Run *run, int first) {
    Ir *ir = matrix->ir;
    Expr *inside = run->held;
    if (!expr_is(matrix->stride[DIM_ROW], 0))
        inside = both(inside, is_less(run->row, expr_int_arg(ir, INT_M)));
    if (!expr_is(matrix->stride[DIM_COL], 0)) inside = both(inside, is_column(plus(run->col, first)));
    ir_if(ir, inside);
}

void load_run(Buffer *matrix, Opcode opcode, Expr *batch, const Run *run, Expr *shift, Expr **values) {
    Ir *ir = matrix->ir;
    bool repeats = expr_is(matrix->stride[DIM_COL], 0);
    int length = repeats ? 1 : piece_length(matrix, run), bytes = length * dtype_bytes(matrix->dtype);
    for (int first = 0; first < (repeats ? 1 : run->count); first += length) {
        Buffer *words = ir_zeroed_words(ir, matrix->name, CEIL_DIV(bytes, 4));
        if_inside(matrix, run, first);
        ir_emit(
            ir, opcode, operand_registers(words, 0, words->count),
            operand_at(matrix, buffer_offset(matrix, batch, run->row, plus(plus(run->col, first), shift))),
            operand_of(ir, bytes));
        ir_end(ir);
        for (int i = 0; i < (repeats ? run->count : length); i++)
            values[first + i] = words_element(words, matrix->dtype, repeats ? 0 : i);
    }
}

void store_run(Expr *batch, const Run *run, int plane) {
    Ir *ir = batch->ir;
    Buffer *d = ir_global(ir, PTR_D);
    int length = piece_length(d, run);
    for (int first = 0; first < run->count; first += length) {
        if_inside(d, run, first);
        ir_emit(ir, I_STORE_GLOBAL, words_packed(ir, d->dtype, length, &run->values[plane][first]),
                operand_at(d, buffer_offset(d, batch, plus(run->row, plane), plus(run->col, first))),
                operand_of(ir, length * dtype_bytes(d->dtype)));
        ir_end(ir);
    }
}
