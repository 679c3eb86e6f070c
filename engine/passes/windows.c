/* Moving a warp's window between shared and global memory, in whole rows. */
#include "engine/passes/windows.h"

#include "base/numbers.h"

#include <assert.h>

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
void window_finish(const Stager *s, const Window *w) {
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
        epilogue_compute(ir, &run, 1, epilogue_load(ir, s->work->batch, &run, 1, true));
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

void window_copy_out(const Stager *s, const Window *w) {
    const Geometry *g = &s->ir->geometry;
    if (g->stores_by_tma && w->rows == g->window_rows && w->cols == g->window_cols) {
        store_by_tma(s, w);
        return;
    }
    copy_chunks(s, w);
    if (s->ir->spec.out_align < 16) copy_heads_and_tails(s, w);
}

enum { CHUNK_ELEMENTS = 8 }; /* of 16 bits */

static int chunks_of(const Window *w) {
    return w->rows * w->cols / CHUNK_ELEMENTS;
}

/* This lane's chunk number `step`. */
static Place chunk_place(Ir *ir, const Window *w, int step) {
    Expr *place = plus(ir->lane, step * WARP_THREADS);
    return (Place){over(place, w->cols / CHUNK_ELEMENTS), modulo(place, w->cols / CHUNK_ELEMENTS)};
}

Buffer *window_load_rows(const Stager *s, const Window *w, Buffer *matrix) {
    Ir *ir = s->ir;
    Buffer *chunks = ir_zeroed_words(ir, matrix->name, 4 * CEIL_DIV(chunks_of(w), WARP_THREADS));
    for (int step = 0; step < chunks->count / 4; step++) {
        Place at = chunk_place(ir, w, step);
        Expr *row = plus(w->d_row, at.row), *col = plus(w->d_col, times(at.index, CHUNK_ELEMENTS));
        ir_if(ir,
              both(is_less(at.row, w->rows), both(is_less(row, matrix->extent[DIM_ROW]), is_column(col))));
        ir_emit(ir, I_LOAD_GLOBAL, operand_registers(chunks, 4 * step, 4),
                operand_at(matrix, buffer_offset(matrix, s->work->batch, row, col)), operand_of(ir, 16));
        ir_end(ir);
    }
    return chunks;
}

void window_write_rows(const Stager *s, const Window *w, Buffer *chunks) {
    Ir *ir = s->ir;
    for (int step = 0; step < chunks->count / 4; step++) {
        Place at = chunk_place(ir, w, step);
        ir_if(ir, is_less(at.row, w->rows));
        ir_emit(ir, I_STORE_SHARED, operand_registers(chunks, 4 * step, 4),
                staged_at(s, w->buffers[0], at.row, times(at.index, CHUNK_ELEMENTS)), operand_of(ir, 16));
        ir_end(ir);
    }
}
