#include "search/strategy.h"

#include "base/numbers.h"
#include "search/climb.h"

#include <math.h>

const char *const strategy_names[STRATEGY_COUNT] = {"guided", "exhaustive", "reference"};

enum {
    GUIDED_COMPILES = 10,
    ROUND_COMPILES = 12,
    SAMPLE_KERNELS = 400,
    SAMPLE_VARIANTS = 5,
    STRATA = 1 << 14,
    MAX_DRAWS = 40000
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

/* A random config, as often from one niche as from any other. Those that the model puts over `limit_us` are
 * left out, since a hopeless config can take a thousand times as long to measure as a good one. */
static bool draw(const Goal *goal, Sampler *sampler, double limit_us, Pick *pick) {
    for (int draws = 1; draws <= MAX_DRAWS; draws++) {
        if (draws % (MAX_DRAWS / 8) == 0) sampler->quota++;
        Error why;
        if (!draft_random(goal, &sampler->seed, pick, &why) || pick->us > limit_us) continue;
        int *count = &sampler->counts[config_niche(&pick->config) % STRATA];
        if (*count > sampler->quota) continue;
        ++*count;
        return true;
    }
    return false;
}

static bool try_sample(Search *search, Sampler *sampler, double limit_us, Error *err) {
    Pick picks[ROUND_COMPILES];
    int count = 0;
    while (count < ROUND_COMPILES && draw(&search->goal, sampler, limit_us, &picks[count]))
        count++;
    return search_try(search, picks, count, "sample", err);
}

/* The kernel as it is, then with other run-time knobs that the model does not think much worse. */
static bool visit_variants(const Goal *goal, const Pick *kernel, uint64_t *seed, SpaceVisitor *visit,
                           void *context) {
    bool going = visit(context, kernel);
    for (int draws = 0, found = 1; going && found < SAMPLE_VARIANTS && draws < 20 * SAMPLE_VARIANTS;
         draws++) {
        Pick pick;
        if (!draft_variant(goal, &kernel->config, seed, &pick) || pick.us > 1.15 * kernel->us) continue;
        found++;
        going = visit(context, &pick);
    }
    return going;
}

void strategy_walk_sample(const Goal *goal, SpaceVisitor *visit, void *context) {
    Pick ranked[SHORTLIST_CAPACITY];
    Error why;
    int count = model_best(goal, ranked, SHORTLIST_CAPACITY, &why);
    Sampler sampler = {.seed = 1};
    for (int i = 0; count > 0 && i < SAMPLE_KERNELS; i++) {
        Pick kernel = ranked[MIN(i, count - 1)];
        if (i >= count && !draw(goal, &sampler, 2 * ranked[0].us, &kernel)) return;
        if (!visit_variants(goal, &kernel, &sampler.seed, visit, context)) return;
    }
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
        if (lap > 4 && !try_sample(search, &sampler, seeds->picks[0].us * fmin(1 + 0.04 * lap, 3), err))
            return false;
        idle = search->count == before ? idle + 1 : 0;
    }
    return true;
}

static bool guided(Search *search, const Seeds *seeds, Climber *climber, Error *err) {
    if (!search_try(search, seeds->picks, seeds->count, "seed", err) || !try_listed(search, err))
        return false;
    if (search->fastest.us == 0 && !try_more_seeds(search, 4 * MODEL_SEEDS, err)) return false;
    /* A kernel is judged at its best run-time knobs, before any compile is spent on its neighbours. */
    Round settle = {.parents = 6, .ready = ready_quota(search), .reach = 1.1, .settling = true};
    Round explore = {3, GUIDED_COMPILES, ready_quota(search) / 2, 1.03, .thrifty = true};
    Round polish = {.parents = 3, .ready = ready_quota(search) / 2, .reach = 1.03};
    return climb_round(search, climber, settle, err) && climb_round(search, climber, explore, err) &&
           climb_while_gaining(search, climber, polish, 3, 0.003, err);
}

/* A yardstick for the guided search: all that it tries, a wide sample, then the leaders' neighbours. */
static bool reference(Search *search, const Seeds *seeds, Climber *climber, Error *err) {
    int64_t legal = space_count_legal(&search->goal);
    if (legal >= 0 && legal <= (int64_t)SAMPLE_KERNELS * SAMPLE_VARIANTS) return exhaustive(search, err);
    if (!guided(search, seeds, climber, err)) return false;
    double allowed = search->seconds_allowed;
    search->seconds_allowed = 0.6 * allowed;
    Queue queue = {.search = search, .stage = "sample", .err = err};
    strategy_walk_sample(&search->goal, queue_add, &queue);
    bool ok = queue_flush(&queue);
    search->seconds_allowed = allowed;
    return ok && climb_while_gaining(search, climber, (Round){6, 50, 96, .reach = INFINITY}, 2, 0, err) &&
           climb_round(search, climber, (Round){1, 50, 96, .reach = INFINITY}, err) &&
           climb_while_gaining(search, climber, (Round){4, 0, 96, .reach = INFINITY}, 8, 0.002, err);
}

bool strategy_run(Strategy strategy, Search *search, const Seeds *seeds, Error *err) {
    Climber climber = {0};
    switch (strategy) {
    case STRATEGY_EXHAUSTIVE:
        return search_try(search, seeds->picks, 1, "seed", err) && exhaustive(search, err);
    case STRATEGY_REFERENCE: return reference(search, seeds, &climber, err);
    default:
        return guided(search, seeds, &climber, err) &&
               (isinf(search->seconds_allowed) || widen(search, &climber, seeds, err));
    }
}
