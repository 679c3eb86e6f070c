/* The wgmma family: one thread feeds a ring of stages by TMA, and warpgroups multiply from it. */
#include "base/numbers.h"
#include "engine/schedule/schedule.h"
#include "engine/schedule/unaligned.h"

typedef struct {
    Ir *ir;
    const Config *config;
    const Geometry *geometry;
    Pipeline *ring;
    Buffer *a[SPLIT_PIECES], *b[2][SPLIT_PIECES]; /* B has buffers for each plane */
    Buffer *overflow[2];                          /* for an operand that is realigned */
    bool realigns;                                /* either is, so the producer is a whole warp */
    Expr *ticket;
    bool
        lends_stage; /* after each tile the epilogue gets a slot of the ring, since the producer runs ahead */
} Wgmma;

static int consumer_warps(const Wgmma *w) {
    return w->config->consumers * WARPGROUP_WARPS;
}

/* Shared memory keeps the operand's own order. */
static Buffer *stage_operand(const Wgmma *w, const char *name, Pointer pointer, int offset) {
    const Buffer *source = ir_global(w->ir, pointer);
    const StagedOperand *staged = &w->geometry->staged[source->map];
    return ir_shared(w->ir, (Buffer){.name = name,
                                     .dtype = source->dtype,
                                     .shape = {w->config->stages, staged->side, w->config->tile_k},
                                     .order = {source->order[0], source->order[1], source->order[2]},
                                     .slab_bytes = staged->slab_bytes,
                                     .layer_bytes = w->geometry->footprint.stage_bytes,
                                     .swizzled = true,
                                     .self_ordered = true,
                                     .pipeline = w->ring,
                                     .within = w->ring->memory,
                                     .offset = offset});
}

static Buffer *first_staged(const Wgmma *w, TensorMapSlot operand) {
    return operand == MAP_A ? w->a[0] : w->b[0][0];
}

static void declare_ring(Wgmma *w) {
    Ir *ir = w->ir;
    const Config *c = w->config;
    const StagedOperand *staged = w->geometry->staged;
    int peers = c->cluster_m * c->cluster_n;
    int readers = c->teamwork == TEAM_PINGPONG ? WARPGROUP_WARPS : consumer_warps(w);
    w->ring = ir_pipeline(ir, "ring", c->stages, w->geometry->footprint.stage_bytes);
    w->ring->full = ir_barriers(ir, "full", c->stages, 1 + w->realigns * WARP_THREADS);
    w->ring->empty = ir_barriers(ir, "empty", c->stages, readers * peers);
    w->ring->peers = peers;
    w->ring->first_peer = times(over(ir->rank, peers), peers);
    int pieces = spec_pieces(&ir->spec), offset = 0;
    for (int i = 0; i < pieces; i++, offset += staged[MAP_A].bytes)
        w->a[i] = stage_operand(w, pieces > 1 ? arena_printf(ir->arena, "a%d", i) : "a", PTR_A, offset);
    for (int i = 0; i < pieces * w->geometry->planes; i++, offset += staged[MAP_B].bytes)
        w->b[i / pieces][i % pieces] = stage_operand(
            w, pieces * w->geometry->planes > 1 ? arena_printf(ir->arena, "b%d", i) : "b", PTR_B, offset);
    for (int i = MAP_A; i <= MAP_B; i++) {
        int bytes = staged[i].overflow_bytes;
        if (!bytes) continue;
        w->overflow[i] = ir_shared(
            ir, (Buffer){.name = i == MAP_A ? "a_overflow" : "b_overflow",
                         .dtype = DTYPE_FP32,
                         .shape = {c->stages, bytes / 16, 4},
                         .layer_bytes = w->geometry->footprint.stage_bytes,
                         .self_ordered = true,
                         .pipeline = w->ring,
                         .within = w->ring->memory,
                         .offset = first_staged(w, (TensorMapSlot)i)->offset + staged[i].bytes - bytes});
    }
}

/* A role's place in the ring: the slot where its current tile starts. Two laps tell every phase apart. */
static Expr *start_slots(const Wgmma *w) {
    Expr *slots = ir_counter(w->ir, "slots", 2 * w->config->stages - 1, SCOPE_CLUSTER);
    ir_set(slots, expr_int(w->ir, 0));
    return slots;
}

static Expr *take_slots(const Wgmma *w, Expr *slots, const Work *work) {
    if (w->config->grid == GRID_TILES && w->ring->peers == 1) return expr_int(w->ir, 0);
    Expr *first = ir_let("first_slot", slots);
    ir_set(slots, modulo(plus(plus(first, work->k_steps), w->lends_stage), 2 * w->config->stages));
    return first;
}

