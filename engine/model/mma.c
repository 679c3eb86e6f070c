/* The mma family's seeds and main-loop cost. */
#include "base/numbers.h"
#include "engine/model/costs.h"
#include "engine/model/family.h"

static StepCost step_cost(const Problem *problem, const Outline *outline, const Gpu *gpu) {
    const Config *c = &outline->config;
    double flops = 2.0 * c->tile_m * c->tile_n * c->tile_k;
    /* Each warp loads its own rows and columns. */
    double read =
        (double)(c->tile_m * c->warps_n + c->tile_n * c->warps_m) * c->tile_k * dtype_bytes(problem->dtype);
    return (StepCost){flop_cycles(gpu, flops, gpu->tensor_tflops * costs.mma_efficiency),
                      (read + outline->footprint.stage_bytes) / costs.smem_rate};
}

static void derive(const Goal *goal, Config *c, KnobSet open) {
    DERIVE(c, open, tile_k, goal->problem->k <= 32 ? 32 : 64);
    DERIVE(c, open, warps_m, c->tile_m >= 256 ? 4 : c->tile_m >= 64 ? 2 : 1);
    DERIVE(c, open, warps_n,
           c->tile_n >= 256 || (c->warps_m == 1 && c->tile_n >= 64) ? 4
           : c->tile_n >= 32                                        ? 2
                                                                    : 1);
    DERIVE(c, open, reduction, REDUCTION_LAST);
    DERIVE(c, open, smem_epilogue, STAGE_OUTPUT);
    DERIVE(c, open, smem_swizzle, ON);
    DERIVE(c, open, smem_reuse, ON);
}

static void seed(const Goal *goal, Shortlist *list) {
    if (goal->problem->kind != PROBLEM_MATMUL) return;
    Config c = config_default(FAMILY_MMA);
    for (c.tile_m = 16; c.tile_m <= 256; c.tile_m *= 2)
        for (c.tile_n = 16; c.tile_n <= 256; c.tile_n *= 2)
            shortlist_add_tile(list, goal, c, ALL_KNOBS);
}

const FamilyModel mma_model = {step_cost, seed, derive};
