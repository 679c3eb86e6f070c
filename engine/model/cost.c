#include "engine/model/cost.h"

#include "base/numbers.h"
#include "engine/model/costs.h"
#include "engine/model/family.h"
#include "engine/model/reduction.h"
#include "engine/model/traffic.h"

#include <math.h>

const char *const term_names[TERM_COUNT] = {
    "arithmetic",   "shared memory", "loads into an SM", "loads into a GPC", "DRAM traffic",
    "load latency", "epilogue",      "reduction",        "repacking",        "launch",
};

/* Each stage goes round and round: requested, loaded, used. The others must keep the SM busy meanwhile. */
static double latency_us(const Load *load, const double *term_us) {
    const Config *c = load->config;
    double dram_share = term_us[TERM_DRAM] / (term_us[TERM_DRAM] + term_us[TERM_MATH] + 1e-3);
    double round_trip = costs.l2_latency_us + (costs.dram_latency_us - costs.l2_latency_us) * dram_share;
    if (c->cluster_m * c->cluster_n > 1) round_trip += costs.multicast_latency_us;
    double trips = fmax(0, load->sm_units / load->neighbours * load->steps - c->stages);
    double held_us =
        fmax(term_us[TERM_MATH], term_us[TERM_SMEM]) *
        (costs.stage_held_steps + (c->family == FAMILY_WGMMA ? c->mma_lag * costs.lag_held_steps : 0));
    held_us += term_us[TERM_L2] * costs.load_held_steps;
    return (trips * round_trip + held_us / load->neighbours) / c->stages;
}

/* Bytes a cycle that one SM writes. */
static double store_rate(const Load *load) {
    const Config *c = load->config;
    const KernelSpec *spec = &load->outline->spec;
    bool aligned = spec->out_align == 16;
    if (c->smem_epilogue == STAGE_OFF) {
        double rate = c->swap ? costs.swapped_store_rate : costs.direct_store_rate;
        return rate * dtype_bytes(spec->out_dtype) / 2 / (aligned ? 1 : costs.unaligned_direct_factor);
    }
    double rate = c->smem_epilogue == STAGE_OUTPUT ? costs.output_store_rate : costs.accumulator_store_rate;
    if (!c->smem_swizzle) rate = 1 / (1 / rate + (costs.unswizzled_conflicts - 1) / costs.smem_rate);
    rate /= 1 + costs.one_buffer_share / (c->smem_buffers * c->smem_buffers);
    rate /= 1 + costs.few_warps_share / load->outline->footprint.math_warps;
    if (aligned) return rate;
    return rate / (spec_shifts_n(spec) ? costs.interleaved_factor
                   : c->swap           ? costs.unaligned_swapped_factor
                                       : costs.unaligned_staged_factor);
}

/* For one unit. Splits in a cluster each finish a slice of the tile. */
static double epilogue_us(const Load *load) {
    const Config *c = load->config;
    const KernelSpec *spec = &load->outline->spec;
    double used = load->rows * load->cols;
    double values = (used + costs.overhang_share * (c->tile_m * c->tile_n - used)) / MAX(spec->cluster_k, 1);
    double per_value = 0, matrices = 1 + spec->reads_c;
    for (int i = 0; i < spec->epilogue.count; i++) {
        Step step = spec->epilogue.steps[i];
        bool curved = step == STEP_GELU || step == STEP_GELU_ERF || step == STEP_SILU || step == STEP_SWIGLU;
        per_value += curved ? costs.activation_cycles_per_value : costs.step_cycles_per_value;
        matrices += step == STEP_RESIDUAL ? 1 : step == STEP_SWIGLU ? -0.5 : 0;
    }
    per_value += matrices * dtype_bytes(spec->out_dtype) / store_rate(load);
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
        us = costs.cluster_reduce_us + (c->smem_reuse ? costs.cluster_reuse_us : 0) +
             cycles_us(load, bytes * (peers - 1) / peers / costs.peer_rate);
    double parts = (double)c->split_k / peers;
    if (load->outline->stream_tiles > 0)
        parts =
            1 + ceil(load->running / load->outline->footprint.cluster / (double)load->outline->stream_tiles);
    if (parts <= 1 || c->reduction == REDUCTION_SEPARATE) return us;
    double pass_us = cycles_us(load, bytes / peers / costs.partial_rate);
    switch (c->reduction) {
    case REDUCTION_SERIAL: return us + (parts - 1) * (costs.turn_us + 2 * pass_us);
    case REDUCTION_ATOMIC:
        return us + costs.atomic_us + cycles_us(load, bytes / costs.atomic_rate) + 2 * pass_us;
    default:
        return us + costs.last_us + parts * (pass_us + costs.last_part_us) +
               costs.last_write_passes * pass_us;
    }
}

