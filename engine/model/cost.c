#include "engine/model/cost.h"

#include "base/numbers.h"
#include "engine/model/costs.h"
#include "engine/model/family.h"
#include "engine/model/reduction.h"

#include <math.h>

const char *const term_names[TERM_COUNT] = {
    "arithmetic", "shared memory", "L2 traffic", "DRAM traffic", "load latency",
    "epilogue",   "reduction",     "repacking",  "launch",
};

/* How one launch's work falls on the GPU. */
typedef struct {
    const Problem *problem;
    const Outline *outline;
    const Config *config;
    const Gpu *gpu;
    double running;    /* blocks at once */
    double neighbours; /* of them on the busiest SM */
    double sm_units;   /* units of work on that SM */
    double steps;      /* K tiles in a unit */
    double rows, cols; /* of the average tile, without what hangs over the edge */
} Load;

static Load load_of(const Problem *problem, const Outline *o, const Gpu *gpu) {
    Load load = {.problem = problem, .outline = o, .config = &o->config, .gpu = gpu};
    double sms = cluster_usable_sms(gpu, o->footprint.cluster), units = (double)MAX(o->units, 1);
    load.running = fmax(1, fmin((double)o->blocks, sms * o->footprint.resident));
    load.neighbours = ceil(load.running / sms);
    if (o->config.grid == GRID_TILES)
        load.sm_units = ceil(units / sms);
    else if (o->stream_tiles > 0)
        load.sm_units = units / load.running * load.neighbours;
    else
        load.sm_units = ceil(units / load.running) * load.neighbours;
    load.steps = ceil((double)o->k_tiles / o->config.split_k);
    load.rows = (double)o->chunk_m / (double)MAX(o->tiles_m, 1);
    load.cols = (double)o->chunk_n / (double)MAX(o->tiles_n, 1);
    return load;
}

static double cycles_us(const Load *load, double cycles) {
    return cycles / load->gpu->clock_mhz;
}

/* What one operand's tile costs to load. Short rows waste part of each request. */
static double tile_load_bytes(const Load *load, double extent, int side, bool k_major) {
    double element = dtype_bytes(load->outline->spec.dtype);
    double depth = fmin(load->config->tile_k, (double)load->problem->k);
    double row_bytes = k_major ? load->config->tile_k * element : power_of_two_dividing(side, 64) * element;
    return extent * depth * element * (1 + costs.narrow_row_bytes * fmax(0, 1 / row_bytes - 1.0 / 256));
}

static double l2_us(const Load *load) {
    const Config *c = load->config;
    double a = tile_load_bytes(load, load->rows, c->tile_m, !load->outline->spec.a_col_major);
    double b = tile_load_bytes(load, load->cols, c->tile_n, load->outline->spec.b_col_major);
    double into_sm = load->sm_units * (a + b) / costs.sm_load_rate;
    double out_of_l2 = (double)load->outline->units * (a / c->cluster_n + b / c->cluster_m) /
                       (costs.l2_rate * load->gpu->sm_count);
    return cycles_us(load, load->steps * fmax(into_sm, out_of_l2));
}

/* Operands that outgrow L2 are read again by each wave that needs them. */
static double reread_bytes(const Load *load) {
    const Outline *o = load->outline;
    double line = (double)load->problem->k * dtype_bytes(o->spec.dtype);
    double room = costs.l2_usable_share * (double)load->gpu->l2_bytes;
    double m = (double)o->chunk_m, n = (double)o->chunk_n;
    double wave = load->running / o->config.split_k;
    double group = fmin(o->config.tile_group * o->config.cluster_m, wave);
    double wave_rows = fmin(m, fmax(group, wave / (double)MAX(o->tiles_n, 1)) * o->config.tile_m);
    double wave_cols = fmin(n, wave * o->config.tile_m / fmax(wave_rows, 1) * o->config.tile_n);
    double a_passes = (wave_rows + wave_cols) * line > room ? n / wave_cols : 1;
    double b_passes = (wave_rows + n) * line > room ? m / wave_rows : 1;
    return (m * fmax(a_passes - 1, 0) + n * fmax(b_passes - 1, 0)) * line * (double)o->chunk_batch;
}

