/* The wgmma family's seeds and main-loop cost. */
#include "base/numbers.h"
#include "engine/model/costs.h"
#include "engine/model/family.h"

#include <math.h>

enum { INSTRUCTION_ROWS = 64, INSTRUCTION_K_BYTES = 32, MAX_INSTRUCTION_COLS = 256, SPLIT_PRODUCTS = 6 };

/* The tile's side that takes the instruction's 64 rows, and its other side. */
static int rows_of(const Config *c) {
    return c->swap ? c->tile_n : c->tile_m;
}

static int cols_of(const Config *c) {
    return c->swap ? c->tile_m : c->tile_n;
}

/* Of the operands that the tensor cores see. */
static int element_bytes(const Problem *problem) {
    return problem->math == MATH_SPLIT ? 2 : dtype_bytes(problem->dtype);
}

static StepCost step_cost(const Problem *problem, const Outline *outline, const Gpu *gpu) {
    const Config *c = &outline->config;
    int across = c->teamwork == TEAM_COLS ? c->consumers : 1;
    double cols = (double)cols_of(c) / across;
    double depth = (double)c->tile_k * element_bytes(problem) / INSTRUCTION_K_BYTES;
    double instructions = ceil((double)rows_of(c) / INSTRUCTION_ROWS) * across * depth *
                          (problem->math == MATH_SPLIT ? SPLIT_PRODUCTS : 1);

    /* Every type takes the same time for 32 bytes of K. */
    double each = flop_cycles(gpu, 2 * INSTRUCTION_ROWS * cols * 16, gpu->tensor_tflops);
    double math = instructions * fmax(each * costs.wgmma_burst_factor, costs.wgmma_issue_cycles);
    bool lone = c->consumers == 1 || c->teamwork == TEAM_PINGPONG;
    if (outline->spec.promotes) math *= 1 + costs.wgmma_promote_share * (lone ? 3 : 1) * 4 / depth;
    if (lone)
        math += c->mma_lag ? costs.wgmma_lone_cycles : costs.wgmma_drain_cycles;
    else if (c->mma_lag)
        math += costs.wgmma_step_cycles;

    /* The consumers shift an unaligned operand into place before they multiply. */
    int shifted = (outline->spec.a_align < 16 ? c->tile_m : 0) + (outline->spec.b_align < 16 ? c->tile_n : 0);
    if (shifted)
        math += costs.realign_cycles + shifted * c->tile_k * element_bytes(problem) / costs.realign_rate;

    double read = instructions * (costs.wgmma_row_reads * INSTRUCTION_ROWS + cols) * INSTRUCTION_K_BYTES;
    double filled = costs.smem_fill_share * outline->footprint.stage_bytes;
    return (StepCost){math, (read + filled) / costs.wgmma_smem_rate};
}

static void derive_team(Config *c, KnobSet open) {
    int rows = rows_of(c), cols = cols_of(c);
    bool small = rows <= INSTRUCTION_ROWS && cols <= MAX_INSTRUCTION_COLS;
    bool by_rows = rows % (2 * INSTRUCTION_ROWS) == 0 && cols <= MAX_INSTRUCTION_COLS;
    bool by_thirds = rows == 3 * INSTRUCTION_ROWS && cols <= 208;
    DERIVE(c, open, teamwork, small || by_rows || by_thirds ? TEAM_ROWS : TEAM_COLS);
    DERIVE(c, open, consumers, c->teamwork != TEAM_ROWS ? 2 : small ? 1 : by_thirds ? 3 : 2);
    if (c->consumers > 1 && rows % (c->consumers * INSTRUCTION_ROWS) && c->teamwork == TEAM_ROWS)
        DERIVE(c, open, teamwork, TEAM_COLS);
}

