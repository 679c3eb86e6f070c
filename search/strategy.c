#include "search/strategy.h"

#include "base/numbers.h"
#include "search/climb.h"
#include "search/space.h"

#include <math.h>

const char *const strategy_names[STRATEGY_COUNT] = {"guided", "exhaustive", "reference"};

enum {
    GUIDED_COMPILES = 10,
    ROUND_COMPILES = 12,
    REFERENCE_SAMPLE = 2000,
    STRATA = 1 << 14,
    DRAWS_FOR_EACH_SAMPLE = 2000
};

bool strategy_is_feasible(Strategy strategy, const Goal *goal, bool has_budget, Error *err) {
    if (strategy != STRATEGY_EXHAUSTIVE) {
        double combinations = pins_combinations(goal->pins);
        return combinations <= SPACE_MAX_CONFIGS ||
               error_set(err, ERR_USAGE, "--set lists %.3g combinations, and the limit is %d", combinations,
                         SPACE_MAX_CONFIGS);
    }
    int64_t legal = has_budget ? 0 : space_count_legal(goal);
    if (legal >= 0 && legal <= SPACE_MAX_CONFIGS) return true;
    return error_set(
        err, ERR_USAGE,
        "an exhaustive search here has %.3g %s, too many to finish. Give --budget to sample them, or pin "
        "more knobs with --set ('mmtune explain --show space' lists them). The default strategy also "
        "tries every combination that --set lists, and searches the other knobs",
        legal < 0 ? space_size(goal->pins) : (double)legal, legal < 0 ? "combinations" : "legal configs");
}

/* Configs on their way to search_try. */
typedef struct {
    Search *search;
    const char *stage;
    Error *err;
    bool failed;
    int count;
    Pick picks[SEARCH_BATCH];
} Queue;

static bool queue_flush(Queue *queue) {
    queue->failed =
        queue->failed || !search_try(queue->search, queue->picks, queue->count, queue->stage, queue->err);
    queue->count = 0;
    return !queue->failed;
}

/* False once there is no point in more. */
static bool queue_add(void *context, const Pick *pick) {
    Queue *queue = context;
    if (pick) queue->picks[queue->count++] = *pick;
    bool late = search_seconds(queue->search) > queue->search->seconds_allowed;
    if (queue->count == SEARCH_BATCH || late) queue_flush(queue);
    return !queue->failed && !search_is_over(queue->search);
}

static bool exhaustive(Search *search, Error *err) {
    Queue queue = {.search = search, .stage = "exhaustive", .err = err};
    space_walk(&search->goal, queue_add, &queue);
    return queue_flush(&queue);
}

/* Each combination of listed values gets a trial, however poor the model thinks it. */
static bool try_listed(Search *search, Error *err) {
    int count = (int)pins_combinations(search->goal.pins);
    Queue queue = {.search = search, .stage = "listed", .err = err};
    Pins one;
    Goal goal = search->goal;
    goal.pins = &one;
    for (int i = 0; count > 1 && i < count; i++) {
        pins_combination(search->goal.pins, i, &one);
        Pick pick;
        Error why;
        if (!queue_add(&queue, model_best(&goal, &pick, 1, &why) ? &pick : NULL)) break;
    }
    return queue_flush(&queue);
}

/* The model's first `count` picks; those tried already cost nothing. */
static bool try_more_seeds(Search *search, int count, Error *err) {
    Pick picks[SHORTLIST_CAPACITY];
    Error why;
    return search_try(search, picks, model_best(&search->goal, picks, MIN(count, SHORTLIST_CAPACITY), &why),
                      "seed", err);
}

typedef struct {
    uint64_t seed;
    int quota; /* for each stratum */
    int counts[STRATA];
} Sampler;

/* Random configs, as many from each niche as from any other. Those that the model puts over `limit_us` are
 * left out, since a hopeless config can take a thousand times as long to measure as a good one. */
static bool try_sample(Search *search, Sampler *sampler, int wanted, double limit_us, Error *err) {
    Queue queue = {.search = search, .stage = "sample", .err = err};
    for (int draws = 1, found = 0; found < wanted && draws < wanted * DRAWS_FOR_EACH_SAMPLE; draws++) {
        if (draws % (20 * DRAWS_FOR_EACH_SAMPLE) == 0) sampler->quota++;
        Pick pick;
        Error why;
        if (!draft_random(&search->goal, &sampler->seed, &pick, &why) || pick.us > limit_us) continue;
        int *count = &sampler->counts[config_niche(&pick.config) % STRATA];
        if (*count > sampler->quota || search_find(search, &pick.config)) continue;
        ++*count;
        found++;
        if (!queue_add(&queue, &pick)) break;
    }
    return queue_flush(&queue);
}