static double dram_us(const Load *load) {
    double bytes = problem_bytes(load->problem) / (double)MAX(load->outline->chunks, 1) + reread_bytes(load);
    return bytes / (load->gpu->dram_tb_per_s * 1e6);
}

/* Each stage goes round and round: requested, loaded, used. The others must keep the SM busy meanwhile. */
static double latency_us(const Load *load, const double *term_us) {
    double dram_share = term_us[TERM_DRAM] / fmax(term_us[TERM_DRAM], term_us[TERM_MATH] + 1e-3);
    double round_trip = costs.l2_latency_us + (costs.dram_latency_us - costs.l2_latency_us) * dram_share;
    double trips = load->sm_units / load->neighbours *
                   fmax(0, load->steps - (load->config->grid == GRID_TILES ? load->config->stages : 0));
    double held_us = fmax(term_us[TERM_MATH], term_us[TERM_SMEM]) + term_us[TERM_L2];
    return (trips * round_trip + held_us / load->neighbours) / load->config->stages;
}

static double store_rate(const Load *load) {
    const Config *c = load->config;
    bool aligned = load->outline->spec.out_align == 16;
    if (c->smem_epilogue == STAGE_OFF) {
        double width = c->swap ? 0.5 : dtype_bytes(load->problem->out_dtype) / 2.0;
        return costs.direct_store_rate * width / (aligned ? 1 : costs.unaligned_direct_factor);
    }
    double rate = c->smem_epilogue == STAGE_OUTPUT ? costs.output_store_rate : costs.accumulator_store_rate;
    if (!c->smem_swizzle) rate = 1 / (1 / rate + (costs.unswizzled_conflicts - 1) / costs.smem_rate);
    rate /= 1 + (costs.one_buffer_factor - 1) / c->smem_buffers;
    return aligned ? rate : rate / costs.unaligned_staged_factor;
}

/* For one unit. Splits in a cluster each finish a slice of the tile. */
static double epilogue_us(const Load *load) {
    const Problem *p = load->problem;
    const Config *c = load->config;
    double values = load->rows * load->cols / MAX(load->outline->spec.cluster_k, 1);
    double per_value = 0, matrices = 1 + (p->beta != 0);
    for (int i = 0; i < p->epilogue.count; i++) {
        Step step = p->epilogue.steps[i];
        bool curved = step == STEP_GELU || step == STEP_GELU_ERF || step == STEP_SILU || step == STEP_SWIGLU;
        per_value += curved ? costs.activation_cycles_per_value : costs.step_cycles_per_value;
        matrices += step == STEP_RESIDUAL ? 1 : step == STEP_SWIGLU ? -0.5 : 0;
    }
    per_value += matrices * dtype_bytes(p->out_dtype) / store_rate(load);
    double fixed = costs.tile_end_cycles + (c->smem_epilogue == STAGE_OFF ? 0 : costs.staging_cycles) +
                   (c->smem_reuse ? costs.smem_reuse_cycles : 0);
    return cycles_us(load, fixed + values * per_value);
}

/* For one unit: first within its cluster, then through device memory. */
static double reduction_us(const Load *load) {
    const Config *c = load->config;
    double bytes = (double)c->tile_m * c->tile_n * sizeof(float), us = 0;
    int peers = MAX(load->outline->spec.cluster_k, 1);
    if (peers > 1)
        us = costs.cluster_reduce_us + cycles_us(load, bytes * (peers - 1) / peers / costs.peer_rate);
    double parts = (double)c->split_k / peers;
    if (load->outline->stream_tiles > 0)
        parts =
            1 + ceil(load->running / load->outline->footprint.cluster / (double)load->outline->stream_tiles);
    if (parts <= 1) return us;
    double pass_us = cycles_us(load, bytes / peers / costs.partial_rate);
    switch (c->reduction) {
    case REDUCTION_SERIAL: return us + (parts - 1) * (costs.turn_us + 2 * pass_us);
    case REDUCTION_ATOMIC:
        return us + costs.atomic_us + cycles_us(load, bytes / costs.atomic_rate) + 2 * pass_us;
    default: return us + costs.last_us + (parts + 1) * pass_us;
    }
}

