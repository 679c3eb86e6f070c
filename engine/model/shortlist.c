#include "engine/model/shortlist.h"

#include "base/numbers.h"

#include <math.h>

static int doublings(int value) {
    return 31 - __builtin_clz((unsigned)value);
}

enum { TRAIT_COUNT = 15 };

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

void shortlist_add_tile(Shortlist *list, const Goal *goal, Config config, KnobSet open) {
    int filling = draft_filling_split(goal, &config);
    int power = 1 << doublings(filling);
    bool pinned_reduction = goal->pins && goal->pins->pinned & (KNOB_BIT(reduction) | KNOB_BIT(cluster_k));
    const int splits[] = {
        pinned_reduction ? 2 * MAX(1, goal->pins->knobs[KNOB_OF(cluster_k) - knobs].values[0]) : 1, power / 2,
        power, filling > 16 ? filling / 4 * 4 : filling};
    int previous = 0;
    for (int i = 0; i < COUNT_OF(splits); i++) {
        if (splits[i] <= previous) continue;
        config.split_k = previous = splits[i];
        Pick pick;
        Error why;
        if (draft_finish(goal, config, open, &pick, &why))
            shortlist_add(list, &pick);
        else if (list->refusal.kind == ERR_NONE)
            list->refusal = why;
    }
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
    const double crowding_penalty = 0.12;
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
