#include "engine/model/draft.h"

#include "base/numbers.h"
#include "engine/model/family.h"
#include "engine/model/reduction.h"
#include "engine/plan/geometry.h"

#include <string.h>

int64_t draft_tiles(const Problem *problem, const Config *config) {
    if (problem->kind == PROBLEM_REDUCTION)
        return MAX(1, CEIL_DIV(problem_out_cols(problem), reduction_tile_results(problem->axis, config)));
    int64_t tiles = CEIL_DIV(problem->m, config->tile_m) * CEIL_DIV(problem->n, config->tile_n);
    return MAX(1, MIN(tiles, INT32_MAX) * problem->batch);
}

int draft_filling_split(const Goal *goal, const Config *config) {
    int64_t slots = (int64_t)goal->gpu->sm_count * config->blocks_per_sm;
    return (int)MAX(1, slots / draft_tiles(goal->problem, config));
}

bool side_is_snug(int64_t extent, int side, int granule) {
    if (side % granule) return false;
    return side == granule || CEIL_DIV(extent, side - granule) > CEIL_DIV(extent, side);
}

/* As many as fit, unless a block has fewer K tiles than that to load. */
static int usual_stages(const Goal *goal, const Config *config) {
    int most = outline_max_stages(goal->problem, config, goal->gpu);
    if (config->family != FAMILY_WGMMA) most = MIN(most, MIN(config->tile_m, config->tile_n) <= 32 ? 5 : 4);
    most = MIN(most, 16);
    if (config->grid != GRID_TILES) return MAX(1, most);
    int64_t steps = CEIL_DIV(goal->problem->k, (int64_t)config->tile_k * config->split_k);
    return (int)MAX(1, MIN(most, MAX(2, steps)));
}

bool draft_finish(const Goal *goal, Config config, KnobSet open, Pick *pick, Error *err) {
    if (goal->pins) {
        pins_apply(goal->pins, &config);
        open &= ~goal->pins->pinned;
    }
    if (goal->problem->kind == PROBLEM_REDUCTION) {
        reduction_derive(&config, open);
        config_normalize(&config);
        return model_price(goal, &config, pick, err);
    }
    family_model(config.family)->derive(goal, &config, open);
    config_normalize(&config);
    DERIVE(&config, open, stages, usual_stages(goal, &config));
    return model_price(goal, &config, pick, err);
}

/* A linear congruential step; its high bits are the random ones. */
static int random_below(uint64_t *seed, int limit) {
    *seed = *seed * 6364136223846793005U + 1442695040888963407U;
    return (int)((*seed >> 33) % (uint64_t)limit);
}

bool draft_variant(const Goal *goal, const Config *from, uint64_t *seed, Pick *pick) {
    Config config = *from;
    for (const Knob *knob = knobs; knob < knobs + KNOB_COUNT; knob++) {
        KnobValues choices = pins_values(goal->pins, knob);
        if (knob->run_time && random_below(seed, 3) == 0)
            knob_set(knob, &config, choices.values[random_below(seed, choices.count)]);
    }
    Error why;
    return model_price(goal, &config, pick, &why) && configs_share_kernel(goal, from, &pick->config);
}

bool draft_random(const Goal *goal, uint64_t *seed, Pick *pick, Error *err) {
    Config config;
    KnobSet open = 0;
    for (int i = 0; i < KNOB_COUNT; i++) {
        KnobValues choices = pins_values(goal->pins, &knobs[i]);
        knob_set(&knobs[i], &config, choices.values[random_below(seed, choices.count)]);
        /* Few wholly random configs are legal, so half of the knobs follow from the rest. */
        if (random_below(seed, 2)) open |= (KnobSet)1 << i;
    }
    if (random_below(seed, 2)) config.split_k = MIN(config.split_k, draft_filling_split(goal, &config));
    return draft_finish(goal, config, open, pick, err);
}

bool configs_share_kernel(const Goal *goal, const Config *a, const Config *b) {
    Outline first, second;
    Error why;
    return outline_compute(goal->problem, a, goal->gpu, &goal->options, &first, &why) &&
           outline_compute(goal->problem, b, goal->gpu, &goal->options, &second, &why) &&
           memcmp(&first.spec, &second.spec, sizeof first.spec) == 0;
}

int stored_alignment(const Problem *problem, const Storage *operand) {
    return power_of_two_dividing((operand->ld | operand->batch_stride) * dtype_bytes(problem->dtype),
                                 operand->align < 16 ? operand->align : 128);
}
