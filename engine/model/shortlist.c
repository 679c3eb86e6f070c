#include "engine/model/shortlist.h"

#include "base/numbers.h"

#include <math.h>

static int doublings(int value) {
    return 31 - __builtin_clz((unsigned)value);
}

enum { TRAIT_COUNT = 17 };

/* What tends to decide a config's speed, coarsely, and how alike two configs remain when they differ in it.
 * They remain more alike where a local move is a cheap way from one to the other. */
typedef struct {
    struct {
        int value;
        double likeness;
    } of[TRAIT_COUNT];
} Traits;

static Traits traits_of(const Config *c) {
    int narrow = MIN(c->tile_m, c->tile_n), wide = MAX(c->tile_m, c->tile_n);
    return (Traits){{
        {c->family, 0.2},
        {doublings(narrow * narrow), 0.5},
        {doublings(wide * wide), 0.5},
        {doublings(c->split_k), 0.5},
        {c->teamwork == TEAM_PINGPONG, 0.3},
        {c->thread_m * c->thread_n / 16, 0.5},
        {c->smem_order, 0.7},
        {c->reduction, 0.6},
        {c->swap, 0.7},
        {c->interleave, 0.3},
        {config_realigns(c), 0.1},
        {c->blocks_per_sm, 0.7},
        {c->grid == GRID_STREAM_K, 0.9},
        {c->cluster_k > 1, 0.8},
        {c->cluster_m * c->cluster_n > 1, 0.85},
        {doublings(c->tile_k), 0.9},
        {c->smem_epilogue, 0.9},
    }};
}

uint64_t config_niche(const Config *config) {
    Traits traits = traits_of(config);
    uint64_t niche = 0;
    for (int i = 0; i < TRAIT_COUNT; i++)
        niche = niche * 31 + (uint64_t)traits.of[i].value;
    return niche;
}

void shortlist_add(Shortlist *list, const Pick *pick) {
    uint64_t niche = config_niche(&pick->config);
    int rival = 0;
    bool shares_niche = false;
    for (int i = 0; i < list->count && !shares_niche; i++) {
        shares_niche = list->niches[i] == niche;
        if (shares_niche || list->picks[i].us > list->picks[rival].us) rival = i;
    }
    if (!shares_niche && list->count < SHORTLIST_CAPACITY)
        rival = list->count++;
    else if (list->picks[rival].us <= pick->us)
        return;
    list->picks[rival] = *pick;
    list->niches[rival] = niche;
}

static void add_draft(Shortlist *list, const Goal *goal, Config config, KnobSet open) {
    Pick pick;
    Error why;
    if (draft_finish(goal, config, open, &pick, &why))
        shortlist_add(list, &pick);
    else if (list->refusal.kind == ERR_NONE)
        list->refusal = why;
}

/* The most splits, up to 8, with which every tile's cluster runs at once. */
static int filling_cluster(const Goal *goal, const Config *config) {
    int64_t tiles = draft_tiles(goal->problem, config);
    int split = 8;
    while (split > 1 && tiles * split > (int64_t)cluster_usable_sms(goal->gpu, split) * config->blocks_per_sm)
        split--;
    return split;
}

void shortlist_add_tile(Shortlist *list, const Goal *goal, Config config, KnobSet open) {
    int filling = draft_filling_split(goal, &config), cluster = filling_cluster(goal, &config);
    bool pinned_reduction = goal->pins && goal->pins->pinned & (KNOB_BIT(reduction) | KNOB_BIT(cluster_k));
    int fewest = pinned_reduction ? 2 * MAX(1, goal->pins->knobs[KNOB_OF(cluster_k) - knobs].values[0]) : 1;
    int fours = filling * cluster_usable_sms(goal->gpu, 4) / goal->gpu->sm_count / 4 * 4;
    const int splits[] = {fewest, cluster / 2, cluster, fours >= 16 ? 16 : 0, fours / 8 * 4, fours, filling};
    int previous = 0;
    for (int i = 0; i < COUNT_OF(splits); i++) {
        if (splits[i] <= previous) continue;
        config.split_k = previous = splits[i];
        add_draft(list, goal, config, open);
    }
    const KnobSet combining = KNOB_BIT(reduction) | KNOB_BIT(cluster_k);
    if (filling == 1 || (open & combining) != combining) return;
    config.split_k = filling, config.reduction = REDUCTION_SEPARATE, config.cluster_k = 1;
    add_draft(list, goal, config, open & ~combining);
}

/* 1 for look-alikes, falling with each trait that differs. */
static double likeness(const Config *a, const Config *b) {
    Traits first = traits_of(a), second = traits_of(b);
    double result = 1;
    for (int i = 0; i < TRAIT_COUNT; i++)
        if (first.of[i].value != second.of[i].value) result *= first.of[i].likeness;
    return result;
}

int shortlist_take_diverse(const Shortlist *list, Pick *picks, int capacity) {
    const double crowding_penalty = 0.06;
    double scores[SHORTLIST_CAPACITY];
    for (int i = 0; i < list->count; i++)
        scores[i] = list->picks[i].us;
    int count = MIN(capacity, list->count);
    for (int taken = 0; taken < count; taken++) {
        int best = 0;
        for (int i = 1; i < list->count; i++)
            if (scores[i] < scores[best]) best = i;
        picks[taken] = list->picks[best];
        scores[best] = INFINITY;
        for (int i = 0; i < list->count; i++)
            scores[i] *= 1 + crowding_penalty * likeness(&list->picks[i].config, &picks[taken].config);
    }
    return count;
}
