/* Turns a scheduled nest into IR. The block fills a ring of stages by cp.async, some K tiles ahead, and each
 * thread fills its registers from the ring one step ahead, across the ends of tiles too. */
#include "base/numbers.h"
#include "engine/schedule/nest.h"
#include "engine/schedule/schedule.h"

#include <assert.h>

/* A, or one plane of B, on its way to the arithmetic. */
typedef struct {
    Direction side;
    Buffer *global, *shared, *registers;
    Expr *own;   /* where the thread's or the warp's part starts in the tile */
    Expr *first; /* of the block's part, along its side of the global matrix */
} Stream;

typedef struct {
    Ir *ir;
    Nest *nest;
    Work work;
    Pipeline *ring;
    Stream streams[3]; /* A, then B's planes */
    int stream_count;
    Fragment *sums;
} Builder;

/* Is it one of those that a thread runs within each step? */
static bool is_own(const Nest *nest, const Loop *loop) {
    return !loop->is_bound && loop->extent > 1 && nest_is_inside(nest, loop, nest->registers.at);
}

static void open_loop(Ir *ir, Loop *loop) {
    loop->index = ir_loop(ir, loop->name, loop->kind, TERM(0), TERM(loop->extent), TERM(1));
}

static void close_loops(const Builder *b) {
    for (Loop *loop = b->nest->storage; loop < b->nest->storage + b->nest->count; loop++)
        if (!loop->is_bound && loop->index) ir_end(b->ir), loop->index = NULL;
}

/* Where the bound loops put the thread, in the block's tile. */
static Expr *place_in_tile(const Nest *nest, Direction along) {
    Expr *place = expr_int(nest->ir, 0);
    for (const Loop *loop = nest->storage; loop < nest->storage + nest->count; loop++)
        if (loop->along == along && loop->is_bound) place = plus(place, times(loop->index, loop->stride));
    return place;
}

static Expr *place_in_registers(const Nest *nest, Direction along) {
    Expr *place = expr_int(nest->ir, 0);
    for (const Loop *loop = nest->storage; loop < nest->storage + nest->count; loop++)
        if (loop->along == along && loop->index && !loop->is_bound)
            place = plus(place, times(loop->index, nest_own_stride(nest, loop)));
    return place;
}

static Buffer *declare_shared(const Builder *b, const char *name, const Stream *s, int offset) {
    const Nest *nest = b->nest;
    const StagedOperand *staged = &b->ir->geometry.staged[s->side];
    int inner = staged->k_inner ? DIM_COL : DIM_ROW;
    return ir_shared(b->ir,
                     (Buffer){.name = name,
                              .dtype = s->global->dtype,
                              .shape = {nest->shared.depth, nest_block_extent(nest, s->side, nest->shared.at),
                                        nest_block_extent(nest, ALONG_K, nest->shared.at)},
                              .order = {DIM_LAYER, DIM_ROW + DIM_COL - inner, inner},
                              .slab_bytes = staged->slab_bytes,
                              .pitch_bytes = staged->pitch_bytes,
                              .layer_bytes = b->ir->geometry.footprint.stage_bytes,
                              .swizzled = nest->tensorized,
                              .map = s->global->map,
                              .self_ordered = true,
                              .pipeline = b->ring,
                              .within = b->ring->memory,
                              .offset = offset});
}

/* They have the default order, with K innermost, which is what mma.sync takes of both operands. */
static Buffer *declare_registers(const Builder *b, const char *name, const Stream *s) {
    const Nest *nest = b->nest;
    int rows = nest_own_extent(nest, s->side, nest->registers.at);
    int cols = nest_own_extent(nest, ALONG_K, nest->registers.at);
    int per_register = nest->tensorized ? 2 * WARP_THREADS : 1;
    Buffer *registers = ir_registers(b->ir, arena_printf(b->ir->arena, "%s_held", name),
                                     nest->tensorized ? TYPE_BITS : TYPE_F32,
                                     nest->registers.depth * rows * cols / per_register);
    if (nest->tensorized) registers->storage = STORAGE_FRAGMENT;
    registers->dtype = s->global->dtype;
    registers->shape[DIM_LAYER] = nest->registers.depth;
    registers->shape[DIM_ROW] = rows, registers->shape[DIM_COL] = cols;
    return registers;
}

