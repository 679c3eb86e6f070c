#include "engine/schedule/unaligned.h"

#include "base/numbers.h"
#include "engine/ir/words.h"

/* A tile as slabs of lines, in the order that they are stored. */
typedef struct {
    Ir *ir;
    Buffer *staged, *overflow, *source;
    Expr *stage, *const *origin;
    int inner, outer, element;
    int slabs, lines, chunks; /* the last in one line of a slab */
    int period;               /* lines this far apart are misaligned alike */
} Tile;

static Tile tile_of(Buffer *staged, Buffer *overflow, Expr *stage, const Operand *from) {
    int inner = buffer_inner_dim(staged), outer = buffer_outer_dim(staged),
        element = dtype_bytes(staged->dtype);
    return (Tile){staged->ir,
                  staged,
                  overflow,
                  from->buffer,
                  stage,
                  from->values,
                  inner,
                  outer,
                  element,
                  staged->shape[inner] * element / staged->slab_bytes,
                  staged->shape[outer],
                  staged->slab_bytes / 16,
                  16 / from->buffer->align};
}

/* Bytes into the source, of the start of a line of the whole matrix. */
static Expr *line_start(const Tile *t, Expr *layer, Expr *line) {
    Expr *at[RANK] = {layer};
    at[t->outer] = line, at[t->inner] = expr_int(t->ir, 0);
    return buffer_offset(t->source, layer, at[DIM_ROW], at[DIM_COL]);
}

static Expr *first_alike(const Tile *t, Expr *line) {
    return line_start(t, t->origin[DIM_LAYER], plus(t->origin[t->outer], modulo(line, t->period)));
}

static Expr *shift_of(const Tile *t, Expr *line) {
    Expr *bytes = modulo(plus(first_alike(t, line), expr_misalignment(t->ir, t->source)), 16);
    return times(over(bytes, t->source->align), t->source->align);
}

static Operand chunk_at(const Tile *t, int slab, Expr *line, Expr *chunk) {
    Expr *at[RANK] = {t->stage};
    at[t->outer] = line, at[t->inner] = times(plus(chunk, slab * t->chunks), 16 / t->element);
    return operand_at(t->staged, buffer_offset(t->staged, t->stage, at[DIM_ROW], at[DIM_COL]));
}

static Operand overflow_at(const Tile *t, int slab, Expr *line) {
    return operand_at(t->overflow,
                      buffer_offset(t->overflow, t->stage, plus(line, slab * t->lines), expr_int(t->ir, 0)));
}

/* Nothing past the end of the line or of the matrix is read: those bytes become zeros. */
static void load_chunk(const Tile *t, Operand to, int slab, Expr *line, Expr *chunk, bool is_inner) {
    Ir *ir = t->ir;
    int slab_length = t->staged->slab_bytes / t->element;
    Expr *zero = expr_int(ir, 0), *shift = shift_of(t, line),
         *along = plus(t->origin[t->inner], slab * slab_length);
    Expr *left = times(lesser(minus(t->source->extent[t->inner], along), slab_length), t->element);
    Expr *bytes =
        choose(is_less(zero, left), greater(lesser(minus(plus(left, shift), times(chunk, 16)), 16), 0), 0);
    Expr *exists = is_less(plus(t->origin[t->outer], line), t->source->extent[t->outer]);
    Expr *start = plus(first_alike(t, line), line_start(t, zero, times(over(line, t->period), t->period)));
    Expr *offset = minus(plus(start, plus(times(along, t->element), times(chunk, 16))), shift);
    ir_if(ir, is_less(line, t->lines));
    ir_emit(ir, I_COPY_ASYNC_L2, to, operand_at(t->source, offset), operand_of(ir, 16),
            operand_of(ir, choose(exists, is_inner ? expr_int(ir, 16) : bytes, 0)));
    ir_end(ir);
}

static void load_lines(const Tile *t, bool is_inner) {
    Expr *lane = t->ir->lane, *chunk = modulo(lane, t->chunks);
    Expr *first = times(ir_for(t->ir, "lines", 0, CEIL_DIV(t->lines, WARP_THREADS), 1), WARP_THREADS);
    for (int slab = 0; slab < t->slabs; slab++) {
        for (int next = 0; next < WARP_THREADS; next += WARP_THREADS / t->chunks) {
            Expr *line = plus(plus(first, over(lane, t->chunks)), next);
            load_chunk(t, chunk_at(t, slab, line, chunk), slab, line, chunk, is_inner);
        }
        Expr *line = plus(first, lane);
        load_chunk(t, overflow_at(t, slab, line), slab, line, expr_int(t->ir, t->chunks), is_inner);
    }
    ir_end(t->ir);
}

