/* The epilogue through shared memory. Each warp passes its part of the tile through buffers of its own, one
 * window at a time: in as the tensor cores left it, out in whole rows. */
#include "base/numbers.h"
#include "engine/passes/output.h"

#include <assert.h>

enum { MAX_WINDOWS = 8, MAX_WINDOW_VALUES = 256, SPARE_TO_LOAD_AHEAD = 72 };

typedef struct {
    Ir *ir;
    const Fragment *fragment;
    const Work *work;
    Expr *stage;
    Expr *first_line; /* of this warp's part of each buffer */
    int planes;       /* that are staged */
    Buffer *buffers[MAX_WINDOWS][2];
} Stager;

typedef struct {
    int row, col, rows, cols; /* in the fragment's own coordinates */
    Expr *d_row, *d_col;
    Buffer *const *buffers; /* by plane */
    Run *runs;              /* with smem_epilogue=output: its values, and what they need */
    int run_count;
    Inputs *inputs;
} Window;

static void declare_buffers(Stager *s, const Stmt *epilogue) {
    Ir *ir = s->ir;
    const Config *c = &ir->spec.config;
    const Geometry *g = &ir->geometry;
    int buffers = g->windows * s->planes;
    for (int i = 0; i < buffers; i++)
        s->buffers[i / s->planes][i % s->planes] = ir_shared(
            ir, (Buffer){.name = arena_printf(ir->arena, "window%d", i),
                         .dtype = c->smem_epilogue == STAGE_ACCUMULATOR ? DTYPE_FP32 : ir->spec.out_dtype,
                         .shape = {epilogue->operand_count ? c->stages : 1, g->staging_warps * g->window_rows,
                                   g->window_cols},
                         .slab_bytes = g->window_slab_bytes,
                         .layer_bytes = epilogue->operand_count ? g->footprint.stage_bytes : 0,
                         .swizzled = c->smem_swizzle,
                         .sharers = SCOPE_WARP,
                         .pipeline = epilogue->operand_count ? epilogue->pipeline : NULL,
                         .within = c->smem_reuse ? epilogue->pipeline->memory : NULL,
                         .offset = c->smem_reuse ? g->exchange_bytes + i * g->staging_bytes / buffers : 0});
}

static Operand staged_at(const Stager *s, Buffer *buffer, Expr *row, Expr *col) {
    return operand_at(buffer, buffer_offset(buffer, s->stage, plus(s->first_line, row), col));
}

static bool in_window(const Fragment *f, const Window *w, int v) {
    return v >= 0 && f->rows[v] >= w->row && f->rows[v] < w->row + w->rows && f->cols[v] >= w->col &&
           f->cols[v] < w->col + w->cols;
}

/* A lane's pair of values is its share of an 8x8 matrix, and stmatrix writes up to four of those. */
static void write_matrices(const Stager *s, const Window *w, Expr *const *values) {
    Ir *ir = s->ir;
    const Fragment *f = s->fragment;
    int pairs[MAX_WINDOW_VALUES / 2], total = 0;
    for (int v = 0; v < f->count; v += 2)
        if (in_window(f, w, v)) pairs[total++] = v;
    for (int first = 0, count; first < total; first += count) {
        const int *v = &pairs[first];
        assert(total - first >= 2);
        count = total - first >= 4 ? 4 : 2;
        Expr *row = plus(modulo(ir->lane, 8), f->rows[v[0]] - w->row),
             *col = expr_int(ir, f->cols[v[0]] - w->col);
        Expr *halves[8];
        for (int bit = 1; bit < count; bit *= 2) {
            Expr *is_set = modulo(over(ir->lane, 8 * bit), 2);
            row = plus(row, times(is_set, f->rows[v[bit]] - f->rows[v[0]]));
            col = plus(col, times(is_set, f->cols[v[bit]] - f->cols[v[0]]));
        }
        for (int i = 0; i < 2 * count; i++)
            halves[i] = values[v[i / 2] + i % 2];
        ir_emit(ir, I_STORE_MATRIX, words_packed(ir, w->buffers[0]->dtype, 2 * count, halves),
                staged_at(s, w->buffers[0], row, col), operand_of(ir, count), operand_of(ir, f->transposed));
    }
}

static void write_pairs(const Stager *s, const Window *w, Expr *const *values) {
    const Fragment *f = s->fragment;
    for (int v = 0; v < f->count; v += 2)
        if (in_window(f, w, v))
            ir_emit(s->ir, I_STORE_SHARED, words_packed(s->ir, w->buffers[0]->dtype, 2, &values[v]),
                    staged_at(s, w->buffers[0], plus(f->lane_row, f->rows[v] - w->row),
                              plus(f->lane_col, f->cols[v] - w->col)),
                    operand_of(s->ir, 4));
}

