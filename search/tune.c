#include "search/tune.h"

#include "base/numbers.h"

#include <string.h>

void neighbours_offer(Neighbours *n, const Problem *wanted, const Problem *other, const Config *winner) {
    const double farthest = 4;
    double distance = problem_distance(wanted, other);
    if (distance > farthest) return;
    for (int i = 0; i < n->count; i++)
        if (memcmp(&n->configs[i], winner, sizeof *winner) == 0 && n->distances[i] <= distance) return;
    int at = n->count;
    n->count = MIN(n->count + 1, NEIGHBOUR_SEEDS);
    for (; at > 0 && n->distances[at - 1] > distance; at--) {
        if (at == NEIGHBOUR_SEEDS) continue;
        n->distances[at] = n->distances[at - 1];
        n->configs[at] = n->configs[at - 1];
    }
    if (at == NEIGHBOUR_SEEDS) return;
    n->distances[at] = distance;
    n->configs[at] = *winner;
}

bool seeds_choose(const Goal *goal, const Neighbours *neighbours, Seeds *seeds, Error *err) {
    /* Beyond this many times the model's best, a seed is not worth its compile. */
    const double hopeless = 1.6;
    int count = model_best(goal, seeds->picks, MODEL_SEEDS, err);
    if (count == 0) return false;
    for (int i = 0; i < neighbours->count; i++)
        count += model_adapt(goal, &neighbours->configs[i], &seeds->picks[count], err);
    seeds->count = 0;
    for (int i = 0; i < count; i++)
        if (seeds->picks[i].us <= hopeless * seeds->picks[0].us)
            seeds->picks[seeds->count++] = seeds->picks[i];
    return true;
}

bool tune_search(Search *search, Strategy strategy, const Seeds *seeds, Error *err) {
    Lab *lab = search->lab;
    search->started = lab->now(lab);
    search_order(search, seeds->picks, seeds->count);
    if (!lab->open(lab, search->goal.problem, err)) return false;
    Timing baseline;
    if (!lab->screen_baseline(lab, &baseline, err)) search->gaps[GAP_BASELINE] = *err;
    return strategy_run(strategy, search, seeds, err);
}

static bool first_that_builds(Lab *lab, const Goal *goal, int depth, Pick *chosen, Error *err) {
    Pick picks[SHORTLIST_CAPACITY];
    int count = model_best(goal, picks, depth, err);
    for (int i = 0; i < count; i++) {
        *chosen = picks[i];
        if (lab->build(lab, goal, &chosen->config, err)) return true;
        if (err->kind != ERR_ILLEGAL) return error_context(err, "%s", config_format(&chosen->config).text);
    }
    return false;
}

static bool predict(Lab *lab, const Goal *goal, Pick *pick, Error *err) {
    return first_that_builds(lab, goal, 1, pick, err) ||
           (err->kind == ERR_ILLEGAL && first_that_builds(lab, goal, 2 * MODEL_SEEDS, pick, err));
}

bool tune_predict(Lab *lab, Goal goal, Entry *entry, Error *err) {
    Pick pick;
    goal.atomics = false;
    if (!predict(lab, &goal, &pick, err)) {
        goal.atomics = true;
        if (err->kind != ERR_ILLEGAL || !predict(lab, &goal, &pick, err)) return false;
    }
    entry->source = SOURCE_PREDICTED;
    entry->predicted_us = pick.us;
    *(config_is_reproducible(&pick.config) ? &entry->best : &entry->atomic) =
        (Winner){.present = true, .config = pick.config};
    return true;
}

typedef struct {
    Lab *lab;
    const Goal *goal;
    bool waits;
} Compiling;

/* A kernel that fails here fails again in the search, which records why. */
static bool compile_pick(void *context, const Pick *pick) {
    const Compiling *c = context;
    Error later;
    if (c->waits)
        c->lab->build(c->lab, c->goal, &pick->config, &later);
    else
        c->lab->order(c->lab, c->goal, &pick->config, 0);
    return true;
}

void tune_compile_reference(Lab *lab, const Goal *goal) {
    Seeds seeds;
    Error later;
    if (!seeds_choose(goal, &(Neighbours){0}, &seeds, &later)) return;
    for (int pass = 0; pass < 2; pass++) {
        Compiling compiling = {lab, goal, .waits = pass == 1};
        for (int i = 0; i < seeds.count; i++)
            compile_pick(&compiling, &seeds.picks[i]);
        strategy_walk_sample(goal, compile_pick, &compiling);
    }
}