/* The second launch of reduction=separate. */
static double finish_us(const Load *load) {
    if (!spec_leaves_partials(&load->outline->spec)) return 0;
    double bytes = (double)load->outline->partial_bytes;
    double spilt = fmax(0, bytes - costs.l2_usable_share * (double)load->gpu->l2_bytes);
    return costs.finish_us + cycles_us(load, bytes / (costs.finish_rate * load->gpu->sm_count)) +
           2 * spilt / (load->gpu->dram_tb_per_s * 1e6);
}

/* From the launch until the first stage has arrived. */
static double launch_us(const Load *load) {
    const Footprint *f = &load->outline->footprint;
    return costs.launch_us +
           (f->cluster > 1 ? costs.cluster_launch_us + f->cluster * costs.peer_launch_us : 0) +
           load->config->stages * costs.stage_start_us +
           cycles_us(load, (load->a.cycles + load->b.cycles) * costs.first_stage_share);
}

/* What a graph adds between two calls; with an early start, it hides part of the launch instead. */
static double graph_gap_us(const Load *load) {
    if (load->config->pdl == PDL_OFF) return costs.no_pdl_us;
    if (load->config->pdl == PDL_EXIT) return 0;
    int fit = load->gpu->smem_per_sm / (load->outline->footprint.smem_bytes + 1024);
    bool crowded = 2 * load->running > fit * load->gpu->sm_count;
    return crowded ? -costs.crowded_overlap_us : -costs.roomy_overlap_us;
}

static double repack_us(const Outline *o, const Gpu *gpu) {
    double launches = (double)o->chunks * (o->repack_a + o->repack_b);
    double bytes = (double)o->repack_bytes;
    bytes -= fmin(bytes / 2, costs.repack_kept_share * (double)gpu->l2_bytes);
    return launches * costs.repack_launch_us + bytes / (costs.repack_efficiency * gpu->dram_tb_per_s * 1e6);
}

/* Things that overlap take a little longer than the slowest of them. */
static double side_by_side(double a, double b, double power) {
    double larger = fmax(a, b);
    if (fmin(a, b) <= 0.05 * larger) return larger;
    return larger * pow(1 + pow(fmin(a, b) / larger, power), 1 / power);
}

/* One launch. Work between two tiles' loops hides only behind another consumer's or block's loop. */
static double combine(const Load *load, const double *term_us, double gpc_us, double dram_us) {
    const Config *c = load->config;
    double compute = side_by_side(term_us[TERM_MATH], term_us[TERM_SMEM], costs.compute_power);
    double loads = side_by_side(side_by_side(term_us[TERM_L2], gpc_us, costs.load_power),
                                term_us[TERM_LATENCY], costs.load_power);
    double loop = side_by_side(compute, loads, costs.overlap_power);
    double between = term_us[TERM_EPILOGUE] + term_us[TERM_REDUCTION];
    double last = between / ceil(load->sm_units);
    between -= last;
    if (c->grid == GRID_TILES) between += (load->sm_units / load->neighbours - 1) * costs.block_start_us;
    double exposed = between * (c->teamwork == TEAM_PINGPONG ? costs.pingpong_exposed_share
                                : load->neighbours > 1       ? costs.neighbour_exposed_share
                                                             : 1);
    double busy = side_by_side(loop + exposed, between * costs.hidden_share, costs.overlap_power);
    busy += costs.last_hidden_share * last;
    /* A block loads nothing while it stores, so DRAM idles for part of that time. */
    dram_us += costs.store_stall_share * exposed;
    return term_us[TERM_LAUNCH] + side_by_side(busy, dram_us, costs.dram_power) +
           (1 - costs.last_hidden_share) * last;
}

