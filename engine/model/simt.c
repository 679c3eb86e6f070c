/* The simt family's seeds and main-loop cost. */
#include "base/numbers.h"
#include "engine/model/costs.h"
#include "engine/model/family.h"

static StepCost step_cost(const Problem *problem, const Outline *outline, const Gpu *gpu) {
    const Config *c = &outline->config;
    double flops = 2.0 * c->tile_m * c->tile_n * c->tile_k;
    /* Each thread reads its own rows and columns, and a warp's threads share most of them by broadcast. */
    double read = outline->footprint.threads * (c->thread_m + c->thread_n) * c->tile_k *
                  dtype_bytes(problem->dtype) / 2.0;
    return (StepCost){flop_cycles(gpu, flops, gpu->fp32_tflops * costs.simt_efficiency),
                      (read + outline->footprint.stage_bytes) / costs.smem_rate};
}

static void derive(const Goal *goal, Config *c, KnobSet open) {
    (void)goal;
    DERIVE(c, open, tile_k, 16);
    DERIVE(c, open, thread_m, c->tile_m >= 64 ? 8 : 4);
    DERIVE(c, open, thread_n, c->tile_n >= 128 ? 8 : 4);
    DERIVE(c, open, vthreads, MIN(c->thread_m, c->thread_n) >= 8 ? 2 : 1);
    DERIVE(c, open, reduction, REDUCTION_LAST);
}

static void seed(const Goal *goal, Shortlist *list) {
    Config c = config_default(FAMILY_SIMT);
    for (c.tile_m = 16; c.tile_m <= 256; c.tile_m *= 2)
        for (c.tile_n = 16; c.tile_n <= 256; c.tile_n *= 2)
            shortlist_add_tile(list, goal, c, ALL_KNOBS);
}

const FamilyModel simt_model = {step_cost, seed, derive};
