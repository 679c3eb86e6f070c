#include "engine/model/traffic.h"

#include "base/numbers.h"
#include "engine/model/costs.h"
#include "engine/plan/geometry.h"

#include <math.h>

enum { GPC_SMS = 16, LINE_BYTES = 128 };

/* One operand's tile in one step. An SM asks for it a row at a time, and a row costs it more where it
 * straddles two lines of L2, and more still where it hangs over the matrix's edge and must be filled with
 * zeros. */
static TileLoad tile_load(const Load *load, bool is_a) {
    const Outline *o = load->outline;
    const Config *c = load->config;
    int element = dtype_bytes(o->spec.dtype), side = is_a ? c->tile_m : c->tile_n;
    bool k_major = spec_is_k_major(&o->spec, is_a ? MAP_A : MAP_B);
    double row_bytes = power_of_two_dividing((k_major ? c->tile_k : side) * element, LINE_BYTES);
    int64_t pitch = (is_a ? load->problem->a.ld : load->problem->b.ld) * element;
    bool straddles = !(is_a ? o->repack_a : o->repack_b) && pitch % (int)row_bytes;
    double straddle = !straddles             ? 0
                      : pitch % SECTOR_BYTES ? 1
                      : pitch % 64           ? costs.sector_straddle_share
                                             : costs.half_straddle_share;

    double whole = (double)side * c->tile_k * element * spec_pieces(&o->spec);
    double across = (is_a ? load->rows : load->cols) / side;
    double deep = (double)load->problem->k / (double)MAX(o->k_tiles * c->tile_k, 1);
    /* In one wave, everyone waits for the tile at the edge. */
    double edge = fmin(1, (1 - across) * (double)(is_a ? o->tiles_m : o->tiles_n));
    double outside = 1 - across + (edge - (1 - across)) * costs.edge_wait_share / ceil(load->sm_units);
    double row_cycles = costs.row_cycles + row_bytes / costs.sm_load_rate + straddle * costs.straddle_cycles;
    double outside_cycles = k_major ? costs.outside_row_cycles : costs.outside_column_cycles;
    if (c->family == FAMILY_WGMMA)
        row_cycles += outside * (outside_cycles - row_cycles) + (1 - deep) * costs.outside_depth_cycles;
    double waste = straddle * costs.straddle_waste + costs.short_row_waste * (LINE_BYTES / row_bytes - 1);
    return (TileLoad){whole * across * deep * (1 + waste), whole / row_bytes * row_cycles, outside};
}

Load load_of(const Problem *problem, const Outline *o, const Gpu *gpu) {
    Load load = {.problem = problem, .outline = o, .config = &o->config, .gpu = gpu};
    double sms = cluster_usable_sms(gpu, o->footprint.cluster), units = (double)MAX(o->units, 1);
    load.running = fmax(1, fmin((double)o->blocks, sms * o->footprint.resident));
    load.neighbours = ceil(load.running / sms);
    if (o->config.grid == GRID_TILES)
        load.sm_units = ceil(units / sms);
    else if (o->stream_tiles > 0)
        load.sm_units =
            ceil(units * (double)o->k_tiles / load.running) / (double)o->k_tiles * load.neighbours;
    else
        load.sm_units = ceil(units / load.running) * load.neighbours;
    load.steps = ceil((double)o->k_tiles / o->config.split_k);
    int planes = epilogue_has(&problem->epilogue, STEP_SWIGLU) ? 2 : 1;
    load.rows = (double)o->chunk_m / (double)MAX(o->tiles_m, 1);
    load.cols = (double)(o->chunk_n * planes) / (double)MAX(o->tiles_n, 1);
    load.a = tile_load(&load, true);
    load.b = tile_load(&load, false);
    return load;
}

double traffic_sm_us(const Load *load) {
    const Config *c = load->config;
    double own = load->a.cycles / c->cluster_n + load->b.cycles / c->cluster_m;
    double received = load->a.cycles + load->b.cycles - own;
    return cycles_us(load, load->sm_units * load->steps * (own + costs.received_share * received));
}

/* The rows and columns of tiles that some consecutive units touch, counting those of each split apart. */
typedef struct {
    double rows, cols;
} Patch;

static Patch patch_of(const Load *load, double units) {
    double m = (double)MAX(load->outline->tiles_m, 1), n = (double)MAX(load->outline->tiles_n, 1);
    if (units >= m * n) return (Patch){units / n, units / m};
    double group = fmin(load->config->tile_group * load->config->cluster_m, m);
    double groups = ceil(m / group), rows = fmin(units, m / groups);
    /* Units that begin in the middle of a column or a group touch one more. */
    double spill = fmod(units, group) == 0 ? 0 : costs.patch_spill;
    return (Patch){fmin(m, fmax(rows, units / n)), fmin(n, units / rows + spill)};
}

