/* The tile scheduler: which tiles and which part of K a block computes, and with which peers. */
#include "base/numbers.h"
#include "engine/schedule/schedule.h"

/* Clusters can reach a little past the last row or column. */
enum { MAX_ORIGIN = MAX_EXTENT + (1 << 16) };

typedef struct {
    Expr *quotient, *remainder;
} Division;

static Division divide(Expr *a, Divisor divisor, const char *quotient_name, const char *remainder_name) {
    Expr *quotient = ir_let(quotient_name, divided(a, divisor));
    return (Division){quotient,
                      ir_let_upto(remainder_name, minus(a, times(quotient, divisor.value)), a->max)};
}

void schedule_await_predecessor(Ir *ir, int count, Expr *const *needed_next) {
    Expr *digest = expr_int(ir, 0);
    for (int i = 0; i < count; i++)
        digest = plus(digest, over(expr_is_wide(needed_next[i]) ? modulo(needed_next[i], 64) : needed_next[i],
                                   needed_next[i]->max > 64 ? 16 : 1));
    if (ir->spec.arch >= 90) ir_emit(ir, I_GRID_WAIT, operand_of(ir, digest));
}

void schedule_admit_successor(Ir *ir, Pdl when) {
    if (ir->spec.arch < 90) return;
    ir_if(ir, is_equal(expr_int_arg(ir, INT_PDL), when));
    ir_emit_bare(ir, I_GRID_TRIGGER);
    ir_end(ir);
}

Expr *schedule_ticket(Ir *ir) {
    if (!spec_takes_tickets(&ir->spec)) return NULL;
    Expr *tile = divide(ir->block, divisor_arg(ir, INT_TILES), "turn", "tile").remainder;
    Buffer *board = ir_shared(ir, (Buffer){.name = "ticket_board", .dtype = DTYPE_FP32, .shape = {1, 1, 1}});
    Operand posted = operand_at(board, expr_int(ir, 0)), word = operand_of(ir, 4);
    Operand ticket = operand_of(ir, ir_counter(ir, "ticket", MAX_SPLITS - 1, SCOPE_BLOCK));
    Operand counter = workspace_counter(ir, tile, expr_int(ir, ir->geometry.footprint.math_warps));

    schedule_await_predecessor(ir, 1, counter.values);
    ir_if(ir, is_equal(ir->thread, 0));
    ir_emit(ir, I_COUNT_UP, ticket, counter,
            operand_of(ir, ir_let_upto("last_split", minus(expr_int_arg(ir, INT_SPLITS), 1), MAX_SPLITS)));
    ir_emit(ir, I_STORE_SHARED, ticket, posted, word);
    ir_end(ir);
    ir_emit(ir, I_LOAD_SHARED, ticket, posted, word);
    /* Only a shuffle convinces the compiler that a loaded value is the same in every lane. */
    ir_emit(ir, I_SHUFFLE, ticket, ticket, operand_of(ir, 0));
    return ir_let("split", ticket.values[0]);
}

Expr *schedule_shift(const Buffer *matrix, const Work *work) {
    Expr *zero = expr_int(matrix->ir, 0);
    int align = SECTOR_BYTES / matrix->ir->spec.row_classes;
    Expr *past_sector = modulo(buffer_offset(matrix, work->batch, zero, zero), SECTOR_BYTES);
    return times(over(past_sector, align), align / dtype_bytes(matrix->dtype));
}

/* Tiles are walked down each column of a group of rows, and the next group walks back, so that the tiles in
 * flight share operands in L2. */
