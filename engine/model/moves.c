#include "engine/model/moves.h"

#include "base/numbers.h"
#include "engine/model/reduction.h"

#include <string.h>

typedef struct {
    const Goal *goal;
    const Config *from;
    const Knob *knob;
    MoveVisitor *visit;
    void *context;
} Mover;

static bool offer(const Mover *mover, Config config, KnobSet open) {
    Pick pick;
    Error why;
    open &= ~knob_bit(mover->knob);
    if (!draft_finish(mover->goal, config, open, &pick, &why)) return false;
    if (memcmp(&pick.config, mover->from, sizeof(Config)) == 0) return false;
    mover->visit(mover->context, mover->knob, &pick);
    return true;
}

/* Disturbs as few other knobs as will make the config legal. */
static bool offer_settled(const Mover *mover, Config config) {
    const KnobSet stages = KNOB_BIT(stages);
    const KnobSet resizing = TILE_KNOBS | KNOB_BIT(tile_k) | KNOB_BIT(blocks_per_sm) | KNOB_BIT(smem_reuse) |
                             KNOB_BIT(smem_epilogue) | KNOB_BIT(smem_buffers) | KNOB_BIT(grid);
    if (!knob_in(mover->knob, resizing) && offer(mover, config, 0)) return true;
    if (mover->knob->offset == offsetof(Config, stages)) return false;
    return offer(mover, config, stages) || offer(mover, config, stages | GRID_KNOBS) ||
           offer(mover, config, stages | TEAM_KNOBS) ||
           offer(mover, config, stages | GRID_KNOBS | TEAM_KNOBS | KNOB_BIT(blocks_per_sm));
}

/* Values that would give the same launches, or that are there only to be studied. */
static bool is_pointless(const Mover *mover, int value) {
    const Problem *p = mover->goal->problem;
    const Config *c = mover->from;
    if (pins_include(mover->goal->pins, mover->knob)) return false;
    if (mover->knob == KNOB_OF(tile_group)) {
        int64_t rows = CEIL_DIV(p->m, (int64_t)c->tile_m * c->cluster_m);
        return !c->interleave &&
               (MIN(value, c->tile_group) >= rows || value / 2 >= rows || p->n <= c->tile_n);
    }
    if (knob_in(mover->knob, KNOB_BIT(load_a) | KNOB_BIT(load_b))) {
        int align = stored_alignment(p, mover->knob == KNOB_OF(load_a) ? &p->a : &p->b);
        if (value == LOAD_REALIGN) return align >= 16 || c->family != FAMILY_WGMMA;
        return value == LOAD_REPACK && (align == 128 || (align < 16 && c->family == FAMILY_WGMMA));
    }
    if (mover->knob == KNOB_OF(pdl)) return value == PDL_OFF;
    return mover->knob == KNOB_OF(smem_swizzle) && value == OFF;
}

static bool move_to(const Mover *mover, int value) {
    const Knob *knob = mover->knob;
    Config config = *mover->from;
    if (value < knob->min || value > knob->max || value == knob_get(knob, &config)) return false;
    if (is_pointless(mover, value)) return false;
    knob_set(knob, &config, value);
    if (knob_in(knob, KNOB_BIT(teamwork))) /* it has no effect on one consumer */
        return offer(mover, config,
                     KNOB_BIT(consumers) | KNOB_BIT(mma_lag) | KNOB_BIT(stages) |
                         (value == TEAM_PINGPONG ? KNOB_BIT(grid) : 0));
    if (knob_in(knob, KNOB_BIT(consumers)))
        return offer(mover, config, KNOB_BIT(teamwork) | KNOB_BIT(mma_lag) | KNOB_BIT(stages));
    if (knob_in(knob, KNOB_BIT(split_k)) && mover->from->split_k == 1)
        return offer(mover, config, GRID_KNOBS | KNOB_BIT(stages));
    bool moved = offer_settled(mover, config);

    /* Another number of tiles, or of places for them, wants another split. */
    if (!knob_in(knob, KNOB_BIT(tile_m) | KNOB_BIT(tile_n) | KNOB_BIT(blocks_per_sm))) return moved;
    int filling = draft_filling_split(mover->goal, &config);
    if (filling == draft_filling_split(mover->goal, mover->from) || filling == config.split_k) return moved;
    config.split_k = filling;
    return offer(mover, config, GRID_KNOBS | TEAM_KNOBS | KNOB_BIT(stages)) || moved;
}

/* A side that covers the extent in no fewer tiles than the next smaller one only adds padding. */
static bool is_wasteful(const Mover *mover, int value) {
    const Problem *problem = mover->goal->problem;
    if (!knob_in(mover->knob, KNOB_BIT(tile_m) | KNOB_BIT(tile_n))) return false;
    int64_t extent = knob_in(mover->knob, KNOB_BIT(tile_m)) ? problem->m : problem->n;
    int granule = value % 64 == 0 ? 64 : value % 16 == 0 ? 16 : 8;
    return !side_is_snug(extent, value, granule);
}

/* The two nearest legal values on each side, half and double. */
static void move_number(const Mover *mover, const KnobValues *choices) {
    int current = knob_get(mover->knob, mover->from);
    for (int direction = -1; direction <= 1; direction += 2) {
        int found = 0;
        for (int i = 0; i < choices->count && found < 2; i++) {
            int value = choices->values[direction > 0 ? i : choices->count - 1 - i];
            if ((value - current) * direction > 0 && value <= 4 * current && 4 * value >= current &&
                !is_wasteful(mover, value))
                found += move_to(mover, value);
        }
    }
    for (int i = 0; i < choices->count; i++) {
        int value = choices->values[i];
        if ((value == current / 2 || value == current * 2) && !is_wasteful(mover, value))
            move_to(mover, value);
    }
}

/* The stages with which the next kernel's blocks fit beside this one's, and the splits that fill the GPU. */
static void move_to_landmarks(const Mover *mover) {
    Config config = *mover->from;
    if (knob_in(mover->knob, KNOB_BIT(stages))) {
        config.blocks_per_sm *= 2;
        move_to(mover, outline_max_stages(mover->goal->problem, &config, mover->goal->gpu));
    } else if (knob_in(mover->knob, KNOB_BIT(split_k))) {
        int filling = draft_filling_split(mover->goal, &config);
        move_to(mover, filling);
        move_to(mover, filling - 1);
        move_to(mover, 2 * filling);
    }
}

void moves_visit(const Goal *goal, const Config *from, KnobSet movable, MoveVisitor *visit, void *context) {
    if (goal->problem->kind == PROBLEM_REDUCTION) {
        reduction_moves_visit(goal, from, movable, visit, context);
        return;
    }
    for (const Knob *knob = knobs; knob < knobs + KNOB_COUNT; knob++) {
        if (!knob_in(knob, movable & ~KNOB_BIT(family)) || !knob_applies(knob, from->family)) continue;
        Mover mover = {goal, from, knob, visit, context};
        KnobValues choices = pins_values(goal->pins, knob);
        if (knob->names || pins_include(goal->pins, knob) || knob == KNOB_OF(tile_group) ||
            knob == KNOB_OF(mma_lag)) {
            for (int i = 0; i < choices.count; i++)
                move_to(&mover, choices.values[i]);
        } else {
            move_number(&mover, &choices);
            move_to_landmarks(&mover);
        }
    }
}
