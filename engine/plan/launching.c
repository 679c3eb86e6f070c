#include "engine/plan/launching.h"

#include "base/numbers.h"
#include "engine/plan/interleave.h"
#include "engine/plan/operand.h"

enum { MAX_CHUNKS = 16384 };
/* Chunks start at multiples of this, so they are as aligned as the whole. */
enum { CHUNK_STEP = 16 };
#define MAX_REPACK_BYTES (8LL << 30) /* a repack counts its chunks in 30 bits */

int cluster_usable_sms(const Gpu *gpu, int cluster) {
    /* What cuOccupancyMaxActiveClusters implies of the 132-SM Hopper parts; 8 SMs take only pairs. */
    static const int hopper_gpcs[] = {18, 18, 16, 16, 16, 16, 16, 8};
    if (cluster <= 2) return gpu->sm_count / cluster * cluster;
    /* Elsewhere, GPCs of up to 18 SMs, in pairs, as equal as can be. */
    int gpcs = CEIL_DIV(gpu->sm_count, 18), pairs = gpu->sm_count / 2, usable = 0;
    for (int i = 0; i < gpcs; i++)
        usable += (gpu->sm_count == 132 ? hopper_gpcs[i] : 2 * (pairs / gpcs + (i < pairs % gpcs))) /
                  cluster * cluster;
    return MAX(usable, cluster);
}

Launching outline_launching(const Outline *o, const Geometry *g, const Gpu *gpu, int64_t m, int64_t n,
                            int64_t batch) {
    const Config *c = &o->config;
    int cluster = g->footprint.cluster;
    int classes = MAX(1, o->spec.row_classes);
    int most_shift = spec_shifts_n(&o->spec) ? interleave_most_shift(&o->spec) : 0;
    Launching l = {.tiles_m = CEIL_DIV(m / classes, (int64_t)g->tile_rows * c->cluster_m) * classes,
                   .tiles_n = CEIL_DIV(n + most_shift, (int64_t)g->tile_cols * c->cluster_n),
                   .splits = c->split_k / o->spec.cluster_k};
    double units = (double)l.tiles_m * (double)l.tiles_n * (double)batch * l.splits;
    l.units = (int64_t)MIN(units, 2.0 * MAX_EXTENT);

    int64_t slots = MAX(1, cluster_usable_sms(gpu, cluster) * c->blocks_per_sm / cluster);
    l.clusters = c->grid == GRID_TILES ? l.units : c->grid == GRID_STREAM_K ? slots : MIN(slots, l.units);
    if (c->grid == GRID_EVEN && l.units) l.clusters = CEIL_DIV(l.units, CEIL_DIV(l.units, slots));
    if (c->grid == GRID_STREAM_K) {
        /* A thin last wave would give each tile many peers, so it is shared out with the wave before. */
        int64_t last_wave = l.units % slots;
        l.stream_tiles =
            last_wave == 0 || 2 * last_wave >= slots ? last_wave : MIN(l.units, last_wave + slots);
    }
    if (!o->spec.global_split) return l;
    if (spec_leaves_partials(&o->spec)) {
        double bytes = 4.0 * (double)m * (double)partial_storage(m, n).ld * (double)batch * l.splits;
        l.partial_bytes = workspace_extent(bytes);
        return l;
    }

    int64_t tiles = c->grid == GRID_STREAM_K ? l.stream_tiles : l.units / l.splits;
    int64_t partials = c->grid == GRID_STREAM_K         ? tiles + slots
                       : c->reduction == REDUCTION_LAST ? l.units
                                                        : tiles;
    int64_t tile_bytes = (int64_t)g->footprint.math_warps * g->footprint.accumulators * WARP_THREADS * 4;
    l.counters = tiles * cluster * (g->footprint.math_warps + 1);
    l.partial_bytes = g->sums_in_output
                          ? 0
                          : ROUND_UP(partials * cluster * (tile_bytes / g->value_slices), WORKSPACE_ALIGN);
    return l;
}

/* Halves the chunk where that saves the most workspace. */
static bool shrink_chunk(Outline *o, const Geometry *g, int64_t a_bytes, int64_t b_bytes) {
    if (o->chunk_batch > 1) {
        o->chunk_batch = CEIL_DIV(o->chunk_batch, 2);
        return true;
    }
    int64_t step_m = ROUND_UP(g->tile_rows * o->config.cluster_m, CHUNK_STEP);
    int64_t step_n = ROUND_UP(g->tile_cols * o->config.cluster_n, CHUNK_STEP);
    bool cuts_m = a_bytes && o->chunk_m > step_m, cuts_n = b_bytes && o->chunk_n > step_n;
    if (cuts_m && (a_bytes >= b_bytes || !cuts_n))
        o->chunk_m = ROUND_UP(CEIL_DIV(o->chunk_m, 2), step_m);
    else if (cuts_n)
        o->chunk_n = ROUND_UP(CEIL_DIV(o->chunk_n, 2), step_n);
    return cuts_m || cuts_n;
}

/* What the present size of chunk takes of the workspace. */
typedef struct {
    Launching launching; /* of the chunk with the most partial sums */
    int64_t a_bytes, b_bytes;
} Needs;

