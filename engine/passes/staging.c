/* The epilogue through shared memory. Each warp passes its part of the tile through buffers of its own, one
 * window at a time: in as the tensor cores left it, out in whole rows. */
#include "base/numbers.h"
#include "engine/passes/windows.h"

#include <assert.h>

enum { MAX_WINDOW_VALUES = 256, SPARE_TO_LOAD_AHEAD = 72 };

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

static bool in_window(const Fragment *f, const Window *w, int v) {
    return v >= 0 && f->rows[v] >= w->row && f->rows[v] < w->row + w->rows && f->cols[v] >= w->col &&
           f->cols[v] < w->col + w->cols;
}

/* A lane's pair of values is its share of an 8x8 matrix, and one instruction moves up to four of those. */
static void move_matrices(const Stager *s, const Window *w, Opcode opcode, Expr **values) {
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
        Buffer *loaded = opcode == I_LOAD_MATRIX ? ir_registers(ir, "matrices", TYPE_BITS, count) : NULL;
        for (int i = 0; i < 2 * count; i++) {
            if (loaded) values[v[i / 2] + i % 2] = words_element(loaded, w->buffers[0]->dtype, i);
            halves[i] = values[v[i / 2] + i % 2];
        }
        ir_emit(ir, opcode,
                loaded ? operand_registers(loaded, 0, count)
                       : words_packed(ir, w->buffers[0]->dtype, 2 * count, halves),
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
    /* In the fragment's own order, a load would use half of each sector. */
    const KernelSpec *spec = &s->ir->spec;
    bool by_rows = spec->out_align == 16 && dtype_bytes(spec->out_dtype) == 2;
    if (by_rows && spec->reads_c) w->chunks[PTR_C] = window_load_rows(s, w, ir_global(s->ir, PTR_C));
    if (by_rows && epilogue_has(&spec->epilogue, STEP_RESIDUAL))
        w->chunks[PTR_RESIDUAL] = window_load_rows(s, w, ir_global(s->ir, PTR_RESIDUAL));
    w->inputs = epilogue_load(s->ir, s->work->batch, w->runs, w->run_count, !by_rows);
}

static void take_rows(const Stager *s, const Window *w, Pointer pointer) {
    Expr *values[MAX_WINDOW_VALUES] = {0};
    int length = run_length(s->fragment);
    window_write_rows(s, w, w->chunks[pointer]);
    move_matrices(s, w, I_LOAD_MATRIX, values);
    for (int v = 0, taken = 0; v < s->fragment->count; v++)
        if (values[v]) w->inputs[taken / length].of[pointer].values[0][taken % length] = values[v], taken++;
}

static void stage_results(const Stager *s, const Window *w) {
    const Fragment *f = s->fragment;
    Expr *results[MAX_WINDOW_VALUES] = {0};
    int length = run_length(f);
    assert(w->runs);
    for (Pointer pointer = PTR_C; pointer <= PTR_RESIDUAL; pointer++)
        if (w->chunks[pointer]) take_rows(s, w, pointer);
    epilogue_compute(s->ir, w->runs, w->run_count, w->inputs);
    for (int v = 0, taken = 0; v < f->count; v++)
        if (in_window(f, w, v)) results[v] = w->runs[taken / length].values[0][taken % length], taken++;
    if (w->buffers[0]->dtype == DTYPE_FP32)
        write_words(s, w, w->buffers[0], results);
    else if (s->ir->spec.arch >= instructions[I_STORE_MATRIX].min_arch)
        move_matrices(s, w, I_STORE_MATRIX, results);
    else
        write_pairs(s, w, results);
}

static void pass_through(const Stager *s, const Window *w) {
    assert(w->buffers[0] && w->buffers[s->planes - 1]);
    if (s->ir->spec.config.smem_epilogue == STAGE_ACCUMULATOR) {
        stage_accumulators(s, w);
        window_finish(s, w);
        return;
    }
    stage_results(s, w);
    window_copy_out(s, w);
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
