/* Folds A into D. Each step, a thread issues all its loads and then folds them into its own registers; the
 * block all-reduces once, at the end. Splits take steps in turn, so the whole grid reads one stretch of
 * memory.
 */
#include "base/numbers.h"
#include "engine/ir/words.h"
#include "engine/schedule/schedule.h"

typedef struct {
    Ir *ir;
    const ReductionGeometry *g;
    Axis axis;
    Expr *row, *col; /* of the thread's first element in a step */
    Fragment *partial;
} Folder;

/* The part of A that one step reads. */
typedef struct {
    Expr *offset;      /* of the thread's first element */
    Expr *rows, *cols; /* how many of them lie in A */
} Window;

typedef struct {
    Buffer *words;
    Expr *is_inside;
    int result; /* the value of the fragment that its first element goes to */
} Load;

static Fragment *fragment_of_folds(Ir *ir, const char *name, int count) {
    Fragment *f = ir_fragment(ir, name, ir->spec.fold_count, count);
    for (int plane = 0; plane < f->planes; plane++)
        f->folds[plane] = ir->spec.folds[plane];
    f->warp_row = f->warp_col = f->lane_row = f->lane_col = expr_int(ir, 0);
    f->warp = ir->warp;
    return f;
}

/* Every thread has a part of the result for each of its rows, or each of its columns, or of the only one. */
static Fragment *partial_results(const Folder *f) {
    Ir *ir = f->ir;
    const ReductionGeometry *g = f->g;
    Fragment *partial = fragment_of_folds(ir, "partial", g->thread_results);
    partial->warps = ir->geometry.footprint.threads / WARP_THREADS;
    if (f->axis != AXIS_ALL) partial->lane_col = f->axis == AXIS_ROWS ? f->row : f->col;
    for (int v = 0; v < partial->count; v++) {
        partial->cols[v] = f->axis == AXIS_ROWS ? v * g->threads_m
                                                : v / g->vector * g->vector * g->threads_n + v % g->vector;
        for (int plane = 0; plane < partial->planes; plane++)
            ir_set(fragment_value(partial, plane, v), expr_f32(ir, fold_neutral(partial->folds[plane])));
    }
    return partial;
}

static Fragment *block_results(Ir *ir) {
    const Geometry *g = &ir->geometry;
    int lanes = g->reduction.holding_lanes;
    Fragment *f = fragment_of_folds(ir, "result", g->footprint.accumulators / g->planes);
    f->warps = g->footprint.math_warps;
    f->warp_holds = is_less(ir->warp, f->warps);
    f->lane_holds = is_less(ir->lane, lanes);
    f->holding_lanes = lanes;
    f->warp_col = times(ir->warp, lanes);
    f->lane_col = modulo(ir->lane, lanes);
    for (int v = 0; v < f->count; v++)
        f->cols[v] = v * f->warps * lanes;
    return f;
}

static Window locate_step(const Folder *f, const Work *work, Expr *step) {
    Ir *ir = f->ir;
    Expr *down = step, *along = step;
    if (f->axis == AXIS_ALL) {
        Divisor in_row = divisor_arg(ir, INT_STEPS_IN_ROW);
        down = ir_let("down", divided(step, in_row));
        along = ir_let_upto("along", minus(step, times(down, in_row.value)), MAX_EXTENT);
    }
    Expr *row =
        f->axis == AXIS_ROWS ? work->col : ir_let_upto("first_row", times(down, f->g->step_rows), MAX_EXTENT);
    Expr *col = f->axis == AXIS_COLS ? work->col : ir_let("first_col", times(along, f->g->step_cols));
    Expr *rows = lesser(minus(expr_int_arg(ir, INT_K), row), f->g->step_rows);
    Expr *cols = lesser(minus(expr_wide_arg(ir, WIDE_ROW_LENGTH), col), f->g->step_cols);
    Expr *offset = buffer_offset(ir_global(ir, PTR_A), expr_int(ir, 0), plus(row, f->row), plus(col, f->col));
    return (Window){ir_let("offset", offset), ir_let_upto("rows", rows, f->g->step_rows),
                    ir_let_upto("cols", cols, f->g->step_cols)};
}

/* A word of elements that are all the fold's neutral value. */
static uint32_t neutral_word(Fold fold, DType dtype) {
    static const uint32_t infinities[] = {
        [DTYPE_BF16] = 0x7f807f80, [DTYPE_FP16] = 0x7c007c00, [DTYPE_FP32] = 0x7f800000};
    uint32_t signs = dtype == DTYPE_FP32 ? 0x80000000 : 0x80008000;
    return fold == FOLD_SUM ? 0 : infinities[dtype] | (fold == FOLD_MAX ? signs : 0);
}