static int64_t chunk_extent(int64_t whole, int64_t chunk, bool is_last) {
    return is_last ? (whole - 1) % chunk + 1 : chunk;
}

/* That is a full chunk, except under stream-K, where one at an edge can have the longer last wave. */
static Launching neediest_launching(const Problem *p, const Gpu *gpu, const Geometry *g, const Outline *o) {
    Launching most = outline_launching(o, g, gpu, o->chunk_m, o->chunk_n, o->chunk_batch);
    bool may_be_chunked = o->repack_a || o->repack_b;
    for (int edges = 1; may_be_chunked && o->config.grid == GRID_STREAM_K && edges < 8; edges++) {
        Launching l = outline_launching(o, g, gpu, chunk_extent(p->m, o->chunk_m, edges & 1),
                                        chunk_extent(problem_out_cols(p), o->chunk_n, edges & 2),
                                        chunk_extent(p->batch, o->chunk_batch, edges & 4));
        if (l.stream_tiles > most.stream_tiles) most = l;
    }
    return most;
}

static Needs chunk_needs(const Problem *p, const Gpu *gpu, const Geometry *g, const Outline *o) {
    Matrix a = problem_operand(p, MAP_A), b = problem_operand(p, MAP_B);
    a = matrix_part(&a, 0, o->chunk_batch, 0, o->chunk_m);
    b = matrix_part(&b, 0, o->chunk_batch, 0, o->chunk_n);
    b.side = repacked_side(b.side, g->planes);
    return (Needs){neediest_launching(p, gpu, g, o), o->repack_a ? matrix_repacked_bytes(&a, &o->spec) : 0,
                   o->repack_b ? matrix_repacked_bytes(&b, &o->spec) : 0};
}

static bool fit_in_workspace(const Problem *p, const Gpu *gpu, const Geometry *g, int64_t limit, Outline *o,
                             Needs *needs, Error *err) {
    /* With K = 0 the operands are read from the counters, which hold zeros. */
    bool uses_counters = o->spec.global_split || (p->k == 0 && p->kind == PROBLEM_MATMUL);
    o->chunk_m = problem_out_rows(p), o->chunk_n = problem_out_cols(p), o->chunk_batch = p->batch;
    for (;;) {
        *needs = chunk_needs(p, gpu, g, o);
        o->partial_bytes = needs->launching.partial_bytes;
        int64_t copies = needs->a_bytes + needs->b_bytes, scratch = o->partial_bytes + copies;
        o->workspace_bytes = scratch || uses_counters ? WORKSPACE_COUNTER_BYTES + scratch : 0;
        if (o->workspace_bytes <= limit && copies <= MAX_REPACK_BYTES) return true;
        if (copies == 0 || !shrink_chunk(o, g, needs->a_bytes, needs->b_bytes))
            return error_set(err, ERR_ILLEGAL, "needs %lld B of workspace, limit %lld",
                             (long long)o->workspace_bytes,
                             (long long)MIN(limit, o->workspace_bytes - copies + MAX_REPACK_BYTES));
    }
}

static bool count_chunks(const Problem *p, const Needs *needs, Outline *o, Error *err) {
    int64_t down = CEIL_DIV(problem_out_rows(p), o->chunk_m),
            across = CEIL_DIV(problem_out_cols(p), o->chunk_n);
    int64_t batches = CEIL_DIV(p->batch, o->chunk_batch);
    o->chunks = down * across * batches;
    if (o->chunks > MAX_CHUNKS)
        return error_set(err, ERR_ILLEGAL,
                         "the workspace would hold the repacks only in %lld chunks, limit %d",
                         (long long)o->chunks, MAX_CHUNKS);
    o->repack_bytes =
        2 * batches * (needs->a_bytes * (down > 1 ? down * across : 1) + needs->b_bytes * across);
    return true;
}

bool outline_launches(const Problem *p, const Gpu *gpu, const Geometry *g, int64_t workspace_limit,
                      Outline *o, Error *err) {
    Needs needs;
    if (!fit_in_workspace(p, gpu, g, workspace_limit, o, &needs, err)) return false;
    Launching full = outline_launching(o, g, gpu, o->chunk_m, o->chunk_n, o->chunk_batch);
    o->tiles_m = full.tiles_m * o->config.cluster_m;
    o->tiles_n = full.tiles_n * o->config.cluster_n;
    o->units = full.units * g->footprint.cluster;
    o->blocks = full.clusters * g->footprint.cluster;
    o->stream_tiles = full.stream_tiles;
    if (MAX(MAX(o->units, o->k_tiles), o->partial_bytes / 16) > MAX_EXTENT ||
        needs.launching.stream_tiles * o->k_tiles > MAX_EXTENT / 2)
        return error_set(err, ERR_ILLEGAL, "the tile is too small: there are over 2^30 pieces of work");
    if (needs.launching.counters * 4 > WORKSPACE_COUNTER_BYTES)
        return error_set(err, ERR_ILLEGAL, "splitting this many tiles needs %lld counters, limit %d",
                         (long long)needs.launching.counters, WORKSPACE_COUNTER_BYTES / 4);
    return count_chunks(p, &needs, o, err);
}
