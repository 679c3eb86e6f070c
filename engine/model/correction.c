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

static float scale(double value) {
    return log2f((float)value);
}

/* 0 for rows that start on lines of L2, rising to 3 for those that start in the middle of a sector. */
static float misalignment(int64_t ld, DType dtype, bool repacked) {
    return repacked ? 0 : 7 - scale(power_of_two_dividing(ld * dtype_bytes(dtype), 128));
}

Features correction_features(const Problem *p, const Outline *o, const Gpu *gpu, const Prediction *analysed) {
    const Config *c = &o->config;
    const KernelSpec *spec = &o->spec;
    const Footprint *f = &o->footprint;
    Load load = load_of(p, o, gpu);
    double rows = c->swap ? c->tile_n : c->tile_m, cols = c->swap ? c->tile_m : c->tile_n;
    double depth = (double)p->k * dtype_bytes(spec->dtype), l2 = (double)gpu->l2_bytes;
    double m = (double)(p->m * p->batch), n = (double)(p->n * p->batch), total = analysed->alone_us;
    bool split = spec->global_split, looping = c->grid != GRID_TILES;
#define SHARE(term) (float)(analysed->term_us[term] / total)
    /* clang-format off */
    return (Features){{
        SHARE(TERM_MATH), SHARE(TERM_SMEM), SHARE(TERM_L2), SHARE(TERM_GPC), SHARE(TERM_DRAM), SHARE(TERM_LATENCY),
        SHARE(TERM_EPILOGUE), SHARE(TERM_REDUCTION), SHARE(TERM_REPACK), SHARE(TERM_LAUNCH),
        (float)(traffic_gpc_us(&load, false) / total), scale(total), scale(analysed->graph_us / total),

        scale(load.sm_units), scale(load.steps), (float)fmin(1, load.running / gpu->sm_count), (float)load.neighbours,
        (float)((double)o->units / (load.sm_units * gpu->sm_count)), f->resident > load.neighbours,
        scale((double)o->tiles_m), scale((double)o->tiles_n), (float)load.a.outside, (float)load.b.outside,
        scale(m * depth / l2 + 0.01), scale(n * depth / l2 + 0.01), scale(m * (double)p->n * dtype_bytes(p->out_dtype) / l2 + 0.01),

        scale(rows), scale(cols), scale(c->tile_k * dtype_bytes(spec->dtype)), scale(c->stages),
        (float)fmin(1, c->stages / (load.steps * load.sm_units)), (float)f->smem_bytes / (float)gpu->smem_per_sm,
        (float)f->accumulators / 128, scale(power_of_two_dividing(c->tile_n, 64)), (float)c->swap, (float)c->consumers,
        c->teamwork == TEAM_COLS, c->teamwork == TEAM_PINGPONG, (float)c->mma_lag, c->blocks_per_sm > 1,
        looping, c->grid == GRID_STREAM_K, scale(c->cluster_m), scale(c->cluster_n), f->cluster > 1,

        scale(spec->cluster_k), scale((double)c->split_k / spec->cluster_k), split && c->reduction == REDUCTION_LAST,
        spec_leaves_partials(spec), spec_takes_tickets(spec),

        c->smem_epilogue == STAGE_OFF, c->smem_epilogue == STAGE_ACCUMULATOR, scale(c->smem_buffers), (float)c->smem_reuse,
        spec_shifts_n(spec), spec->out_align < 16, fminf(3, misalignment(p->d.ld, p->out_dtype, false)),

        (float)spec->a_col_major, (float)spec->b_col_major,
        misalignment(p->a.ld, p->dtype, o->repack_a), misalignment(p->b.ld, p->dtype, o->repack_b),

        scale(fmin(c->tile_group * c->cluster_m, (double)o->tiles_m)), c->pdl == PDL_EXIT || c->pdl == PDL_OFF, c->pdl == PDL_LATE,
    }};
    /* clang-format on */
#undef SHARE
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
    for (int i = 0; i < FEATURE_COUNT; i++)
        features.values[i] = MIN(MAX(features.values[i], network.lowest[i]), network.highest[i]);
    float first[WIDTH], second[WIDTH];
    apply_layer(features.values, FEATURE_COUNT, network.first, first);
    apply_layer(first, WIDTH, network.second, second);
    double *times[OUTPUTS] = {&p.graph_us, &p.alone_us};
    for (int j = 0; j < OUTPUTS; j++) {
        float log_ratio = network.last[WIDTH][j];
        for (int i = 0; i < WIDTH; i++)
            log_ratio += second[i] * network.last[i][j];
        double corrected_us = *times[j] * expf(MAX(log_ratio, -0.25F));
        *times[j] = fmax(corrected_us, p.term_us[TERM_DRAM] * 0.97) * doubt(problem, outline);
        if (outline->config.pdl == PDL_EXIT) *times[j] += costs.exit_pdl_us;
    }
    p.us = (p.graph_us + p.alone_us) / 2;
    return p;
}
