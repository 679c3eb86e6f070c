/* From a few chosen knobs to a whole legal config: the others are derived, and pins have the last word. */
#pragma once

#include "engine/model/pick.h"

#define TILE_KNOBS (KNOB_BIT(family) | KNOB_BIT(tile_m) | KNOB_BIT(tile_n) | KNOB_BIT(swap))
#define TEAM_KNOBS (KNOB_BIT(consumers) | KNOB_BIT(teamwork) | KNOB_BIT(warps_m) | KNOB_BIT(warps_n))
#define HINT_KNOBS (KNOB_BIT(evict_a) | KNOB_BIT(evict_b) | KNOB_BIT(evict_d) | KNOB_BIT(l2_promotion))
/* How tiles and their K are shared among blocks, given the number of splits. */
#define GRID_KNOBS                                                                                           \
    (KNOB_BIT(reduction) | KNOB_BIT(cluster_k) | KNOB_BIT(grid) | KNOB_BIT(cluster_m) | KNOB_BIT(cluster_n))

/* Derives the knobs in `open` that are not pinned, then prices the result. */
bool draft_finish(const Goal *goal, Config config, KnobSet open, Pick *pick, Error *err);

/* Tiles in the whole batch. */
int64_t draft_tiles(const Problem *problem, const Config *config);

/* The most splits whose blocks all run at once. */
int draft_filling_split(const Goal *goal, const Config *config);

/* Whether no smaller multiple of `granule` covers the extent in as few tiles. */
bool side_is_snug(int64_t extent, int side, int granule);

/* A config drawn at random from the whole space, which advances `seed`. False if this draw is illegal. */
bool draft_random(const Goal *goal, uint64_t *seed, Pick *pick, Error *err);
/* The same for this config's run-time knobs. False if the draw is illegal or needs another kernel. */
bool draft_variant(const Goal *goal, const Config *from, uint64_t *seed, Pick *pick);

/* Whether both are legal and their main kernel is the same. */
bool configs_share_kernel(const Goal *goal, const Config *a, const Config *b);

/* The bytes, up to 128, that an operand's rows are aligned to. A pointer aligned to 16 is taken to be to 128.
 */
int stored_alignment(const Problem *problem, const Storage *operand);

static inline bool config_realigns(const Config *config) {
    return config->load_a == LOAD_REALIGN || config->load_b == LOAD_REALIGN;
}