/* A vector is wholly inside A or wholly outside, where it reads as the first fold's neutral value. */
static Load issue_load(const Folder *f, const Window *w, int index) {
    Ir *ir = f->ir;
    const ReductionGeometry *g = f->g;
    Buffer *a = ir_global(ir, PTR_A);
    int in_row = g->step_cols / g->threads_n / g->vector, bytes = g->vector * dtype_bytes(a->dtype);
    int down = index / in_row, along = index % in_row;
    Expr *row = expr_int(ir, down * g->threads_m), *col = expr_int(ir, along * g->threads_n * g->vector);
    Load load = {ir_registers(ir, "words", TYPE_BITS, CEIL_DIV(bytes, 4)),
                 both(is_less(plus(f->row, row), w->rows), is_less(plus(f->col, col), w->cols)),
                 f->axis == AXIS_ROWS   ? down
                 : f->axis == AXIS_COLS ? along * g->vector
                                        : 0};
    for (int i = 0; i < load.words->count; i++)
        ir_set(reg(load.words, i), expr_bits(ir, neutral_word(ir->spec.folds[0], a->dtype)));
    ir_if(ir, load.is_inside);
    ir_emit(ir, I_LOAD_GLOBAL, operand_registers(load.words, 0, load.words->count),
            operand_at(a, plus(w->offset, buffer_offset(a, expr_int(ir, 0), row, col))),
            operand_of(ir, bytes));
    ir_end(ir);
    return load;
}

static Expr *fold_elements(Fold fold, Buffer *words, int first, int count) {
    if (count == 1) return words_element(words, words->ir->spec.dtype, first);
    Expr *low = fold_elements(fold, words, first, count / 2);
    return fold_values(fold, low, fold_elements(fold, words, first + count / 2, count / 2));
}

/* It selects, since a branch could draw the fold up between the loads. */
static void fold_load(const Folder *f, const Load *load, int plane) {
    Fold fold = f->partial->folds[plane];
    int together = f->axis == AXIS_COLS ? 1 : f->g->vector;
    for (int i = 0; i < f->g->vector; i += together) {
        Expr *own = fragment_value(f->partial, plane, load->result + i);
        Expr *x = ir_let("x", fold_elements(fold, load->words, i, together));
        if (plane > 0) x = choose(load->is_inside, x, expr_f32(f->ir, fold_neutral(fold)));
        ir_set(own, fold_values(fold, own, x));
    }
}

static void fold_steps(const Folder *f, const Work *work) {
    Ir *ir = f->ir;
    Load *loads = ARENA_NEW(ir->arena, Load, f->g->loads);
    Expr *step = ir_for(ir, "step", work->split, expr_int_arg(ir, INT_K_TILES), work->splits);
    Window window = locate_step(f, work, step);
    for (int i = 0; i < f->g->loads; i++)
        loads[i] = issue_load(f, &window, i);
    for (int i = 0; i < f->g->loads; i++)
        for (int plane = 0; plane < f->partial->planes; plane++)
            fold_load(f, &loads[i], plane);
    ir_end(ir);
}

void schedule_reduction(Ir *ir) {
    const ReductionGeometry *g = &ir->geometry.reduction;
    Folder f = {ir,
                g,
                ir->spec.axis,
                ir_let("row", over(ir->thread, g->threads_n)),
                ir_let("col", times(modulo(ir->thread, g->threads_n), g->vector)),
                NULL};
    Work work = schedule_work(ir, schedule_ticket(ir));
    /* D is one row of tiles, so finding a tile needs no division. */
    work.batch = work.row = expr_int(ir, 0);
    work.col = ir_let_upto("first_result", times(work.tile, ir->geometry.tile_cols), MAX_EXTENT);
    schedule_await_predecessor(ir, 1, &work.col);
    schedule_admit_successor(ir, PDL_EARLY);

    Fragment *results = block_results(ir);
    f.partial = partial_results(&f);
    fold_steps(&f, &work);
    schedule_admit_successor(ir, PDL_LATE);
    ir_all_reduce(ir, f.partial, g->sharers, results);
    ir_epilogue(ir, ir_grid_reduce(ir, results, &work, NULL), &work, NULL, NULL);
    ir_end(ir);
    ir_end(ir);
}