/* How many built configs a round times: fewer where each takes long. */
static int ready_quota(const Search *search) {
    return (int)fmax(8, fmin(36, 42000 / (1000 + 2 * search->fastest.us)));
}

/* Rounds like this one, while each gains at least `gain`. */
static bool climb_while_gaining(Search *search, Climber *climber, Round round, int rounds, double gain,
                                Error *err) {
    for (double before = INFINITY; rounds > 0 && search->fastest.us * (1 + gain) < before; rounds--) {
        before = search->fastest.us;
        if (!climb_round(search, climber, round, err)) return false;
    }
    return true;
}

/* Spends what is left of a budget: deeper around the leaders, then further from them. */
static bool widen(Search *search, Climber *climber, const Seeds *seeds, Error *err) {
    Sampler sampler = {.seed = 1};
    for (int lap = 1, idle = 0; idle < 8 && !search_is_over(search); lap++) {
        int before = search->count;
        Round round = {MIN(2 + lap, 32), 2 * ROUND_COMPILES, 2 * ready_quota(search), 1.05 + 0.03 * lap,
                       .thrifty = false};
        if (!climb_round(search, climber, round, err)) return false;
        if (lap <= 8 && !try_more_seeds(search, MODEL_SEEDS * (lap + 1), err)) return false;
        if (lap > 4 &&
            !try_sample(search, &sampler, ROUND_COMPILES, seeds->picks[0].us * fmin(1 + 0.04 * lap, 3), err))
            return false;
        idle = search->count == before ? idle + 1 : 0;
    }
    return true;
}

static bool guided(Search *search, const Seeds *seeds, Error *err) {
    if (!search_try(search, seeds->picks, seeds->count, "seed", err) || !try_listed(search, err))
        return false;
    if (search->fastest.us == 0 && !try_more_seeds(search, 4 * MODEL_SEEDS, err)) return false;
    Climber climber = {0};
    /* A kernel is judged at its best run-time knobs, before any compile is spent on its neighbours. */
    Round settle = {.parents = 6, .ready = ready_quota(search), .reach = 1.1, .settling = true};
    Round explore = {3, GUIDED_COMPILES, ready_quota(search) / 2, 1.03, .thrifty = true};
    Round polish = {.parents = 3, .ready = ready_quota(search) / 2, .reach = 1.03};
    return climb_round(search, &climber, settle, err) && climb_round(search, &climber, explore, err) &&
           climb_while_gaining(search, &climber, polish, 3, 0.003, err) &&
           (isinf(search->seconds_allowed) || widen(search, &climber, seeds, err));
}

/* A yardstick for the guided search: a wide sample, then every neighbour of the leaders until none is better.
 */
static bool reference(Search *search, const Seeds *seeds, Error *err) {
    int64_t legal = space_count_legal(&search->goal);
    if (legal >= 0 && legal <= REFERENCE_SAMPLE) return exhaustive(search, err);
    double allowed = search->seconds_allowed;
    Sampler sampler = {.seed = 1};
    search->seconds_allowed = 0.6 * allowed;
    bool ok = search_try(search, seeds->picks, seeds->count, "seed", err) && try_listed(search, err) &&
              try_sample(search, &sampler, REFERENCE_SAMPLE, 2.5 * seeds->picks[0].us, err);
    search->seconds_allowed = allowed;
    Climber climber = {0};
    return ok &&
           climb_while_gaining(search, &climber, (Round){4, 96, 96, .reach = INFINITY}, 16, 0.002, err) &&
           climb_while_gaining(search, &climber, (Round){1, 256, 256, .reach = INFINITY}, 16, 0.002, err);
}

bool strategy_run(Strategy strategy, Search *search, const Seeds *seeds, Error *err) {
    switch (strategy) {
    case STRATEGY_EXHAUSTIVE:
        return search_try(search, seeds->picks, 1, "seed", err) && exhaustive(search, err);
    case STRATEGY_REFERENCE: return reference(search, seeds, err);
    default: return guided(search, seeds, err);
    }
}
