/* How the wgmma family divides a tile among warpgroups, and what that takes of an SM. */
#include "base/numbers.h"
#include "engine/plan/geometry.h"

enum { MAX_WGMMA_COLS = 256 };
/* Registers beside the accumulators: with fewer than the first a kernel spills, and the second is ample. */
enum { LEAST_SPARE_REGISTERS = 24, AMPLE_SPARE_REGISTERS = 48 };

static bool check_combination(const KernelSpec *spec, Error *err) {
    const Config *c = &spec->config;
    int multicast = c->cluster_m * c->cluster_n;
    bool by_ticket = spec_takes_tickets(spec);
    if (spec->arch != 90) return error_set(err, ERR_ILLEGAL, "wgmma needs sm_90, not sm_%d", spec->arch);
    if (spec->dtype == DTYPE_FP32 && spec->math == MATH_STRICT)
        return error_set(err, ERR_ILLEGAL, "wgmma cannot compute strict fp32");
    if (multicast * spec->cluster_k > MAX_CLUSTER)
        return error_set(err, ERR_ILLEGAL, "a cluster of %d blocks is over the limit of %d",
                         multicast * spec->cluster_k, MAX_CLUSTER);
    if (c->grid != GRID_TILES && (by_ticket || spec->cluster_k > 1))
        return error_set(err, ERR_ILLEGAL, "serial, atomic and cluster reductions need grid=tiles");
    if (by_ticket && multicast > 1)
        return error_set(err, ERR_ILLEGAL, "serial and atomic reductions cannot multicast");
    if (c->teamwork == TEAM_PINGPONG && (c->consumers != 2 || c->grid == GRID_TILES))
        return error_set(err, ERR_ILLEGAL, "teamwork=pingpong needs consumers=2 and a persistent grid");
    if (spec_shifts_k(spec) && c->teamwork == TEAM_PINGPONG)
        return error_set(err, ERR_ILLEGAL, "interleave=on for an unaligned A cannot use teamwork=pingpong");
    if (c->smem_reuse && c->grid != GRID_TILES && c->stages < 2)
        return error_set(err, ERR_ILLEGAL, "smem_reuse in a persistent grid needs 2 stages or more");
    return true;
}

static bool divide_tile(const Config *c, Geometry *g, Error *err) {
    int rows = c->swap ? g->tile_cols : g->tile_rows, cols = c->swap ? g->tile_rows : g->tile_cols;
    int row_team = c->teamwork == TEAM_ROWS ? c->consumers : 1;
    int col_team = c->teamwork == TEAM_COLS ? c->consumers : 1;
    bool is_short = row_team == 1 && rows < WGMMA_ROWS && rows % 16 == 0;
    if (!is_short && rows % (WGMMA_ROWS * row_team))
        return error_set(err, ERR_ILLEGAL, "the tile's %s side, %d, is not %sa multiple of %d",
                         c->swap ? "N" : "M", rows, row_team == 1 ? "16, 32, 48 or " : "",
                         WGMMA_ROWS * row_team);
    if (cols % (8 * col_team) || cols > MAX_WGMMA_COLS * col_team)
        return error_set(err, ERR_ILLEGAL, "the tile's %s side, %d, is not a multiple of %d up to %d",
                         c->swap ? "M" : "N", cols, 8 * col_team, MAX_WGMMA_COLS * col_team);
    g->consumer_rows = rows / row_team;
    g->consumer_cols = cols / col_team;
    g->footprint.math_warps = row_team * col_team * MIN(g->consumer_rows, WGMMA_ROWS) / 16;
    g->footprint.accumulators = CEIL_DIV(g->consumer_rows, WGMMA_ROWS) * g->consumer_cols / 2 * g->planes;
    return true;
}

static bool stage_operand(const KernelSpec *spec, TensorMapSlot operand, Geometry *g, Error *err) {
    const Config *c = &spec->config;
    StagedOperand *s = &g->staged[operand];
    int element = dtype_bytes(spec->dtype), k_bytes = c->tile_k * element;
    int share = (operand == MAP_A) != c->swap ? g->consumer_rows : g->consumer_cols;
    char letter = "AB"[operand];
    s->side = operand == MAP_A ? g->tile_rows : g->tile_cols;
    s->sharers = operand == MAP_A ? c->cluster_n : c->cluster_m;
    s->bytes = ROUND_UP(s->side * k_bytes, SWIZZLE_ALIGN);
    s->slab_bytes = power_of_two_dividing(spec_is_k_major(spec, operand) ? k_bytes : share * element, 128);
    if (k_bytes != 32 && k_bytes != 64 && k_bytes % 128)
        return error_set(err, ERR_ILLEGAL, "tile_k=%d is not %d, %d or a multiple of %d", c->tile_k,
                         32 / element, 64 / element, 128 / element);
    if (s->slab_bytes < 32)
        return error_set(err, ERR_ILLEGAL,
                         "%c is not K-major, so a consumer's %d of it must be a multiple of 16", letter,
                         share);
    int lines = spec_is_k_major(spec, operand) ? s->side : c->tile_k;
    if ((operand == MAP_A ? spec->a_align : spec->b_align) < 16) {
        if (s->sharers > 1 || c->teamwork == TEAM_PINGPONG || element > 2 ||
            (operand == MAP_B && g->planes > 1))
            return error_set(err, ERR_ILLEGAL,
                             "%c cannot be realigned with multicast, pingpong, tf32 or swiglu", letter);
        s->overflow_bytes = ROUND_UP(s->side * k_bytes / s->slab_bytes * 16, SWIZZLE_ALIGN);
        s->bytes += s->overflow_bytes;
        return true;
    }
    int boxes = s->sharers * CEIL_DIV(lines / s->sharers, MAX_BOX);
    if (boxes == 0 || lines % (8 * boxes))
        return error_set(err, ERR_ILLEGAL, "%c's %d lines do not divide into boxes of whole eights", letter,
                         lines);
    s->box[0] = s->slab_bytes / element;
    s->box[1] = lines / boxes;
    return true;
}