static Operand stage_view(const Wgmma *w, Buffer *buffer, Expr *slot, Expr *first, int side) {
    return operand_view(buffer, modulo(slot, w->config->stages), first, expr_int(w->ir, 0), side,
                        w->config->tile_k);
}

static Expr *first_k(const Wgmma *w, const Work *work, Expr *kt) {
    Expr *k = ir_let_upto("k", times(plus(work->k_first, kt), w->config->tile_k), MAX_EXTENT);
    return spec_shifts_k(&w->ir->spec) ? minus(k, schedule_shift(ir_global(w->ir, PTR_A), work)) : k;
}

static Operand source_view(const Wgmma *w, TensorMapSlot operand, const Work *work, Expr *kt) {
    bool is_a = operand == MAP_A;
    Expr *layer = choose(expr_int_arg(w->ir, is_a ? INT_A_BATCHED : INT_B_BATCHED), work->batch, 0);
    return operand_view(ir_global(w->ir, is_a ? PTR_A : PTR_B), layer, is_a ? work->row : work->col,
                        first_k(w, work, kt), w->geometry->staged[operand].side, w->config->tile_k);
}

/* Into `slot`, or only into L2 if that is NULL. Ranks run along M first. */
static void load_operand(const Wgmma *w, TensorMapSlot operand, int plane, const Work *work, Expr *kt,
                         Expr *slot) {
    Ir *ir = w->ir;
    const Config *c = w->config;
    bool is_a = operand == MAP_A;
    int sharers = w->geometry->staged[operand].sharers, side = w->geometry->staged[operand].side;
    int rank_step = is_a ? c->cluster_m : 1, pattern = 0;
    for (int i = 0; i < sharers; i++)
        pattern |= 1 << i * rank_step;
    Expr *share = modulo(over(ir->rank, rank_step), sharers);
    Expr *first_sharer = greater(minus(ir->rank, times(share, rank_step)), 0);
    Multicast multicast = {sharers, share, shifted_left(expr_int(ir, pattern), first_sharer)};

    Operand source = source_view(w, operand, work, kt);
    Expr *layer = source.values[DIM_LAYER], *first = source.values[DIM_ROW], *k = source.values[DIM_COL];
    if (plane) first = ir_let_upto("up", plus(first, expr_int_arg(ir, INT_B_UP_OFFSET)), first->max);
    if (is_a && spec_shifts_k(&ir->spec)) {
        Expr *class_start = times(work->batch, ir_global(ir, PTR_A)->stride[DIM_LAYER]);
        k = ir_let_upto("k_in_run", plus(class_start, k), MAX_EXTENT), layer = expr_int(ir, 0);
    }
    for (int piece = 0, pieces = spec_pieces(&ir->spec); piece < pieces; piece++) {
        Operand from =
            operand_view(source.buffer, plus(times(layer, pieces), piece), first, k, side, c->tile_k);
        Buffer *staged = is_a ? w->a[piece] : w->b[plane][piece];
        ir_copy(ir, SCOPE_THREAD, slot ? stage_view(w, staged, slot, expr_int(ir, 0), side) : (Operand){0},
                from, &multicast);
    }
}

static void open_one_lane(const Wgmma *w) {
    ir_if(w->ir, w->realigns ? expr_elect(w->ir) : expr_int(w->ir, 1));
}

static void prefetch_constant_b(const Wgmma *w, const Work *work) {
    Ir *ir = w->ir;
    ir_if(ir, is_equal(work->round, 0));
    open_one_lane(w);
    Expr *kt = ir_for(ir, "early", 0, lesser(work->k_steps, w->config->stages), 1);
    for (int plane = 0; plane < w->geometry->planes; plane++)
        load_operand(w, MAP_B, plane, work, kt, NULL);
    ir_end(ir);
    ir_end(ir);
    ir_end(ir);
}