/* The swizzle alone leaves neighbouring rows of 32-bit values on the same banks. So stores go in twos, which
 * the lanes of every other row make in the opposite order. */
static void write_words(const Stager *s, const Window *w, Buffer *buffer, Expr *const *values) {
    Ir *ir = s->ir;
    const Fragment *f = s->fragment;
    int length = f->transposed ? 1 : 2, row_step = f->transposed, col_step = f->transposed ? 0 : 16;
    Expr *odd_row = modulo(over(f->lane_row, 1 + row_step), 2);
    for (int v = 0; v < f->count; v += length) {
        if (!in_window(f, w, v)) continue;
        int row = f->rows[v] - w->row, col = f->cols[v] - w->col;
        int step = (f->transposed ? row : col / 16) % 2 ? -1 : 1;
        int other = fragment_find(f, f->rows[v] + step * row_step, f->cols[v] + step * col_step);
        Expr *trades = times(odd_row, buffer->swizzled && in_window(f, w, other)), *words[2];
        for (int i = 0; i < length; i++)
            words[i] = expr_is(trades, 0) ? values[v + i] : choose(trades, values[other + i], values[v + i]);
        ir_emit(ir, I_STORE_SHARED, operand_values(ir, length, words),
                staged_at(s, buffer, plus(plus(f->lane_row, row), times(trades, step * row_step)),
                          plus(plus(f->lane_col, col), times(trades, step * col_step))),
                operand_of(ir, 4 * length));
    }
}

static void stage_accumulators(const Stager *s, const Window *w) {
    const Fragment *f = s->fragment;
    for (int plane = 0; plane < s->planes; plane++)
        write_words(s, w, w->buffers[plane], operand_registers(f->values, plane * f->count, f->count).values);
}

static int run_length(const Fragment *f) {
    return f->transposed ? 1 : 2;
}

static void load_inputs(const Stager *s, Window *w) {
    const Fragment *f = s->fragment;
    w->runs = ARENA_NEW(s->ir->arena, Run, f->count);
    for (int v = 0; v < f->count; v += run_length(f))
        if (in_window(f, w, v)) w->runs[w->run_count++] = run_of_fragment(f, s->work, v, run_length(f));
    w->inputs = epilogue_load(s->ir, s->work->batch, w->runs, w->run_count);
}

static void stage_results(const Stager *s, const Window *w) {
    const Fragment *f = s->fragment;
    Expr *results[MAX_WINDOW_VALUES] = {0};
    int length = run_length(f);
    assert(w->runs);
    epilogue_compute(s->ir, w->runs, w->run_count, w->inputs);
    for (int v = 0, taken = 0; v < f->count; v++)
        if (in_window(f, w, v)) results[v] = w->runs[taken / length].values[0][taken % length], taken++;
    if (w->buffers[0]->dtype == DTYPE_FP32)
        write_words(s, w, w->buffers[0], results);
    else if (s->ir->spec.arch >= instructions[I_STORE_MATRIX].min_arch)
        write_matrices(s, w, results);
    else
        write_pairs(s, w, results);
}

/* Deals the rows x per_row places of a window out to the lanes, and opens the body for one of them. */
typedef struct {
    Expr *row, *index;
} Place;

static Place open_places(Ir *ir, int rows, int per_row) {
    Expr *step = ir_for(ir, "step", 0, CEIL_DIV(rows * per_row, WARP_THREADS), 1);
    Expr *place = plus(times(step, WARP_THREADS), ir->lane);
    ir_if(ir, is_less(place, rows * per_row));
    return (Place){over(place, per_row), modulo(place, per_row)};
}

static void close_places(Ir *ir) {
    ir_end(ir);
    ir_end(ir);
}

static Buffer *read_staged(const Stager *s, Buffer *buffer, Expr *row, Expr *const *byte_offsets, int count,
                           int bytes) {
    int words = CEIL_DIV(bytes, 4);
    Buffer *registers = ir_registers(s->ir, "staged", TYPE_BITS, count * words);
    for (int i = 0; i < count; i++)
        ir_emit(s->ir, I_LOAD_SHARED, operand_registers(registers, i * words, words),
                staged_at(s, buffer, row, over(byte_offsets[i], dtype_bytes(buffer->dtype))),
                operand_of(s->ir, bytes));
    return registers;
}

