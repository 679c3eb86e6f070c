/* The simt family's seeds and main-loop cost. An SM issues four instructions a cycle, and only FMAs are of
 * use. */
#include "base/numbers.h"
#include "engine/model/costs.h"
#include "engine/model/family.h"

#include <math.h>

enum { SEED_THREADS_PER_SM = 256, FULL_TILE_SUMS = 128, MOST_CACHED_FMA = 1024, IN_ORDER_REGISTERS = 96 };

static bool keeps_k_inner(const Outline *o, TensorMapSlot operand) {
    return o->config.smem_order == ORDER_OWN && spec_is_k_major(&o->spec, operand);
}

/* That one thread issues for each element of K. */
static double shared_loads(const Outline *o, TensorMapSlot operand) {
    const Config *c = &o->config;
    int run = power_of_two_dividing(MAX(1, gcd(c->thread_m, c->thread_n) / c->vthreads), 4);
    return (double)(operand == MAP_A ? c->thread_m : c->thread_n) / (keeps_k_inner(o, operand) ? 4 : run);
}

/* That all the block's warps issue for a stage. */
static double copies(const Outline *o, TensorMapSlot operand) {
    bool transposes = spec_is_k_major(&o->spec, operand) && !keeps_k_inner(o, operand);
    return async_copies(o, operand, transposes ? 4 : 16);
}

/* An FMA waits if it reads two registers from one bank, as each does where a row or column starts afresh. */
static double conflict_factor(const Outline *o) {
    const Config *c = &o->config;
    if (keeps_k_inner(o, MAP_A) || keeps_k_inner(o, MAP_B)) return costs.simt_k_inner_factor;
    bool has_room = o->footprint.registers >= o->footprint.accumulators + IN_ORDER_REGISTERS;
    int inner = c->thread_order == ORDER_ROWS ? c->thread_n : c->thread_m;
    double factor = c->in_order && has_room ? 1 + costs.simt_turn_share / inner : costs.simt_reordered_factor;
    /* Lanes whose runs are longer than one load also meet in the banks of shared memory. */
    return gcd(c->thread_m, c->thread_n) > 4 * c->vthreads ? factor * costs.simt_long_run_factor : factor;
}

static StepCost step_cost(const Problem *problem, const Outline *o, const Gpu *gpu) {
    (void)problem;
    const Config *c = &o->config;
    double warps = o->footprint.math_warps, products = warps * o->footprint.accumulators * c->tile_k;
    double loads = warps * c->tile_k * (shared_loads(o, MAP_A) + shared_loads(o, MAP_B));
    double all_copies = copies(o, MAP_A) + copies(o, MAP_B);
    double groups = c->unroll < c->tile_k ? (double)c->tile_k / c->unroll : 0;
    double others = loads + all_copies * costs.copy_instructions +
                    warps * (costs.simt_stage_instructions + groups * costs.simt_group_instructions);
    double math = flop_cycles(gpu, (products + others) * 2 * 32, gpu->fp32_tflops) * conflict_factor(o);
    int written_out = o->footprint.accumulators * MIN(2 * c->unroll, c->tile_k);
    if (written_out > MOST_CACHED_FMA) math *= costs.simt_long_loop_factor;
    return (StepCost){math * few_warps_factor(o, gpu), 2 * loads + all_copies * costs.copy_cycles};
}

static void derive(const Goal *goal, Config *c, KnobSet open) {
    DERIVE(c, open, thread_m, c->tile_m >= 64 ? 8 : 4);
    DERIVE(c, open, thread_n, c->tile_n >= 128 ? 8 : 4);
    int shorter = MIN(c->thread_m, c->thread_n), sums = c->thread_m * c->thread_n;
    DERIVE(c, open, vthreads, MAX(1, shorter / 4));
    DERIVE(c, open, in_order, sums >= FULL_TILE_SUMS ? ON : OFF);
    DERIVE(c, open, thread_order, c->thread_n > c->thread_m ? ORDER_ROWS : ORDER_COLS);
    DERIVE(c, open, tile_k, goal->problem->k <= 16 || sums == FULL_TILE_SUMS / 2 ? 16 : 32);
    DERIVE(c, open, unroll, sums >= FULL_TILE_SUMS ? 4 : 16);
    DERIVE(c, open, reduction, usual_reduction(goal, c));
}

static void seed_tile(const Goal *goal, Config c, Shortlist *list) {
    static const int thread_tiles[][2] = {{8, 16}, {16, 8}, {8, 8}, {8, 4}, {4, 8}, {4, 4}};
    const KnobSet chosen =
        KNOB_BIT(thread_m) | KNOB_BIT(thread_n) | KNOB_BIT(smem_order) | KNOB_BIT(blocks_per_sm);
    bool has_k_major = !goal->problem->a_col_major || goal->problem->b_col_major;
    for (int i = 0; i < COUNT_OF(thread_tiles); i++) {
        c.thread_m = thread_tiles[i][0], c.thread_n = thread_tiles[i][1];
        int threads = c.tile_m * c.tile_n / (c.thread_m * c.thread_n);
        if (threads < 32 || threads > SEED_THREADS_PER_SM) continue;
        int fewest = MIN(4, SEED_THREADS_PER_SM / threads);
        for (c.blocks_per_sm = fewest; c.blocks_per_sm <= MIN(4, 2 * fewest); c.blocks_per_sm *= 2)
            for (c.smem_order = ORDER_K_OUTER; c.smem_order <= has_k_major; c.smem_order++)
                shortlist_add_tile(list, goal, c, ALL_KNOBS & ~chosen);
    }
}

static void seed(const Goal *goal, Shortlist *list) {
    if (goal->problem->dtype != DTYPE_FP32 || goal->problem->math != MATH_STRICT) return;
    Config c = config_default(FAMILY_SIMT);
    for (c.tile_m = 16; c.tile_m <= 256; c.tile_m *= 2)
        for (c.tile_n = 16; c.tile_n <= 256; c.tile_n *= 2)
            seed_tile(goal, c, list);
}

const FamilyModel simt_model = {step_cost, seed, derive};