/* With `kt` NULL the slot is only lent to the epilogue. */
static void fill_slot(const Wgmma *w, const Work *work, Expr *kt, Expr *slot) {
    Ir *ir = w->ir;
    const Geometry *g = w->geometry;
    Expr *stage = modulo(slot, w->config->stages);
    int tiles[] = {kt && !w->overflow[MAP_A], kt && !w->overflow[MAP_B] ? g->planes : 0}; /* that TMA loads */
    int lines = (tiles[MAP_A] * g->staged[MAP_A].side + tiles[MAP_B] * g->staged[MAP_B].side) *
                spec_pieces(&ir->spec);
    ir_pipe(ir, PIPE_ACQUIRE, w->ring, slot, 0);
    open_one_lane(w);
    ir_pipe(ir, PIPE_COMMIT, w->ring, slot, lines * w->config->tile_k * dtype_bytes(ir->spec.dtype));
    for (int i = MAP_B; i >= MAP_A; i--)
        for (int plane = 0; plane < tiles[i]; plane++)
            load_operand(w, (TensorMapSlot)i, plane, work, kt, slot);
    ir_end(ir);
    if (!w->realigns) return;
    for (TensorMapSlot i = MAP_A; kt && i <= MAP_B; i++) {
        Operand from = source_view(w, i, work, kt);
        if (w->overflow[i]) load_covering_chunks(first_staged(w, i), w->overflow[i], stage, &from);
    }
    ir_emit_bare(ir, I_COPY_COMMIT);
    ir_emit(ir, I_COPY_ARRIVE, barrier_at(w->ring->full, stage));
}

static void produce(const Wgmma *w) {
    Ir *ir = w->ir;
    Expr *slots = start_slots(w);
    Work work = schedule_work(ir, w->ticket);
    Expr *first = take_slots(w, slots, &work);
    if (ir->spec.constant_b && !w->overflow[MAP_B]) prefetch_constant_b(w, &work);
    Expr *for_loads[] = {work.row,     plus(work.col, SECTOR_BYTES),    work.k_first,
                         work.k_steps, expr_int_arg(ir, INT_B_BATCHED), expr_wide_arg(ir, WIDE_POLICY_A)};
    schedule_await_predecessor(ir, COUNT_OF(for_loads), for_loads);

    Expr *kt = ir_for(ir, "kt", 0, work.k_steps, 1);
    fill_slot(w, &work, kt, plus(first, kt));
    ir_end(ir);
    if (w->lends_stage) fill_slot(w, &work, NULL, plus(first, work.k_steps));
    ir_end(ir);
    schedule_admit_successor(ir, PDL_LATE);
    if (w->realigns) ir_emit(ir, I_COPY_WAIT, operand_of(ir, 0));

    if (w->ring->peers == 1) return;
    /* The block must outlive its peers' releases. */
    Expr *drained = ir_for(ir, "drained", 0, w->config->stages, 1);
    ir_pipe(ir, PIPE_ACQUIRE, w->ring, plus(slots, drained), 0);
    ir_end(ir);
}

/* Where this consumer's part starts, along the instruction's 64-row side and along the other. */
static Expr *consumer_start(const Wgmma *w, Teamwork side) {
    int extent = side == TEAM_ROWS ? w->geometry->consumer_rows : w->geometry->consumer_cols;
    Expr *consumer = modulo(over(w->ir->warp, WARPGROUP_WARPS), w->config->consumers);
    return times(consumer, w->config->teamwork == (int)side ? extent : 0);
}

/* Values run through the 64-row blocks before moving on by 8 columns, so equal runs of them are slices. */
static Fragment *declare_sums(const Wgmma *w, const char *name) {
    Ir *ir = w->ir;
    const Geometry *g = w->geometry;
    bool swap = w->config->swap;
    int blocks = CEIL_DIV(g->consumer_rows, WGMMA_ROWS), holders = MIN(g->consumer_rows, WGMMA_ROWS) / 16;
    Fragment *f = ir_fragment(ir, name, g->planes, g->footprint.accumulators / g->planes);
    for (int v = 0; v < f->count; v++) {
        (swap ? f->cols : f->rows)[v] = v / 4 % blocks * WGMMA_ROWS + v / 2 % 2 * 8;
        (swap ? f->rows : f->cols)[v] = v / 4 / blocks * 8 + v % 2;
    }
    Expr *in_group = modulo(ir->warp, WARPGROUP_WARPS);
    Expr *consumer = modulo(over(ir->warp, WARPGROUP_WARPS), g->footprint.math_warps / holders);
    *(swap ? &f->warp_col : &f->warp_row) = plus(consumer_start(w, TEAM_ROWS), times(in_group, 16));
    *(swap ? &f->warp_row : &f->warp_col) = consumer_start(w, TEAM_COLS);
    *(swap ? &f->lane_col : &f->lane_row) = over(ir->lane, 4);
    *(swap ? &f->lane_row : &f->lane_col) = times(modulo(ir->lane, 4), 2);
    f->transposed = swap;
    f->warps = g->footprint.math_warps;
    f->warp = plus(times(consumer, holders), in_group);
    f->warp_holds = is_less(in_group, holders);
    return f;
}