/* Blocks that share out K are at different depths of it, and so have no lines in common. */
static double streamed_share(const Load *load) {
    return (double)(load->outline->stream_tiles * load->outline->footprint.cluster) /
           (double)MAX(load->outline->units, 1);
}

/* The share of `draws` from `choices` that are not repeats. */
static double distinct_share(double draws, double choices) {
    return fmin(1, choices * (1 - exp(-draws / choices)) / draws);
}

/* The SMs of a GPC that ask for the same lines at about the same time are served once. */
double traffic_gpc_us(const Load *load, bool idle) {
    const Config *c = load->config;
    const Outline *o = load->outline;
    double gpcs = ceil((double)load->gpu->sm_count / (GPC_SMS + 2)), blocks = fmax(1, load->running / gpcs);
    double a_share, b_share, missed;
    if (idle && o->footprint.cluster == 1) {
        double together = fmin(GPC_SMS, ceil(blocks));
        Patch patch = patch_of(load, together);
        a_share = patch.rows / together, b_share = patch.cols / together;
        missed = costs.packed_miss_share;
    } else {
        int peers = MAX(o->spec.cluster_k, 1);
        double clusters = fmax(1, blocks / o->footprint.cluster);
        Patch wave = patch_of(load, load->running / peers);
        a_share = distinct_share(clusters, wave.rows / c->cluster_m);
        b_share = distinct_share(clusters, wave.cols / c->cluster_n);
        missed = o->footprint.cluster > 1 ? costs.cluster_miss_share : costs.scattered_miss_share;
        blocks *= 1 + costs.gpc_imbalance * (o->footprint.cluster - 1) / blocks;
    }
    missed += (1 - missed) * streamed_share(load);
    double bytes = load->a.bytes / c->cluster_n * (a_share + (1 - a_share) * missed) +
                   load->b.bytes / c->cluster_m * (b_share + (1 - b_share) * missed);
    double waves = (double)o->units / load->running;
    return cycles_us(load, waves * blocks * load->steps * bytes / costs.gpc_rate);
}

/* Operands that outgrow L2 are read again by each wave that needs them. */
static double reread_bytes(const Load *load) {
    const Outline *o = load->outline;
    double line = (double)load->problem->k * dtype_bytes(o->spec.dtype) * spec_pieces(&o->spec);
    if (o->units == 0) return 0;
    double room = costs.l2_usable_share * (double)load->gpu->l2_bytes;
    double tiles_m = (double)o->tiles_m, tiles_n = (double)o->tiles_n;
    double a = load->rows * line, b = load->cols * line;
    /* Blocks drift apart over a long K, until what one has loaded is gone before the next asks for it. */
    double drift = costs.drift_share + costs.stream_k_drift_share * streamed_share(load);
    double drifted = drift * fmin(1, (tiles_m * a + tiles_n * b) / room) *
                     (tiles_m * a * (tiles_n / load->config->cluster_n - 1) +
                      tiles_n * b * (tiles_m / load->config->cluster_m - 1));
    if (load->running >= tiles_m * tiles_n) return drifted;
    Patch wave = patch_of(load, load->running);
    double a_lost = fmin(1, fmax(0, (wave.rows * a + wave.cols * b) / room - 1));
    double b_lost = fmin(1, fmax(0, (wave.rows * a + tiles_n * b) / room - 1));
    return drifted + costs.reread_share * (tiles_m * a * a_lost * (tiles_n / wave.cols - 1) +
                                           tiles_n * b * b_lost * (tiles_m / wave.rows - 1));
}

/* A call on its own leaves the last of D in L2, and an operand that was just repacked is still there. */
double traffic_dram_us(const Load *load, bool in_graph) {
    const Problem *p = load->problem;
    const Outline *o = load->outline;
    double chunks = (double)MAX(o->chunks, 1), l2 = (double)load->gpu->l2_bytes;
    double written = (double)(o->chunk_m * o->chunk_n) * (double)o->chunk_batch * dtype_bytes(p->out_dtype);
    double kept = fmin(written, l2 * (in_graph ? costs.graph_kept_share : costs.alone_kept_share)) +
                  fmin((double)o->repack_bytes / 2 / chunks, l2 * costs.repack_kept_share);
    double bytes = fmax(0, problem_bytes(p) / chunks - kept) + reread_bytes(load) * (double)o->chunk_batch;
    return bytes * costs.dram_factor / (load->gpu->dram_tb_per_s * 1e6);
}