static void locate_tile(Ir *ir, Expr *tile, Work *work) {
    const Config *c = &ir->spec.config;
    Division in_batch = divide(tile, divisor_arg(ir, INT_BATCH_TILES), "batch", "tile_in_batch");
    Division in_group =
        divide(in_batch.remainder, divisor_arg(ir, INT_GROUP_TILES), "group", "tile_in_group");
    Divisor full = divisor_arg(ir, INT_GROUP_ROWS), last = divisor_arg(ir, INT_LAST_GROUP_ROWS);
    Expr *first_row = ir_let_upto("group_start", times(in_group.quotient, full.value), MAX_EXTENT);
    Expr *is_full = ir_let("is_full", is_less(full.value, minus(expr_int_arg(ir, INT_TILES_M), first_row)));
    Divisor rows = {choose(is_full, full.value, last.value),
                    choose(is_full, full.multiplier, last.multiplier),
                    choose(is_full, full.shift, last.shift)};
    Division at = divide(in_group.remainder, rows, "step", "row_in_group");
    Expr *backwards = minus(minus(expr_int_arg(ir, INT_TILES_N), 1), at.quotient);

    int classes = MAX(1, ir->spec.row_classes);
    Expr *cluster_row = plus(first_row, at.remainder);
    Expr *row = plus(times(over(cluster_row, classes), c->cluster_m), modulo(ir->rank, c->cluster_m));
    Expr *col = plus(times(choose(modulo(in_group.quotient, 2), backwards, at.quotient), c->cluster_n),
                     modulo(over(ir->rank, c->cluster_m), c->cluster_n));
    work->batch = ir_let_upto("layer", in_batch.quotient, MAX_BATCH - 1);
    work->row = ir_let_upto("m0", times(row, ir->geometry.tile_rows), MAX_ORIGIN);
    work->col = ir_let_upto("n0", times(col, ir->geometry.tile_cols), MAX_ORIGIN);
    if (classes > 1) work->batch = ir_let("class", modulo(cluster_row, classes));
    if (spec_shifts_n(&ir->spec))
        work->col = ir_let("early_n0", minus(work->col, schedule_shift(ir_global(ir, PTR_D), work)));
}

/* A unit is one split of one tile; the tile is returned. Neighbouring units have the same part of K, since
 * the SMs of a GPC get data at the price of one when they ask for it together. */
static Expr *take_split(Ir *ir, Expr *unit, Expr *ticket, Work *work) {
    const KernelSpec *spec = &ir->spec;
    Expr *tile = unit;
    work->split = expr_int(ir, 0), work->splits = expr_int(ir, 1);
    if (spec->global_split) {
        Division place = divide(unit, divisor_arg(ir, INT_TILES), "turn", "tile");
        tile = place.remainder;
        work->split = ticket ? ticket : ir_let_upto("split", place.quotient, MAX_SPLITS - 1);
        work->splits = ir_let_upto("peers", expr_int_arg(ir, INT_SPLITS), MAX_SPLITS);
    }
    work->first_slot = times(tile, work->splits);
    work->k_first = expr_int(ir, 0), work->k_steps = expr_int_arg(ir, INT_K_TILES);
    if (!spec->global_split && spec->cluster_k == 1) return tile;

    Expr *part = plus(times(work->split, spec->cluster_k),
                      over(ir->rank, spec->config.cluster_m * spec->config.cluster_n));
    Expr *share = expr_int_arg(ir, INT_SHARE), *longer = expr_int_arg(ir, INT_LONGER_SHARES);
    work->k_first = ir_let_upto("k_first", plus(times(part, share), lesser(part, longer)), MAX_EXTENT);
    work->k_steps = ir_let_upto("k_steps", plus(share, is_less(part, longer)), MAX_EXTENT);
    return tile;
}

static Expr *open_rounds(Ir *ir, Expr *first_unit, Expr *clusters, Work *work) {
    Expr *rounds = ir_counter(ir, "rounds", MAX_EXTENT, SCOPE_CLUSTER);
    ir_set(rounds, expr_int(ir, 0));
    Expr *unit = ir_for(ir, "unit", first_unit, expr_int_arg(ir, INT_UNITS), clusters);
    work->round = ir_let("round", rounds);
    ir_set(rounds, plus(work->round, 1));
    return unit;
}