/* An early launch takes SMs as they come free, and may put two blocks on one while another has none. */
static double doubling_us(const Load *load, const double *term_us) {
    bool doubles = load->outline->footprint.resident > load->neighbours;
    double own = fmax(term_us[TERM_MATH], term_us[TERM_L2]);
    return doubles ? costs.doubling_share * own * load->running / load->gpu->sm_count / load->neighbours : 0;
}

static Prediction matmul_predict(const Problem *problem, const Outline *outline, const Gpu *gpu) {
    const Config *c = &outline->config;
    Load load = load_of(problem, outline, gpu);
    StepCost step = family_model(c->family)->step_cost(problem, outline, gpu);
    Prediction p = {.waves = (double)outline->units / load.running};
    double *us = p.term_us, sm_steps = load.sm_units * load.steps;
    us[TERM_MATH] = cycles_us(&load, sm_steps * fmax(step.math_cycles, costs.step_cycles));
    if (c->family == FAMILY_WGMMA)
        us[TERM_MATH] *= 1 + costs.throttle_share * us[TERM_MATH] / (us[TERM_MATH] + costs.throttle_us);
    us[TERM_SMEM] = cycles_us(&load, sm_steps * step.smem_cycles);
    us[TERM_L2] = traffic_sm_us(&load);
    us[TERM_GPC] = traffic_gpc_us(&load, true);
    us[TERM_DRAM] = traffic_dram_us(&load, false);
    us[TERM_LATENCY] = latency_us(&load, us);
    us[TERM_EPILOGUE] = ceil(load.sm_units) * epilogue_us(&load);
    us[TERM_REDUCTION] = (outline->stream_tiles > 0 ? 1 : load.sm_units) * reduction_us(&load);
    us[TERM_LAUNCH] = launch_us(&load);

    double finish = finish_us(&load), repack = repack_us(outline, gpu),
           chunks = (double)MAX(outline->chunks, 1);
    bool idle = c->pdl == PDL_OFF || c->pdl == PDL_EXIT || finish > 0 || repack > 0;
    double graph_us =
        combine(&load, us, idle ? us[TERM_GPC] : traffic_gpc_us(&load, false), traffic_dram_us(&load, true)) +
        graph_gap_us(&load) + (idle ? 0 : doubling_us(&load, us));
    p.graph_us = chunks * (graph_us + finish) + repack;
    p.alone_us = chunks * (combine(&load, us, us[TERM_GPC], us[TERM_DRAM]) + finish) + repack;
    if (c->pdl == PDL_EARLY || c->pdl == PDL_LATE) p.alone_us += costs.early_alone_us;
    p.us = (p.graph_us + p.alone_us) / 2;

    us[TERM_REDUCTION] += finish;
    for (int term = 0; term < TERM_COUNT; term++)
        us[term] *= chunks;
    us[TERM_REPACK] = repack;
    for (int term = 0; term < TERM_COUNT; term++)
        if (us[term] > us[p.bound]) p.bound = (Term)term;
    return p;
}

Prediction model_analyse(const Problem *problem, const Outline *outline, const Gpu *gpu) {
    if (problem->kind == PROBLEM_MATMUL) return matmul_predict(problem, outline, gpu);
    Prediction p = reduction_predict(problem, outline, gpu);
    p.graph_us = p.alone_us = p.us;
    return p;
}