static void pin(Ir *ir, const Fragment *f) {
    ir_emit(ir, I_PIN, operand_registers(f->values, 0, f->values->count));
}

/* A stretch of one stage's K. */
typedef struct {
    Expr *slot;
    int k, depth;
} Span;

static void multiply_pieces(const Wgmma *w, Fragment *sums, Span span, int a_piece, int b_piece,
                            Expr *accumulate) {
    const Geometry *g = w->geometry;
    for (int plane = 0; plane < g->planes; plane++) {
        Buffer *a = w->a[a_piece], *b = w->b[plane][b_piece];
        Operand row_side =
            stage_view(w, w->config->swap ? b : a, span.slot, consumer_start(w, TEAM_ROWS), g->consumer_rows);
        Operand col_side =
            stage_view(w, w->config->swap ? a : b, span.slot, consumer_start(w, TEAM_COLS), g->consumer_cols);
        row_side.values[DIM_COL] = col_side.values[DIM_COL] = expr_int(w->ir, span.k);
        row_side.cols = col_side.cols = span.depth;
        ir_mma(w->ir, SCOPE_WARPGROUP, sums, plane, row_side, col_side, accumulate);
    }
}

/* Of split operands' products, those too small for fp32 are left out, and the rest go smallest first. */
static void multiply_span(const Wgmma *w, Fragment *sums, Span span, Expr *accumulate) {
    Ir *ir = w->ir;
    ir_emit_bare(ir, I_WGMMA_FENCE);
    for (int order = spec_pieces(&ir->spec) - 1; order >= 0; order--)
        for (int a_piece = 0; a_piece <= order; a_piece++, accumulate = expr_int(ir, 1))
            multiply_pieces(w, sums, span, a_piece, order - a_piece, accumulate);
    ir_emit_bare(ir, I_WGMMA_COMMIT);
}

static void await_operands(const Wgmma *w, const Work *work, Expr *kt, Expr *slot) {
    int threads = consumer_warps(w) * WARP_THREADS;
    Expr *stage = modulo(slot, w->config->stages);
    ir_pipe(w->ir, PIPE_WAIT, w->ring, slot, 0);
    if (spec_shifts_k(&w->ir->spec)) clear_neighbours(w->a[0], stage, first_k(w, work, kt), threads);
    if (!w->realigns) return;
    for (TensorMapSlot i = MAP_A; i <= MAP_B; i++) {
        Operand from = source_view(w, i, work, kt);
        if (w->overflow[i]) realign_stage(first_staged(w, i), w->overflow[i], stage, &from, threads);
    }
    publish_stage(w->ir, threads);
}

/* The tensor cores keep fewer bits than fp32, so products are added up outside them. No tile may buy speed by
 * doing so less often than this. */
enum { PROMOTION_DEPTH = 128 };
static void promoting_loop(const Wgmma *w, Fragment *sums, const Work *work, Expr *first) {
    Ir *ir = w->ir;
    for (int v = 0; v < sums->values->count; v++)
        ir_set(reg(sums->values, v), expr_f32(ir, 0));
    Fragment *product = declare_sums(w, "product");
    Expr *kt = ir_for(ir, "kt", 0, work->k_steps, 1), *slot = plus(first, kt);
    await_operands(w, work, kt, slot);
    for (int k = 0, tile_k = w->config->tile_k; k < tile_k; k += PROMOTION_DEPTH) {
        multiply_span(w, product, (Span){slot, k, MIN(PROMOTION_DEPTH, tile_k - k)}, expr_int(ir, 0));
        ir_emit(ir, I_WGMMA_WAIT, operand_of(ir, 0));
        pin(ir, product);
        if (k + PROMOTION_DEPTH >= tile_k) ir_pipe(ir, PIPE_RELEASE, w->ring, slot, 0);
        for (int v = 0; v < sums->values->count; v++)
            ir_set(reg(sums->values, v),
                   expr_op(OP_FADD, reg(sums->values, v), reg(product->values, v), NULL));
    }
    ir_end(ir);
}