/* The K tiles of the first tiles are laid end to end and shared out evenly; whole tiles follow. */
static Expr *open_stream(Ir *ir, Expr *me, Expr *clusters, Work *work) {
    Divisor k_tiles = divisor_arg(ir, INT_K_TILES), share = divisor_arg(ir, INT_STREAM_SHARE);
    Expr *stream_tiles = expr_int_arg(ir, INT_STREAM_TILES);
    Expr *length = ir_let_upto("stream_length", times(stream_tiles, k_tiles.value), MAX_EXTENT / 2);
    Expr *begin = ir_let("stream_begin", lesser(times(me, share.value), length));
    Expr *end = ir_let("stream_end", lesser(plus(begin, share.value), length));
    Expr *first_tile = ir_let("first_tile", divided(begin, k_tiles));
    Expr *touched = plus(minus(divided(greater(minus(end, 1), 0), k_tiles), first_tile), 1);
    Expr *pieces = ir_let_upto("pieces", choose(is_less(begin, end), touched, 0), 3);
    /* The loop starts as many strides before the block's first whole tile as it has pieces. */
    Expr *back = ir_let_upto("back", times(pieces, clusters), MAX_EXTENT);
    Expr *unit = open_rounds(ir, minus(ir_let_upto("first_whole", plus(stream_tiles, me), MAX_EXTENT), back),
                             clusters, work);

    Expr *is_piece = ir_let("is_piece", is_less(unit, stream_tiles));
    Expr *tile = ir_let_upto("tile", choose(is_piece, plus(first_tile, work->round), unit), MAX_EXTENT);
    Expr *start = ir_let_upto("tile_start", choose(is_piece, times(tile, k_tiles.value), 0), MAX_EXTENT / 2);
    Expr *from = choose(is_piece, greater(minus(begin, start), 0), 0);
    Expr *to = choose(is_piece, lesser(minus(end, start), k_tiles.value), k_tiles.value);
    Expr *first_peer = ir_let("first_peer", divided(start, share));
    Expr *last_peer = divided(greater(minus(plus(start, k_tiles.value), 1), 0), share);
    work->k_first = ir_let("k_first", from);
    work->k_steps = ir_let_upto("k_steps", minus(to, work->k_first), MAX_EXTENT);
    work->split = ir_let_upto("split", choose(is_piece, minus(me, first_peer), 0), MAX_SPLITS - 1);
    work->splits =
        ir_let_upto("peers", choose(is_piece, plus(minus(last_peer, first_peer), 1), 1), MAX_SPLITS);
    work->first_slot = plus(first_peer, tile); /* no two pieces have the same block + tile */
    return tile;
}

Work schedule_work(Ir *ir, Expr *ticket) {
    int cluster = ir->geometry.footprint.cluster;
    Expr *me = over(ir->block, cluster), *clusters = over(expr_block_count(ir), cluster), *tile;
    Work work = {.round = expr_int(ir, 0), .slot_stride = expr_int(ir, cluster)};
    if (ir->spec.config.grid == GRID_STREAM_K) {
        tile = open_stream(ir, me, clusters, &work);
    } else if (ir->spec.config.grid == GRID_TILES) {
        ir_if(ir, expr_int(ir, 1));
        tile = take_split(ir, me, ticket, &work);
    } else {
        tile = take_split(ir, open_rounds(ir, me, clusters, &work), ticket, &work);
    }
    locate_tile(ir, tile, &work);
    work.tile = plus(times(tile, cluster), ir->rank);
    work.first_slot = plus(times(work.first_slot, cluster), ir->rank);
    return work;
}

Spot schedule_spot(Ir *ir, int args, Expr *index) {
    Division in_line = divide(index, divisor_arg(ir, (IntArg)(INT_REPACK_A_ALONG + args)), "lines", "along");
    Division in_layer =
        divide(in_line.quotient, divisor_arg(ir, (IntArg)(INT_REPACK_A_ACROSS + args)), "layer", "across");
    return (Spot){is_less(index, expr_int_arg(ir, (IntArg)(INT_REPACK_A_THREADS + args))), in_line.remainder,
                  in_layer.remainder, in_layer.quotient};
}