/* A copy of varying size takes several instructions more, so only tiles near a line's end have those. */
void load_covering_chunks(Buffer *staged, Buffer *overflow, Expr *stage, const Operand *from) {
    Tile t = tile_of(staged, overflow, stage, from);
    Expr *reach = plus(t.origin[t.inner], staged->shape[t.inner] + 16 / t.element - 1);
    for (int is_inner = 1; is_inner >= 0; is_inner--) {
        ir_if(t.ir, is_equal(is_less(reach, t.source->extent[t.inner]), is_inner));
        load_lines(&t, is_inner);
        ir_end(t.ir);
    }
}

enum { CHUNKS_AT_ONCE = 2 }; /* for a thread, beside its accumulators */

/* A line's chunks belong to one warp, which reads them all before it writes any. */
void realign_stage(Buffer *staged, Buffer *overflow, Expr *stage, const Operand *from, int threads) {
    Tile t = tile_of(staged, overflow, stage, from);
    Ir *ir = t.ir;
    Expr *thread = ir_let_upto("realigner", ir->thread, threads - 1), *chunk = modulo(thread, t.chunks);
    int lines_at_once = threads / t.chunks, in_slab = CEIL_DIV(t.lines, lines_at_once),
        steps = t.slabs * in_slab;
    for (int first = 0; first < steps; first += CHUNKS_AT_ONCE) {
        Buffer *words[CHUNKS_AT_ONCE];
        for (int writes = 0; writes <= 1; writes++) {
            for (int step = first; step < MIN(first + CHUNKS_AT_ONCE, steps); step++) {
                Expr *line = plus(over(thread, t.chunks), step % in_slab * lines_at_once);
                Operand own = chunk_at(&t, step / in_slab, line, chunk), size = operand_of(ir, 16);
                Buffer **w = &words[step - first];
                if (!writes) *w = ir_zeroed_words(ir, "words", 8);
                ir_if(ir, is_less(line, t.lines));
                if (writes) {
                    ir_emit(ir, I_STORE_SHARED, words_realigned(*w, shift_of(&t, line)), own, size);
                } else {
                    Operand next = chunk_at(&t, step / in_slab, line, modulo(plus(chunk, 1), t.chunks));
                    Operand last = overflow_at(&t, step / in_slab, line);
                    Expr *offset = choose(is_less(chunk, t.chunks - 1), plus(next.values[0], staged->offset),
                                          plus(last.values[0], overflow->offset));
                    ir_emit(ir, I_LOAD_SHARED, operand_registers(*w, 0, 4), own, size);
                    ir_emit(ir, I_LOAD_SHARED, operand_registers(*w, 4, 4),
                            operand_at(staged->within, offset), size);
                }
                ir_end(ir);
            }
            if (!writes) ir_emit_bare(ir, I_SYNC_WARP);
        }
    }
}

void clear_neighbours(Buffer *staged, Expr *stage, Expr *k, int threads) {
    Ir *ir = staged->ir;
    int tile_k = staged->shape[DIM_COL];
    Expr *depth = expr_int_arg(ir, INT_K);
    ir_if(ir, either(is_less(k, 0), is_less(depth, plus(k, tile_k))));
    Expr *place = ir_for(ir, "place", ir->thread, staged->shape[DIM_ROW] * tile_k, threads),
         *col = modulo(place, tile_k);
    ir_if(ir, either(is_less(plus(k, col), 0), is_not(is_less(plus(k, col), depth))));
    ir_emit(ir, I_STORE_SHARED, operand_of(ir, expr_bits(ir, 0)),
            operand_at(staged, buffer_offset(staged, stage, over(place, tile_k), col)),
            operand_of(ir, dtype_bytes(staged->dtype)));
    ir_end(ir);
    ir_end(ir);
    publish_stage(ir, threads);
    ir_end(ir);
}

void publish_stage(Ir *ir, int threads) {
    ir_emit_bare(ir, I_FENCE_PROXY);
    ir_emit(ir, I_SYNC_THREADS, operand_of(ir, 1), operand_of(ir, threads));
}
