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
    double copies = async_copies(outline, MAP_A, 16) + async_copies(outline, MAP_B, 16);
    if (MIN(outline->spec.a_align, outline->spec.b_align) < 16) copies *= costs.mma_narrow_factor;
    double math = flop_cycles(gpu, flops, gpu->tensor_tflops * costs.mma_efficiency);
    if (gpu->arch / 10 == 9 || gpu->arch / 10 == 10) math *= costs.mma_legacy_factor;
    return (StepCost){math * few_warps_factor(outline, gpu) + costs.mma_stage_cycles,
                      read / costs.smem_rate + copies * costs.copy_cycles};
}

static void derive(const Goal *goal, Config *c, KnobSet open) {
    bool lacks_room = 3 * 64 * 2 * (c->tile_m + c->tile_n) * c->blocks_per_sm > goal->gpu->smem_per_block;
    DERIVE(c, open, tile_k, goal->problem->k <= 32 || lacks_room ? 32 : 64);
    DERIVE(c, open, warps_m, c->tile_m >= 256 ? 4 : c->tile_m >= 64 ? 2 : 1);
    DERIVE(c, open, warps_n,
           c->tile_n >= 256 || (c->warps_m == 1 && c->tile_n >= 64) ? 4
           : c->tile_n >= 32                                        ? 2
                                                                    : 1);
    DERIVE(c, open, reduction, usual_reduction(goal, c));
    DERIVE(c, open, smem_epilogue, STAGE_OUTPUT);
    DERIVE(c, open, smem_swizzle, ON);
    DERIVE(c, open, smem_reuse, ON);
}

static void seed(const Goal *goal, Shortlist *list) {
    if (dtype_bytes(goal->problem->dtype) != 2) return;
    Config c = config_default(FAMILY_MMA);
    for (c.tile_m = 16; c.tile_m <= 256; c.tile_m *= 2)
        for (c.tile_n = 16; c.tile_n <= 256; c.tile_n *= 2)
            for (c.blocks_per_sm = 1; c.blocks_per_sm <= 2; c.blocks_per_sm++)
                shortlist_add_tile(list, goal, c, ALL_KNOBS);
}

const FamilyModel mma_model = {step_cost, seed, derive};