static void derive_grid(const Goal *goal, Config *c, KnobSet open) {
    const Problem *p = goal->problem;
    int64_t tiles = draft_tiles(p, c);
    bool many_waves = tiles * c->split_k > (int64_t)goal->gpu->sm_count * c->blocks_per_sm;
    bool loops = c->teamwork == TEAM_PINGPONG || (!(open & KNOB_BIT(grid)) && c->grid != GRID_TILES);
    bool fits_cluster =
        c->split_k <= (tiles <= 4 ? 16 : 8) && !loops && (open & KNOB_BIT(cluster_k) || c->cluster_k == 1);
    DERIVE(c, open, reduction, fits_cluster ? REDUCTION_CLUSTER : REDUCTION_LAST);
    DERIVE(c, open, cluster_k,
           loops || c->split_k <= 8 || c->reduction != REDUCTION_LAST ? 1
                                                                      : power_of_two_dividing(c->split_k, 4));
    DERIVE(c, open, grid, loops || (many_waves && c->split_k == 1) ? GRID_EVEN : GRID_TILES);

    /* One wave shares its loads within each GPC anyway. Past that, two blocks share the larger operand, where
     * pairing them pads no tile. */
    bool multicast =
        c->split_k == 1 && many_waves && !config_realigns(c) && c->tile_m >= 128 && c->tile_n >= 128;
    bool pairs_m = multicast && CEIL_DIV(p->m, c->tile_m) % 2 == 0;
    bool pairs_n = multicast && CEIL_DIV(p->n, c->tile_n) % 2 == 0;
    bool along_m = pairs_m && ((c->tile_n >= c->tile_m && !c->interleave) || !pairs_n);
    DERIVE(c, open, cluster_m, along_m && (open & KNOB_BIT(cluster_n) || c->cluster_n == 1) ? 2 : 1);
    DERIVE(c, open, cluster_n, pairs_n && c->cluster_m == 1 ? 2 : 1);
    DERIVE(c, open, tile_group, c->interleave ? 16 : c->tile_m >= c->tile_n && !many_waves ? 4 : 8);
    DERIVE(c, open, pdl, many_waves ? PDL_EARLY : PDL_EXIT);
}

/* A small tile's step is too short to pay for its barriers, unless it is deeper. */
static int usual_tile_k(const Problem *p, const Config *c) {
    int line = 128 / element_bytes(p); /* elements in a swizzled row */
    int64_t depth = CEIL_DIV(p->k, c->split_k);
    if (depth <= line / 2) return depth <= line / 4 ? line / 4 : line / 2;
    if (p->math == MATH_SPLIT) return c->tile_m + c->tile_n > 192 ? line / 2 : line;
    bool fills = depth >= 8 * line || ROUND_UP(depth, line) % (2 * line) == 0;
    return c->tile_m + c->tile_n <= 144 && fills ? 2 * line : line;
}

static void derive_hints(const Goal *goal, Config *c, KnobSet open) {
    /* An operand that is read only once should make way for the other. */
    const Problem *p = goal->problem;
    bool streams_a = p->n <= 2 * (int64_t)c->tile_n && p->m > 4 * p->n,
         streams_b = p->m <= 2 * (int64_t)c->tile_m && p->n > 4 * p->m;
    DERIVE(c, open, evict_a, streams_a ? EVICT_FIRST : EVICT_NORMAL);
    DERIVE(c, open, evict_b, streams_b ? EVICT_FIRST : EVICT_NORMAL);
    DERIVE(c, open, l2_promotion, streams_a || streams_b ? 2 : 1);
    /* So should a D too large to stay. Screening cannot see the gain, which is in power. */
    bool streams_d = (double)p->m * (double)p->n * (double)p->batch * dtype_bytes(p->out_dtype) >
                     0.5 * (double)goal->gpu->l2_bytes;
    DERIVE(c, open, evict_d, streams_d ? EVICT_FIRST : EVICT_NORMAL);
}

static void derive(const Goal *goal, Config *c, KnobSet open) {
    DERIVE(c, open, tile_k, usual_tile_k(goal->problem, c));
    DERIVE(c, open, blocks_per_sm, 1);
    derive_team(c, open);
    derive_grid(goal, c, open);
    derive_hints(goal, c, open);
    DERIVE(c, open, mma_lag, c->consumers == 1 || c->teamwork == TEAM_PINGPONG);
    bool in_cluster = c->split_k > 1 && (c->reduction == REDUCTION_CLUSTER || c->cluster_k > 1);
    DERIVE(c, open, smem_epilogue, STAGE_OUTPUT);
    DERIVE(c, open, smem_swizzle, ON);
    DERIVE(c, open, smem_buffers, 2);
    DERIVE(c, open, smem_reuse, in_cluster && c->tile_m * c->tile_n >= 64 * 128 ? ON : OFF);
}