/* The producer is one warp, unless the consumers need its registers: only whole warpgroups can give them. */
static bool assign_registers(const KernelSpec *spec, Geometry *g, Error *err) {
    const Config *c = &spec->config;
    Footprint *f = &g->footprint;
    int sums = f->accumulators * (spec->promotes ? 2 : 1), warps = c->consumers * WARPGROUP_WARPS + 1;
    f->registers = registers_for_warps(warps * c->blocks_per_sm);
    int used = MIN(f->registers, ROUND_UP(sums + AMPLE_SPARE_REGISTERS, 8));

    int at_entry = registers_for_warps((warps + 3) * c->blocks_per_sm) / 8 * 8;
    int pool = at_entry * (c->consumers + 1);
    int taken = MIN(240, (pool - 40) / c->consumers / 8 * 8);
    if (sums + AMPLE_SPARE_REGISTERS > taken) taken = MIN(240, (pool - 24) / c->consumers / 8 * 8);
    /* ptxas wants one instruction's sums to fit in what a thread has at entry. */
    int least_at_entry = g->consumer_cols / 2 + LEAST_SPARE_REGISTERS + 2;
    if (sums + AMPLE_SPARE_REGISTERS > f->registers && taken > f->registers && at_entry >= least_at_entry) {
        f->registers = taken;
        g->producer_registers = MIN(at_entry, pool - taken * c->consumers);
        warps += 3;
        used = at_entry;
    }
    f->threads = warps * WARP_THREADS;
    f->resident = 4 * (512 / MAX(used, 8)) / warps;
    if (MAX(sums + LEAST_SPARE_REGISTERS, least_at_entry) > f->registers)
        return error_set(err, ERR_ILLEGAL, "%d sums a thread leave too few of its %d registers", sums,
                         f->registers);
    return true;
}

/* wgmma reads 64 rows even of a shorter tile, and what lies beyond must still be the block's own memory. */
static int end_of_short_read(const KernelSpec *spec, const Geometry *g) {
    TensorMapSlot operand = spec->config.swap ? MAP_B : MAP_A;
    int missing_rows = MAX(0, WGMMA_ROWS - g->consumer_rows);
    int row_bytes = spec_is_k_major(spec, operand) ? g->staged[operand].slab_bytes
                                                   : spec->config.tile_k * dtype_bytes(spec->dtype);
    int after = operand == MAP_A ? g->staged[MAP_B].bytes * g->planes * spec_pieces(spec) : 0;
    return g->ring_bytes - after + missing_rows * row_bytes;
}

static bool assign_shared_memory(const KernelSpec *spec, Geometry *g, Error *err) {
    const Config *c = &spec->config;
    Footprint *f = &g->footprint;
    f->stage_bytes = (g->staged[MAP_A].bytes + g->staged[MAP_B].bytes * g->planes) * spec_pieces(spec);
    g->ring_bytes = f->stage_bytes * c->stages;
    geometry_add_slices(spec->cluster_k, g->consumer_cols / 8, g);
    int cols = g->consumer_cols / g->value_slices;
    geometry_add_staging(spec, c->consumers * WARPGROUP_WARPS, c->swap ? cols : 16, c->swap ? 16 : cols, g);

    if (spec_shifts_n(spec) && (c->swap || g->window_cols * dtype_bytes(spec->out_dtype) < SECTOR_BYTES))
        return error_set(err, ERR_ILLEGAL,
                         "interleave=on needs swap=off, and a sector or more of each row in a warp");

    int extra = g->exchange_bytes + g->staging_bytes;
    int borrowable = c->grid == GRID_TILES ? g->ring_bytes : f->stage_bytes;
    if (c->smem_reuse && extra > borrowable)
        return error_set(err, ERR_ILLEGAL, "smem_reuse needs %d B where the main loop can lend %d", extra,
                         borrowable);
    f->smem_bytes =
        MAX(g->ring_bytes + (c->smem_reuse ? 0 : extra) + BOOKKEEPING_BYTES, end_of_short_read(spec, g));
    return true;
}

bool wgmma_geometry(const KernelSpec *spec, Geometry *g, Error *err) {
    g->footprint.cluster = spec->config.cluster_m * spec->config.cluster_n * spec->cluster_k;
    return check_combination(spec, err) && divide_tile(&spec->config, g, err) &&
           stage_operand(spec, MAP_A, g, err) && stage_operand(spec, MAP_B, g, err) &&
           assign_registers(spec, g, err) && assign_shared_memory(spec, g, err);
}