/* One slab at a time: a quarter of a warp then reads two rows, whose swizzles interleave. */
static void finish_accumulators(const Stager *s, const Window *w) {
    Ir *ir = s->ir;
    int length = 16 / dtype_bytes(ir->spec.out_dtype), slab_cols = ir->geometry.window_slab_bytes / 4;
    assert(length <= 8);
    for (int first = 0; first < w->cols; first += slab_cols) {
        Place at = open_places(ir, w->rows, MIN(slab_cols, w->cols - first) / length);
        Expr *col = plus(times(at.index, length), first),
             *halves[] = {times(col, 4), plus(times(col, 4), 16)};
        Run run = {.row = plus(w->d_row, at.row),
                   .col = plus(w->d_col, col),
                   .held = expr_int(ir, 1),
                   .count = length};
        for (int plane = 0; plane < s->planes; plane++) {
            Buffer *words = read_staged(s, w->buffers[plane], at.row, halves, length / 4, 16);
            for (int i = 0; i < length; i++)
                run.values[plane][i] = words_element(words, DTYPE_FP32, i);
        }
        epilogue_compute(ir, &run, 1, epilogue_load(ir, s->work->batch, &run, 1));
        store_run(s->work->batch, &run, 0);
        close_places(ir);
    }
}

/* One row of a window in D: `head` bytes up to a 16-byte boundary, whole chunks, then a tail up to `width`.
 */
typedef struct {
    Expr *offset, *head, *width;
} Line;

static Line locate_line(const Stager *s, const Window *w, Expr *row) {
    Ir *ir = s->ir;
    Buffer *d = ir_global(ir, PTR_D);
    Expr *d_row = plus(w->d_row, row), *offset = buffer_offset(d, s->work->batch, d_row, w->d_col);
    Expr *cols = greater(lesser(minus(d->extent[DIM_COL], w->d_col), w->cols), 0);
    Expr *to_boundary = modulo(times(plus(offset, expr_misalignment(ir, d)), -1), 16);
    return (Line){offset, times(over(to_boundary, d->align), d->align),
                  choose(is_less(d_row, d->extent[DIM_ROW]), times(cols, dtype_bytes(d->dtype)), 0)};
}

static void copy_chunks(const Stager *s, const Window *w) {
    Ir *ir = s->ir;
    Buffer *d = ir_global(ir, PTR_D);
    int chunks = w->cols * dtype_bytes(d->dtype) / 16;
    /* Lanes idle rather than start the next row within a slab, where they would meet on the same banks. */
    Place at = open_places(ir, w->rows, ROUND_UP(chunks, w->buffers[0]->slab_bytes / 16));
    ir_if(ir, is_less(at.index, chunks));
    Line line = locate_line(s, w, at.row);
    Expr *start = plus(line.head, times(at.index, 16));
    Expr *covering[] = {times(at.index, 16), times(modulo(plus(at.index, 1), chunks), 16)};
    Buffer *words = read_staged(s, w->buffers[0], at.row, covering, d->align == 16 ? 1 : 2, 16);
    Operand chunk = d->align == 16 ? operand_registers(words, 0, 4) : words_realigned(words, line.head);
    ir_if(ir, is_less(plus(start, 15), line.width));
    ir_emit(ir, I_STORE_GLOBAL, chunk, operand_at(d, plus(line.offset, start)), operand_of(ir, 16));
    ir_end(ir);
    ir_end(ir);
    close_places(ir);
}

static void copy_heads_and_tails(const Stager *s, const Window *w) {
    Ir *ir = s->ir;
    Buffer *d = ir_global(ir, PTR_D);
    int pieces = 16 / d->align;
    Place at = open_places(ir, w->rows, 2 * pieces);
    Line line = locate_line(s, w, at.row);
    Expr *is_tail = over(at.index, pieces);
    Expr *tail = plus(line.head, times(over(greater(minus(line.width, line.head), 0), 16), 16));
    Expr *start = plus(choose(is_tail, tail, 0), times(modulo(at.index, pieces), d->align));
    ir_if(ir, is_less(start, choose(is_tail, line.width, lesser(line.head, line.width))));
    Buffer *words = read_staged(s, w->buffers[0], at.row, &start, 1, d->align);
    ir_emit(ir, I_STORE_GLOBAL, operand_registers(words, 0, words->count),
            operand_at(d, plus(line.offset, start)), operand_of(ir, d->align));
    ir_end(ir);
    close_places(ir);
}