static double launch_us(const Load *load) {
    const Footprint *footprint = &load->outline->footprint;
    double us = costs.launch_us + costs.block_start_us + log2(footprint->cluster) * costs.cluster_launch_us;
    us += load->config->stages * costs.stage_start_us;
    if (load->config->pdl == PDL_OFF) return us + costs.no_pdl_us;
    bool crowded = 2 * load->neighbours * (footprint->smem_bytes + 1024) > load->gpu->smem_per_sm;
    return us + (crowded ? costs.crowded_pdl_us : 0);
}

static double repack_us(const Outline *o, const Gpu *gpu) {
    double launches = (double)o->chunks * (o->repack_a + o->repack_b);
    return launches * costs.repack_launch_us +
           (double)o->repack_bytes / (costs.repack_efficiency * gpu->dram_tb_per_s * 1e6);
}

static double side_by_side(double a, double b) {
    double larger = fmax(a, b);
    if (larger <= 0) return 0;
    return larger * pow(1 + pow(fmin(a, b) / larger, costs.overlap_power), 1 / costs.overlap_power);
}

/* One launch. Work between two tiles' loops hides only behind another consumer's or block's loop. */
static double combine(const Load *load, const double *term_us) {
    const Config *c = load->config;
    double loop = side_by_side(side_by_side(term_us[TERM_MATH], term_us[TERM_SMEM]),
                               side_by_side(term_us[TERM_L2], term_us[TERM_LATENCY]));
    double between = term_us[TERM_EPILOGUE] + term_us[TERM_REDUCTION];
    double last = between / ceil(load->sm_units);
    between -= last;
    if (c->grid == GRID_TILES || c->smem_reuse)
        between += (load->sm_units / load->neighbours - 1) * costs.block_start_us;
    bool hidden = c->teamwork == TEAM_PINGPONG || load->neighbours > 1;
    double busy = hidden ? side_by_side(loop, between) : loop + between;
    double lockstep = pow(costs.multicast_factor, pow(log2(c->cluster_m * c->cluster_n), 3)) *
                      pow(costs.large_cluster_factor, fmax(0, log2(load->outline->footprint.cluster) - 2));
    if (c->grid == GRID_STREAM_K) lockstep *= costs.stream_k_factor;
    double write_us = (double)load->outline->units / c->split_k * load->rows * load->cols *
                      dtype_bytes(load->problem->out_dtype) / (load->gpu->dram_tb_per_s * 1e6);
    double stalled = hidden ? 0 : costs.store_stall_share * fmin(loop, write_us) * between / (between + loop);
    return term_us[TERM_LAUNCH] + side_by_side(busy, term_us[TERM_DRAM]) * lockstep + stalled + last;
}

Prediction model_predict(const Problem *problem, const Outline *outline, const Gpu *gpu) {
    if (problem->kind == PROBLEM_REDUCTION) return reduction_predict(problem, outline, gpu);
    Load load = load_of(problem, outline, gpu);
    StepCost step = family_model(outline->config.family)->step_cost(problem, outline, gpu);
    Prediction p = {.waves = (double)outline->units / load.running};
    double *us = p.term_us, sm_steps = load.sm_units * load.steps;
    us[TERM_MATH] = cycles_us(&load, sm_steps * fmax(step.math_cycles, costs.step_cycles));
    us[TERM_SMEM] = cycles_us(&load, sm_steps * step.smem_cycles);
    us[TERM_L2] = l2_us(&load);
    us[TERM_DRAM] = dram_us(&load);
    us[TERM_LATENCY] = latency_us(&load, us);
    us[TERM_EPILOGUE] = ceil(load.sm_units) * epilogue_us(&load);
    us[TERM_REDUCTION] = (outline->stream_tiles > 0 ? 1 : load.sm_units) * reduction_us(&load);
    us[TERM_LAUNCH] = launch_us(&load);

    double chunks = (double)MAX(outline->chunks, 1);
    p.us = chunks * combine(&load, us);
    for (int term = 0; term < TERM_COUNT; term++)
        us[term] *= chunks;
    us[TERM_REPACK] = repack_us(outline, gpu);
    p.us += us[TERM_REPACK];
    for (int term = 0; term < TERM_COUNT; term++)
        if (us[term] > us[p.bound]) p.bound = (Term)term;
    return p;
}
