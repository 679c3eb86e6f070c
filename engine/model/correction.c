#include "engine/model/correction.h"

#include "base/numbers.h"
#include "engine/model/costs.h"
#include "engine/model/traffic.h"

#include <math.h>

enum { WIDTH = 64, OUTPUTS = 2 };

static const struct {
    float lowest[FEATURE_COUNT], highest[FEATURE_COUNT]; /* in the trials, beyond which it knows nothing */
    float first[FEATURE_COUNT + 1][WIDTH], second[WIDTH + 1][WIDTH]; /* the last rows are biases */
    float last[WIDTH + 1][OUTPUTS];
} network = {
#include "engine/model/network.inc"
};

/* 0 for rows that start on lines of L2, rising to 3 for those that start in the middle of a sector. */
static double misalignment(int64_t ld, DType dtype, bool repacked) {
    return repacked ? 0 : fmin(3, 7 - log2(power_of_two_dividing(ld * dtype_bytes(dtype), 128)));
}

Features correction_features(const Problem *p, const Outline *o, const Gpu *gpu, const Prediction *analysed) {
    const Config *c = &o->config;
    const KernelSpec *spec = &o->spec;
    const Footprint *f = &o->footprint;
    const double *us = analysed->term_us;
    Load load = load_of(p, o, gpu);
    double total = analysed->alone_us, l2 = (double)gpu->l2_bytes, element = dtype_bytes(spec->dtype);
    double m = (double)(p->m * p->batch), n = (double)(p->n * p->batch), depth = (double)p->k * element;
    /* clang-format off */
    return (Features){{
        /* Where the time goes. */
        us[TERM_MATH] / total, us[TERM_SMEM] / total, us[TERM_L2] / total, us[TERM_GPC] / total,
        us[TERM_DRAM] / total, us[TERM_LATENCY] / total, us[TERM_EPILOGUE] / total,
        us[TERM_REDUCTION] / total, us[TERM_REPACK] / total, us[TERM_LAUNCH] / total,
        traffic_gpc_us(&load, false) / total, log2(total), log2(analysed->graph_us / total),
        /* How the work falls on the SMs, and the matrices in L2. */
        log2(load.sm_units), log2(load.steps), fmin(1, load.running / gpu->sm_count), load.neighbours,
        (double)o->units / (load.sm_units * gpu->sm_count), f->resident > load.neighbours,
        log2((double)o->tiles_m), log2((double)o->tiles_n), load.a.outside, load.b.outside,
        log2(m * depth / l2 + 0.01), log2(n * depth / l2 + 0.01),
        log2(m * (double)p->n * dtype_bytes(p->out_dtype) / l2 + 0.01),
        /* The main loop. */
        log2(c->swap ? c->tile_n : c->tile_m), log2(c->swap ? c->tile_m : c->tile_n),
        log2(c->tile_k * element), log2(c->stages), fmin(1, c->stages / (load.steps * load.sm_units)),
        (double)f->smem_bytes / gpu->smem_per_sm, f->accumulators / 128.0,
        log2(power_of_two_dividing(c->tile_n, 64)), c->swap, c->consumers, c->teamwork == TEAM_COLS,
        c->teamwork == TEAM_PINGPONG, c->mma_lag, c->blocks_per_sm > 1, c->grid != GRID_TILES,
        c->grid == GRID_STREAM_K, log2(c->cluster_m), log2(c->cluster_n), f->cluster > 1,
        /* Split K. */
        log2(spec->cluster_k), log2((double)c->split_k / spec->cluster_k),
        spec->global_split && c->reduction == REDUCTION_LAST, spec_leaves_partials(spec),
        spec_takes_tickets(spec),
        /* The epilogue. */
        c->smem_epilogue == STAGE_OFF, c->smem_epilogue == STAGE_ACCUMULATOR, log2(c->smem_buffers),
        c->smem_reuse, spec_shifts_n(spec), spec->out_align < 16, misalignment(p->d.ld, p->out_dtype, false),
        /* The operands, and the launch. */
        spec->a_col_major, spec->b_col_major, misalignment(p->a.ld, p->dtype, o->repack_a),
        misalignment(p->b.ld, p->dtype, o->repack_b),
        log2(fmin(c->tile_group * c->cluster_m, (double)o->tiles_m)),
        c->pdl == PDL_EXIT || c->pdl == PDL_OFF, c->pdl == PDL_LATE,
    }};
    /* clang-format on */
}

static void apply_layer(const float *in, int count, const float weights[][WIDTH], float *restrict out) {
    for (int j = 0; j < WIDTH; j++)
        out[j] = weights[count][j];
    for (int i = 0; i < count; i++)
        if (in[i] != 0)
            for (int j = 0; j < WIDTH; j++)
                out[j] += in[i] * weights[i][j];
    for (int j = 0; j < WIDTH; j++)
        out[j] = MAX(out[j], 0);
}

/* A search for the lowest prediction finds the network's errors first, and those are worst where trials are
 * few. So each rare trait counts against a config. */
static double doubt(const Problem *p, const Outline *o) {
    const Config *c = &o->config;
    int k_bytes = c->tile_k * dtype_bytes(o->spec.dtype);
    int rare = (k_bytes > 512) + (k_bytes < 128 && p->k > c->tile_k && p->math != MATH_SPLIT) +
               (c->stages < 3 && c->stages < o->k_tiles) + (c->stages == 1) + (c->blocks_per_sm > 2) +
               (c->consumers > 3) + (c->teamwork == TEAM_COLS) +
               (c->teamwork == TEAM_PINGPONG && o->units <= o->blocks) +
               (o->footprint.accumulators > 192 && c->teamwork != TEAM_PINGPONG) +
               2 * (c->grid == GRID_STREAM_K) + (MAX(c->tile_m, c->tile_n) > 256) +
               (c->cluster_m * c->cluster_n > 2) + (c->cluster_m * c->cluster_n > 4) +
               (c->smem_epilogue == STAGE_ACCUMULATOR) + spec_takes_tickets(&o->spec);
    int spare = o->footprint.registers - o->footprint.accumulators * (o->spec.promotes ? 2 : 1);
    rare += spare < 32; /* it may well spill */
    return 1 + 0.035 * rare;
}

Prediction model_predict(const Problem *problem, const Outline *outline, const Gpu *gpu) {
    Prediction p = model_analyse(problem, outline, gpu);
    if (outline->config.family != FAMILY_WGMMA || outline->units == 0) return p;
    Features features = correction_features(problem, outline, gpu, &p);
    float inputs[FEATURE_COUNT], first[WIDTH], second[WIDTH];
    for (int i = 0; i < FEATURE_COUNT; i++)
        inputs[i] = MIN(MAX((float)features.values[i], network.lowest[i]), network.highest[i]);
    apply_layer(inputs, FEATURE_COUNT, network.first, first);
    apply_layer(first, WIDTH, network.second, second);
    double *times[OUTPUTS] = {&p.graph_us, &p.alone_us};
    for (int j = 0; j < OUTPUTS; j++) {
        float log_ratio = network.last[WIDTH][j];
        for (int i = 0; i < WIDTH; i++)
            log_ratio += second[i] * network.last[i][j];
        /* It is trusted to find hidden costs, but not large savings. */
        double corrected_us = *times[j] * expf(MAX(log_ratio, -0.25F));
        *times[j] = fmax(corrected_us, p.term_us[TERM_DRAM] * 0.97) * doubt(problem, outline);
        if (outline->config.pdl == PDL_EXIT) *times[j] += costs.exit_pdl_us;
    }
    p.us = (p.graph_us + p.alone_us) / 2;
    return p;
}