static void copy_pieces(const Stager *s, const Window *w) {
    Ir *ir = s->ir;
    Buffer *d = ir_global(ir, PTR_D);
    Place at = open_places(ir, w->rows, w->cols * dtype_bytes(d->dtype) / d->align);
    Expr *start = times(at.index, d->align), *row = plus(w->d_row, at.row);
    Expr *col = plus(w->d_col, over(start, dtype_bytes(d->dtype)));
    Buffer *words = read_staged(s, w->buffers[0], at.row, &start, 1, d->align);
    ir_if(ir, both(is_less(row, d->extent[DIM_ROW]), is_column(col)));
    ir_emit(ir, I_STORE_GLOBAL, operand_registers(words, 0, words->count),
            operand_at(d, buffer_offset(d, s->work->batch, row, col)), operand_of(ir, d->align));
    ir_end(ir);
    close_places(ir);
}

/* The map of an interleaved D cannot clip at the ends of a row, so windows that reach them go piece by piece.
 */
static void store_by_tma(const Stager *s, const Window *w) {
    Ir *ir = s->ir;
    Buffer *d = ir_global(ir, PTR_D);
    Expr *box[] = {w->d_col, w->d_row, s->work->batch}, *by_tma = expr_int(ir, 1), *zero = expr_int(ir, 0);
    if (spec_shifts_n(&ir->spec)) {
        Expr *class_start =
            ir_let_upto("class_start", times(s->work->batch, d->stride[DIM_LAYER]), MAX_EXTENT / 2);
        box[0] = plus(class_start, w->d_col), box[2] = zero;
        by_tma = both(is_column(w->d_col), is_column(plus(w->d_col, w->cols - 1)));
        ir_if(ir, is_not(by_tma));
        copy_pieces(s, w);
        ir_end(ir);
    }
    ir_if(ir, by_tma);
    ir_if(ir, expr_elect(ir));
    ir_emit(ir, I_TMA_STORE,
            operand_at(w->buffers[0], buffer_tile_offset(w->buffers[0], s->stage, s->first_line, zero)),
            (Operand){.buffer = d}, operand_values(ir, RANK, box),
            operand_of(ir, expr_wide_arg(ir, WIDE_POLICY_D)));
    ir_end(ir);
    ir_end(ir);
    ir_emit_bare(ir, I_TMA_COMMIT);
}

static void pass_through(const Stager *s, const Window *w) {
    const Geometry *g = &s->ir->geometry;
    assert(w->buffers[0] && w->buffers[s->planes - 1]);
    if (s->ir->spec.config.smem_epilogue == STAGE_ACCUMULATOR) {
        stage_accumulators(s, w);
        finish_accumulators(s, w);
        return;
    }
    stage_results(s, w);
    if (g->stores_by_tma && w->rows == g->window_rows && w->cols == g->window_cols) {
        store_by_tma(s, w);
        return;
    }
    copy_chunks(s, w);
    if (s->ir->spec.out_align < 16) copy_heads_and_tails(s, w);
}

void epilogue_staged(Ir *ir, const Stmt *epilogue) {
    const Geometry *g = &ir->geometry;
    const Fragment *f = epilogue->fragment;
    Stager s = {.ir = ir,
                .fragment = f,
                .work = epilogue->work,
                .stage = epilogue->operand_count ? stmt_value(epilogue, 0) : expr_int(ir, 0),
                .first_line = times(ir->warp, g->window_rows),
                .planes = ir->spec.config.smem_epilogue == STAGE_ACCUMULATOR ? f->planes : 1};
    declare_buffers(&s, epilogue);

    Window *windows = ARENA_NEW(ir->arena, Window, f->count);
    int rows = 0, cols = 0, count = 0;
    for (int v = 0; v < f->count; v++)
        rows = MAX(rows, f->rows[v] / 8 * 8 + 8), cols = MAX(cols, f->cols[v] / 8 * 8 + 8);
    for (int col = 0; col < cols; col += g->window_cols)
        for (int row = 0; row < rows; row += g->window_rows) {
            if (fragment_find(f, row, col) < 0) continue; /* another warp's */
            windows[count] = (Window){.row = row,
                                      .col = col,
                                      .rows = MIN(g->window_rows, rows - row),
                                      .cols = MIN(g->window_cols, cols - col),
                                      .d_row = plus(plus(s.work->row, f->warp_row), row),
                                      .d_col = plus(plus(s.work->col, f->warp_col), col),
                                      .buffers = s.buffers[count % g->windows]};
            count++;
        }

    /* A window's inputs are loaded while the one before is written, where registers allow. */
    int ahead = g->footprint.registers - f->values->count >= SPARE_TO_LOAD_AHEAD;
    for (int i = -ahead; i < count; i++) {
        if (ir->spec.config.smem_epilogue == STAGE_OUTPUT && i + ahead < count)
            load_inputs(&s, &windows[i + ahead]);
        if (i >= 0) pass_through(&s, &windows[i]);
    }
}
