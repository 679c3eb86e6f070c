#include "engine/model/pick.h"

#include "base/numbers.h"
#include "engine/model/family.h"
#include "engine/model/moves.h"
#include "engine/model/reduction.h"

#include <math.h>

enum { RANDOM_DRAWS = 20000, MAX_REFINED = 24 };

bool model_price(const Goal *goal, const Config *config, Pick *pick, Error *err) {
    Outline outline;
    if (!outline_compute(goal->problem, config, goal->gpu, &goal->options, &outline, err)) return false;
    /* A split is cut to the K tiles that there are. A short K excuses that; a deep tile_k that nobody asked
     * for does not. */
    bool deep = config->tile_k * dtype_bytes(goal->problem->dtype) > 128 &&
                !pins_include(goal->pins, KNOB_OF(tile_k));
    if (goal->pins && (!pins_allow(goal->pins, config) || (deep && outline.config.split_k < config->split_k &&
                                                           !pins_allow(goal->pins, &outline.config))))
        return error_set(err, ERR_ILLEGAL, "a knob that --set names has another value, or no effect");
    if (!goal->atomics && !config_is_reproducible(&outline.config))
        return error_set(err, ERR_ILLEGAL, "reduction=atomic gives different bits from run to run");
    *pick = (Pick){outline.config, model_predict(goal->problem, &outline, goal->gpu).us};
    return true;
}

typedef struct {
    Shortlist *list;
    Pick best;
} Climb;

static void note_move(void *context, const Knob *knob, const Pick *move) {
    Climb *climb = context;
    /* A smaller gain is as likely the model's error, and the usual value is more often compiled already. */
    bool gains = move->us < climb->best.us * (knob->run_time ? 0.993 : 0.99);
    if (gains) climb->best = *move;
    if (gains || config_niche(&move->config) != config_niche(&climb->best.config))
        shortlist_add(climb->list, move);
}

/* Climbs by the model, a knob at a time, and leaves all that it passes in the list. */
static void refine(const Goal *goal, Pick start, KnobSet movable, int steps, Shortlist *list) {
    Climb climb = {list, start};
    for (int step = 0; step < steps; step++) {
        for (const Knob *knob = knobs; knob < knobs + KNOB_COUNT; knob++) {
            Config from = climb.best.config;
            moves_visit(goal, &from, movable & knob_bit(knob), note_move, &climb);
        }
        if (climb.best.us >= start.us) return;
        start = climb.best;
    }
}

/* Pins can rule out every usual config and still leave unusual ones. */
static void seed_at_random(const Goal *goal, Shortlist *list) {
    uint64_t seed = 1;
    for (int draw = 0; draw < RANDOM_DRAWS && list->count < MAX_REFINED; draw++) {
        Pick pick;
        Error why;
        if (!draft_random(goal, &seed, &pick, &why)) continue;
        shortlist_add(list, &pick);
        refine(goal, pick, ALL_KNOBS, 8, list);
    }
}

/* Only where TMA cannot read an operand in place can mma beat wgmma. */
static bool problem_is_unaligned(const Problem *p) {
    return MIN(stored_alignment(p, &p->a), stored_alignment(p, &p->b)) < 16;
}

static Family usual_family(const Goal *goal) {
    const Problem *p = goal->problem;
    if (p->kind == PROBLEM_REDUCTION || (p->dtype == DTYPE_FP32 && p->math == MATH_STRICT))
        return FAMILY_SIMT;
    return goal->gpu->arch == 90 ? FAMILY_WGMMA : FAMILY_MMA;
}

int model_best(const Goal *goal, Pick *picks, int capacity, Error *err) {
    if (!plan_supports(goal->problem, goal->gpu, err)) return 0;
    Shortlist list;
    list.count = 0;
    list.refusal = (Error){ERR_NONE, ""};
    KnobValues families = pins_values(goal->pins, KNOB_OF(family));
    if (goal->problem->kind == PROBLEM_REDUCTION) reduction_seed(goal, &list);
    for (int i = 0; i < families.count && goal->problem->kind == PROBLEM_MATMUL; i++)
        if (list.count == 0 || families.values[i] != FAMILY_MMA ||
            pins_include(goal->pins, KNOB_OF(family)) || problem_is_unaligned(goal->problem))
            family_model(families.values[i])->seed(goal, &list);
    if (list.count == 0) seed_at_random(goal, &list);
    if (list.count == 0) {
        /* The plainest config's fault is the one that comes from the user's pins. */
        if (draft_finish(goal, config_default(usual_family(goal)), ALL_KNOBS, picks, &list.refusal)) return 1;
        error_format(err, ERR_ILLEGAL, "no config is legal: %s", list.refusal.text);
        return 0;
    }

    /* Seeds have the right team already, and the model knows nothing of hints to L2. */
    const KnobSet settled = TILE_KNOBS | KNOB_BIT(teamwork) | KNOB_BIT(smem_epilogue) | HINT_KNOBS;
    Pick starts[MAX_REFINED];
    int count = shortlist_take_diverse(&list, starts, MIN(capacity + 3, MAX_REFINED));
    for (int i = 0; i < count; i++)
        refine(goal, starts[i], ALL_KNOBS & ~settled, 2, &list);
    return shortlist_take_diverse(&list, picks, capacity);
}