/* Sides along M or N that pad least; those of whole swizzled rows always qualify. */
static KnobValues sides_for(const Goal *goal, const Knob *knob, int64_t extent, int granule) {
    KnobValues all = pins_values(goal->pins, knob), kept = {0};
    if (pins_include(goal->pins, knob)) return all;
    for (int i = 0; i < all.count; i++) {
        int side = all.values[i];
        if ((side <= 128 && side_is_snug(extent, side, granule)) || side_is_snug(extent, side, 16) ||
            side_is_snug(extent, side, 64))
            kept.values[kept.count++] = side;
    }
    return kept;
}

static bool is_promising(const Goal *goal, const Config *c) {
    if (goal->pins && goal->pins->pinned & TILE_KNOBS & ~KNOB_BIT(family)) return true;
    int rows = rows_of(c), area = c->tile_m * c->tile_n;
    if (rows % (rows > INSTRUCTION_ROWS ? INSTRUCTION_ROWS : 16) || area > 208 * 256) return false;
    /* With many waves, a small tile only adds traffic, unless the problem is as narrow as the tile. */
    const Problem *p = goal->problem;
    bool could_grow = (c->tile_m < 64 && p->m >= 2 * c->tile_m) || (c->tile_n < 64 && p->n >= 2 * c->tile_n);
    return !could_grow || draft_tiles(p, c) <= 3 * (int64_t)goal->gpu->sm_count;
}

/* Realigning saves a repack's launch and its trip through memory, but each tile that uses the operand pays,
 * and it takes several blocks on an SM to hide the wait. */
static void seed_realigned(const Goal *goal, Config c, Shortlist *list) {
    const Problem *p = goal->problem;
    if (stored_alignment(p, &p->a) < 16 && p->n <= 2 * (int64_t)c.tile_n) c.load_a = LOAD_REALIGN;
    if (stored_alignment(p, &p->b) < 16 && p->m <= 2 * (int64_t)c.tile_m) c.load_b = LOAD_REALIGN;
    if (c.interleave || !config_realigns(&c)) return;
    for (c.blocks_per_sm = 2; c.blocks_per_sm <= 3; c.blocks_per_sm++)
        shortlist_add_tile(list, goal, c, ALL_KNOBS & ~KNOB_BIT(blocks_per_sm));
}

static void seed_tile(const Goal *goal, Config c, Shortlist *list) {
    shortlist_add_tile(list, goal, c, ALL_KNOBS);
    seed_realigned(goal, c, list);
    if (c.tile_m + c.tile_n <= 96 && MAX(c.tile_m, c.tile_n) == INSTRUCTION_ROWS) {
        Config paired = c;
        paired.blocks_per_sm = 2;
        shortlist_add_tile(list, goal, paired, ALL_KNOBS & ~KNOB_BIT(blocks_per_sm));
    }
    /* Taking turns needs a second tile for each block, and room for a whole one in a consumer's registers. */
    int area = c.tile_m * c.tile_n;
    if (draft_tiles(goal->problem, &c) <= goal->gpu->sm_count || area < 32 * 64 || area > 208 * 128) return;
    c.teamwork = TEAM_PINGPONG;
    shortlist_add_tile(list, goal, c, ALL_KNOBS & ~KNOB_BIT(teamwork));
}

static bool can_interleave(const Goal *goal) {
    Config c = config_default(FAMILY_WGMMA);
    c.interleave = ON, c.smem_epilogue = STAGE_OUTPUT;
    return outline_max_stages(goal->problem, &c, goal->gpu) > 0;
}

static void seed(const Goal *goal, Shortlist *list) {
    const Problem *p = goal->problem;
    bool wide_n = !p->b_col_major || epilogue_has(&p->epilogue, STEP_SWIGLU);
    KnobValues ms = sides_for(goal, KNOB_OF(tile_m), p->m, p->a_col_major ? 16 : 8);
    KnobValues ns = sides_for(goal, KNOB_OF(tile_n), p->n, wide_n ? 16 : 8);
    bool interleaves = can_interleave(goal);
    Config c = config_default(FAMILY_WGMMA);
    for (c.swap = OFF; c.swap <= ON; c.swap++)
        for (int i = 0; i < ms.count; i++)
            for (int j = 0; j < ns.count; j++) {
                c.tile_m = ms.values[i];
                c.tile_n = ns.values[j];
                for (c.interleave = OFF; c.interleave <= (interleaves && !c.swap); c.interleave++)
                    if (is_promising(goal, &c)) seed_tile(goal, c, list);
            }
}

const FamilyModel wgmma_model = {step_cost, seed, derive};