/* The compiler would sooner compute this again in the innermost loop than keep it, but cannot repeat a
 * shuffle. */
static Expr *kept_place(const Nest *nest, Direction along) {
    Ir *ir = nest->ir;
    Expr *place = place_in_tile(nest, along);
    if (nest->tensorized || place->op == OP_CONST) return place;
    Expr *units = over(place, place->multiple);
    Operand kept = operand_of(ir, ir_counter(ir, "place", units->max, SCOPE_THREAD));
    ir_emit(ir, I_SHUFFLE, kept, operand_of(ir, units), operand_of(ir, ir->lane));
    return times(ir_let("own", kept.values[0]), place->multiple);
}

static void declare_streams(Builder *b) {
    static const char *const names[] = {"a", "b", "b_up"};
    Ir *ir = b->ir;
    b->ring = ir_pipeline(ir, "ring", b->nest->shared.depth, ir->geometry.footprint.stage_bytes);
    b->stream_count = 1 + ir->geometry.planes;
    assert(b->stream_count >= 2 && b->stream_count <= COUNT_OF(names));
    for (int i = 0, offset = 0; i < b->stream_count; i++) {
        Stream *s = &b->streams[i];
        s->side = i ? ALONG_N : ALONG_M;
        s->global = ir_global(ir, i ? PTR_B : PTR_A);
        s->shared = declare_shared(b, names[i], s, offset);
        s->registers = declare_registers(b, names[i], s);
        s->own = kept_place(b->nest, s->side);
        s->first = i ? plus(b->work.col, times(expr_int_arg(ir, INT_B_UP_OFFSET), i - 1)) : b->work.row;
        offset += ir->geometry.staged[s->side].bytes;
    }
}

/* A thread's sums are numbered row by row. */
static void map_scalar_sums(const Nest *nest, Fragment *f) {
    int cols = nest_own_extent(nest, ALONG_N, NULL);
    for (const Loop *loop = nest->storage; loop < nest->storage + nest->count; loop++) {
        if (loop->along == ALONG_K || !is_own(nest, loop)) continue;
        int *places = loop->along == ALONG_M ? f->rows : f->cols;
        int stride = nest_own_stride(nest, loop) * (loop->along == ALONG_M ? cols : 1);
        for (int v = 0; v < f->count; v++)
            places[v] += v / stride % loop->extent * loop->stride;
    }
    f->lane_row = place_in_tile(nest, ALONG_M), f->lane_col = place_in_tile(nest, ALONG_N);
    f->warp_row = f->warp_col = expr_int(nest->ir, 0);
}

/* Values run down the warp's rows before moving on by 8 columns, so equal runs of them are slices. */
static void map_tensor_sums(const Nest *nest, Fragment *f) {
    int eights = nest_own_extent(nest, ALONG_M, NULL) / 8;
    for (int v = 0; v < f->count; v++) {
        f->rows[v] = v / 2 % eights * 8;
        f->cols[v] = v / 2 / eights * 8 + v % 2;
    }
    f->warp_row = place_in_tile(nest, ALONG_M), f->warp_col = place_in_tile(nest, ALONG_N);
    f->lane_row = over(nest->ir->lane, 4), f->lane_col = times(modulo(nest->ir->lane, 4), 2);
}

static Fragment *declare_sums(const Nest *nest) {
    Ir *ir = nest->ir;
    int values = nest_own_extent(nest, ALONG_M, NULL) * nest_own_extent(nest, ALONG_N, NULL);
    Fragment *f =
        ir_fragment(ir, "sums", ir->geometry.planes, nest->tensorized ? values / WARP_THREADS : values);
    (nest->tensorized ? map_tensor_sums : map_scalar_sums)(nest, f);
    f->warp = ir->warp;
    f->warps = ir->geometry.footprint.math_warps;
    Expr *v = ir_loop(ir, "v", LOOP_UNROLLED, TERM(0), TERM(f->values->count), TERM(1));
    ir_set(reg(f->values, v), expr_f32(ir, 0));
    ir_end(ir);
    return f;
}