bool model_adapt(const Goal *goal, const Config *neighbour, Pick *pick, Error *err) {
    Shortlist list;
    list.count = 0;
    list.refusal = (Error){ERR_NONE, ""};
    Config config = *neighbour;
    const Problem *p = goal->problem;
    if (config.load_a == LOAD_REPACK || stored_alignment(p, &p->a) >= 16) config.load_a = LOAD_DIRECT;
    if (config.load_b == LOAD_REPACK || stored_alignment(p, &p->b) >= 16) config.load_b = LOAD_DIRECT;
    if (draft_finish(goal, config, 0, pick, err)) shortlist_add(&list, pick);
    /* The split count is a run-time argument only of these kernels. */
    if (config.split_k > 1 && config.reduction != REDUCTION_CLUSTER) {
        config.split_k = MAX(2, draft_filling_split(goal, &config) / config.cluster_k) * config.cluster_k;
        if (draft_finish(goal, config, 0, pick, err)) shortlist_add(&list, pick);
    }
    config.interleave = OFF;
    config.load_a = config.load_b = LOAD_DIRECT;
    if (list.count == 0) shortlist_add_tile(&list, goal, config, GRID_KNOBS | KNOB_BIT(stages));
    if (list.count == 0) shortlist_add_tile(&list, goal, config, ALL_KNOBS & ~TILE_KNOBS);
    return shortlist_take_diverse(&list, pick, 1) == 1 ||
           error_set(err, ERR_ILLEGAL, "%s", list.refusal.text);
}

bool model_resize(const Goal *goal, const Config *neighbour, int64_t from_m, Pick *pick) {
    Config config = *neighbour;
    int64_t tiles = CEIL_DIV(MAX(from_m, 1), config.tile_m);
    int64_t height = ROUND_UP(CEIL_DIV(MAX(goal->problem->m, 1), tiles), 8);
    if (config.family != FAMILY_WGMMA || height > 2 * config.tile_m) return false;
    config.tile_m = (int)height;

    Shortlist list;
    list.count = 0;
    list.refusal = (Error){ERR_NONE, ""};
    Error ignored;
    const KnobSet opened[] = {KNOB_BIT(stages), KNOB_BIT(stages) | KNOB_BIT(mma_lag) | TEAM_KNOBS};
    for (int flip = 0; flip <= 1; flip++, config.swap = !config.swap)
        for (int i = 0; i < COUNT_OF(opened); i++)
            if (draft_finish(goal, config, opened[i], pick, &ignored)) shortlist_add(&list, pick);
    return shortlist_take_diverse(&list, pick, 1) == 1;
}

static double doublings_apart(int64_t a, int64_t b) {
    return fabs(log2((double)MAX(a, 1) / (double)MAX(b, 1)));
}

double problem_distance(const Problem *a, const Problem *b) {
    if (a->kind != b->kind || a->a_col_major != b->a_col_major || a->b_col_major != b->b_col_major ||
        dtype_bytes(a->dtype) != dtype_bytes(b->dtype) || a->math != b->math ||
        a->fast_accum != b->fast_accum || a->axis != b->axis ||
        epilogue_has(&a->epilogue, STEP_SWIGLU) != epilogue_has(&b->epilogue, STEP_SWIGLU))
        return INFINITY;
    /* No tile is under 8 rows, and K changes a winner less than the output's shape does. */
    double sizes = doublings_apart(MAX(a->m, 8), MAX(b->m, 8)) + doublings_apart(MAX(a->n, 8), MAX(b->n, 8)) +
                   doublings_apart(a->batch, b->batch) + doublings_apart(a->k, b->k) / 2;
    int details =
        (a->dtype != b->dtype) + (a->out_dtype != b->out_dtype) + (a->epilogue.count != b->epilogue.count);
    return sizes + details / 4.0;
}