static void accumulating_loop(const Wgmma *w, Fragment *sums, const Work *work, Expr *first) {
    Ir *ir = w->ir;
    int lag = w->config->mma_lag;
    Expr *kt = ir_for(ir, "kt", 0, work->k_steps, 1), *slot = plus(first, kt);
    await_operands(w, work, kt, slot);
    multiply_span(w, sums, (Span){slot, 0, w->config->tile_k}, is_less(expr_int(ir, 0), kt));
    ir_emit(ir, I_WGMMA_WAIT, operand_of(ir, lag));
    ir_if(ir, is_less(expr_int(ir, lag - 1), kt));
    ir_pipe(ir, PIPE_RELEASE, w->ring, minus(slot, lag), 0);
    ir_end(ir);
    ir_end(ir);
}

static void finish_multiplying(const Wgmma *w, const Fragment *sums, Expr *end) {
    Ir *ir = w->ir;
    if (ir->spec.promotes) return;
    ir_emit(ir, I_WGMMA_WAIT, operand_of(ir, 0));
    pin(ir, sums);
    if (w->config->mma_lag) ir_pipe(ir, PIPE_RELEASE, w->ring, minus(end, 1), 0);
}

/* With pingpong the consumers take alternate tiles, and pass the tensor cores back and forth. */
static void consume(const Wgmma *w) {
    Ir *ir = w->ir;
    bool pingpong = w->config->teamwork == TEAM_PINGPONG;
    Buffer *turns = pingpong ? ir_barriers(ir, "turn", 2, WARPGROUP_WARPS) : NULL;
    Expr *slots = start_slots(w);
    Expr *for_stores[] = {expr_int_arg(ir, INT_M), expr_wide_arg(ir, WIDE_LDD),
                          expr_misalignment(ir, ir_global(ir, PTR_D)),
                          expr_op(OP_NONZERO, expr_float_arg(ir, FLOAT_ALPHA), NULL, NULL)};
    schedule_await_predecessor(ir, COUNT_OF(for_stores), for_stores);
    schedule_admit_successor(ir, PDL_EARLY);
    Work work = schedule_work(ir, w->ticket);
    Expr *first = take_slots(w, slots, &work), *end = plus(first, work.k_steps),
         *turn = modulo(work.round, 2);
    ir_if(ir, pingpong ? is_equal(turn, over(ir->warp, WARPGROUP_WARPS)) : expr_int(ir, 1));

    Fragment *sums = declare_sums(w, "sums");
    if (pingpong)
        ir_emit(ir, I_BARRIER_WAIT, barrier_at(turns, turn),
                operand_of(ir, modulo(over(plus(work.round, 3), 2), 2)));
    (ir->spec.promotes ? promoting_loop : accumulating_loop)(w, sums, &work, first);
    if (pingpong) {
        ir_if(ir, expr_elect(ir));
        ir_emit(ir, I_BARRIER_ARRIVE, barrier_at(turns, modulo(plus(work.round, 1), 2)));
        ir_end(ir);
    }
    finish_multiplying(w, sums, end);

    if (w->lends_stage) ir_pipe(ir, PIPE_WAIT, w->ring, end, 0);
    Fragment *total = ir_grid_reduce(ir, sums, &work, w->ring);
    ir_epilogue(ir, total, &work, w->ring, w->lends_stage ? modulo(end, w->config->stages) : NULL);
    ir_end(ir);
    if (w->lends_stage) ir_pipe(ir, PIPE_RELEASE, w->ring, end, 0);
    ir_end(ir);
    ir_end(ir);
}

void schedule_wgmma(Ir *ir) {
    const Geometry *g = &ir->geometry;
    Wgmma w = {.ir = ir, .config = &ir->spec.config, .geometry = g};
    w.lends_stage = w.config->smem_reuse && w.config->grid != GRID_TILES;
    w.realigns = g->staged[MAP_A].overflow_bytes || g->staged[MAP_B].overflow_bytes;
    declare_ring(&w);
    w.ticket = schedule_ticket(ir);

    ir_role(ir, "producer", consumer_warps(&w), g->footprint.threads / WARP_THREADS - consumer_warps(&w));
    if (g->producer_registers) ir_emit(ir, I_REGISTERS_GIVE, operand_of(ir, g->producer_registers));
    ir_if(ir, g->producer_registers ? is_equal(ir->warp, consumer_warps(&w)) : expr_int(ir, 1));
    ir_if(ir, w.realigns ? expr_int(ir, 1) : expr_elect(ir));
    produce(&w);
    ir_end(ir);
    ir_end(ir);
    ir_end(ir);

    ir_role(ir, "consumers", 0, consumer_warps(&w));
    if (g->producer_registers) ir_emit(ir, I_REGISTERS_TAKE, operand_of(ir, g->footprint.registers));
    consume(&w);
    ir_end(ir);
}