/* Only the block's last K tile can reach past the end, so it goes first, and the main loop checks no bounds.
 * Slots past the block's share are filled with zeros, which is cheaper than a branch. */
static void fill_stage(const Builder *b, Expr *slot, Expr *part, int parts) {
    Ir *ir = b->ir;
    bool is_first = expr_is(slot, 0);
    Expr *tile = minus(plus(b->work.k_first, is_first ? b->work.k_steps : slot), 1), *zero = expr_int(ir, 0);
    Expr *k = times(tile, b->nest->shared.at->stride);
    CopyShare share = {part, parts, is_first ? NULL : is_less(slot, b->work.k_steps)};
    for (const Stream *s = b->streams; s < b->streams + b->stream_count; s++) {
        int rows = s->shared->shape[DIM_ROW], cols = s->shared->shape[DIM_COL];
        ir_block_copy(ir, operand_view(s->shared, modulo(slot, b->ring->stages), zero, zero, rows, cols),
                      operand_view(s->global, b->work.batch, s->first, k, rows, cols), share);
    }
}

/* One copy takes the loops whose elements are neighbours in the tile as they are in the registers. */
static void fill_registers(const Builder *b, Expr *slot, Expr *step) {
    Nest *nest = b->nest;
    Expr *k = times(step, nest->registers.at->stride), *zero = expr_int(b->ir, 0);
    for (const Stream *s = b->streams; s < b->streams + b->stream_count; s++) {
        int rows = s->registers->shape[DIM_ROW], cols = s->registers->shape[DIM_COL];
        Expr *row = s->own;
        for (int i = 0; i < nest->count; i++) {
            Loop *loop = nest->loops[i];
            if (loop->along != s->side || !is_own(nest, loop) || loop->stride == nest_own_stride(nest, loop))
                continue;
            open_loop(b->ir, loop);
            row = plus(row, times(loop->index, loop->stride));
            rows /= loop->extent;
        }
        ir_copy(b->ir, nest->tensorized ? SCOPE_WARP : SCOPE_THREAD,
                operand_view(s->registers, modulo(step, nest->registers.depth),
                             place_in_registers(nest, s->side), zero, rows, cols),
                operand_view(s->shared, modulo(slot, b->ring->stages), row, k, rows, cols), NULL);
        close_loops(b);
    }
}

static Operand held_view(const Builder *b, const Stream *s, Expr *step) {
    assert(s->registers);
    const Nest *nest = b->nest;
    return operand_view(s->registers, modulo(step, nest->registers.depth), place_in_registers(nest, s->side),
                        place_in_registers(nest, ALONG_K), s->registers->shape[DIM_ROW],
                        s->registers->shape[DIM_COL]);
}

static Expr *held_value(const Builder *b, const Stream *s, Expr *step) {
    Expr **at = held_view(b, s, step).values;
    return buffer_register(s->registers, at[DIM_LAYER], at[DIM_ROW], at[DIM_COL]);
}

/* The innermost direction runs back and forth, so that each product shares an operand with the one before.
 * Its other two can then lie in different banks of the register file. */
static void multiply_scalars(const Builder *b, Expr *step, int plane) {
    Nest *nest = b->nest;
    Direction inner = nest->loops[nest->count - 1]->along;
    for (int i = 0; i < nest->count; i++) {
        Loop *loop = nest->loops[i];
        if (!is_own(nest, loop)) continue;
        open_loop(b->ir, loop);
        if (loop->along != inner) continue;
        Expr *goes_back = modulo(place_in_registers(nest, inner == ALONG_M ? ALONG_N : ALONG_M), 2);
        loop->index = choose(goes_back, plus(times(loop->index, -1), loop->extent - 1), loop->index);
    }
    Expr *v = plus(times(place_in_registers(nest, ALONG_M), nest_own_extent(nest, ALONG_N, NULL)),
                   place_in_registers(nest, ALONG_N));
    Expr *sum = reg(b->sums->values, plus(v, plane * b->sums->count));
    ir_set(sum, expr_op(OP_FMA, held_value(b, &b->streams[0], step),
                        held_value(b, &b->streams[1 + plane], step), sum));
    close_loops(b);
}

static void multiply(const Builder *b, Expr *step) {
    for (int plane = 0; plane < b->sums->planes; plane++)
        if (b->nest->tensorized)
            ir_mma(b->ir, SCOPE_WARP, b->sums, plane, held_view(b, &b->streams[0], step),
                   held_view(b, &b->streams[1 + plane], step), expr_int(b->ir, 1));
        else
            multiply_scalars(b, step, plane);
}

static void start_pipeline(const Builder *b) {
    Ir *ir = b->ir;
    Expr *zero = expr_int(ir, 0);
    fill_stage(b, zero, zero, 1);
    ir_pipe(ir, PIPE_COMMIT, b->ring, zero, 0);
    if (b->ring->stages > 2) {
        Expr *slot = ir_for(ir, "early", 1, b->ring->stages - 1, 1);
        fill_stage(b, slot, zero, 1);
        ir_pipe(ir, PIPE_COMMIT, b->ring, slot, 0);
        ir_end(ir);
    }
    ir_pipe(ir, PIPE_WAIT, b->ring, zero, 0);
    fill_registers(b, zero, zero);
}

static Expr *open_steps(const Builder *b, Expr *first) {
    const Loop *steps = b->nest->registers.at;
    assert(steps->unrolled % b->nest->registers.depth == 0);
    return plus(first, ir_loop(b->ir, steps->name, LOOP_UNROLLED, TERM(0), TERM(steps->unrolled), TERM(1)));
}

static void rolled_steps(const Builder *b, Expr *kt, int count) {
    Ir *ir = b->ir;
    int unrolled = b->nest->registers.at->unrolled;
    Expr *group = ir_loop(ir, "group", LOOP_ROLLED, TERM(0), TERM(count / unrolled), TERM(1));
    Expr *step = open_steps(b, times(group, unrolled));
    fill_registers(b, kt, plus(step, 1));
    multiply(b, step);
    ir_end(ir), ir_end(ir);
}

/* A tile's last step reads nothing more from its stage, so one barrier there both frees that stage and opens
 * the next. Between tensor instructions, copies are spread out, unless that very barrier is to wait for them.
 */
static void main_loop(const Builder *b) {
    Ir *ir = b->ir;
    int steps = b->nest->registers.at->extent, rolled = steps - b->nest->registers.at->unrolled;
    bool spreads = b->nest->tensorized && b->ring->stages > 2 && !rolled;
    Expr *kt = ir_for(ir, b->nest->shared.at->name, 0, b->work.k_steps, 1);
    Expr *ahead = plus(kt, b->ring->stages - 1);
    if (!spreads) fill_stage(b, ahead, expr_int(ir, 0), 1);
    if (rolled) rolled_steps(b, kt, rolled);

    Expr *step = open_steps(b, expr_int(ir, rolled)), *next = plus(step, 1);
    ir_if(ir, is_equal(next, steps));
    ir_pipe(ir, PIPE_COMMIT, b->ring, ahead, 0);
    ir_pipe(ir, PIPE_WAIT, b->ring, plus(kt, 1), 0);
    ir_end(ir);
    fill_registers(b, plus(kt, over(next, steps)), modulo(next, steps));
    if (spreads) fill_stage(b, ahead, step, steps - 1);
    multiply(b, step);
    ir_end(ir), ir_end(ir);
    ir_emit(ir, I_COPY_WAIT, operand_of(ir, 0));
}

void nest_build(Nest *nest) {
    Ir *ir = nest->ir;
    assert(nest->threads == ir->geometry.footprint.threads);
    Builder b = {.ir = ir, .nest = nest, .work = schedule_work(ir, schedule_ticket(ir))};
    declare_streams(&b);
    Expr *for_loads[] = {b.work.row, b.work.col, b.work.k_steps, expr_wide_arg(ir, WIDE_LDA)};
    schedule_await_predecessor(ir, COUNT_OF(for_loads), for_loads);
    schedule_admit_successor(ir, PDL_EARLY);
    b.sums = declare_sums(nest);
    start_pipeline(&b);
    main_loop(&b);
    schedule_admit_successor(ir, PDL_LATE);
    ir_epilogue(ir, ir_grid_reduce(ir, b.sums, &b.work, b.ring), &b.work, b.ring, NULL);
    ir_end(ir);
    ir_end(ir);
}
