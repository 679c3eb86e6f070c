/* Random legal cases. Drawing every knob at once and keeping the legal draws would hardly ever give the
 * demanding values, so a case starts plain and takes one random change after another, keeping the legal ones.
 */
#include "tests/support/random.h"
#include "tests/support/recipe.h"

#include "base/numbers.h"

#include <assert.h>

enum { CHANGES = 48, MOST_SPLITS = 32, MOST_STAGES = 6, MAX_DRAWS = 1 << 20 };
enum { WORK_PER_SM = 6 << 20 }; /* multiply-adds, which keeps cases quick */

static void draw_types(Random *random, Family family, Recipe *r) {
    static const DType types[] = {DTYPE_BF16, DTYPE_FP16, DTYPE_BF16, DTYPE_FP16, DTYPE_FP32, DTYPE_E4M3};
    r->dtype = family == FAMILY_SIMT ? DTYPE_FP32 : types[random_below(random, family == FAMILY_MMA ? 2 : 6)];
    if (r->dtype == DTYPE_FP32 && family != FAMILY_SIMT)
        r->math = random_one_in(random, 2) ? MATH_TF32 : MATH_SPLIT;
    if (r->dtype == DTYPE_E4M3) {
        r->other_b = true;
        r->b_dtype = random_one_in(random, 3) ? DTYPE_E5M2 : DTYPE_E4M3;
        if (random_one_in(random, 3)) r->dtype = DTYPE_E5M2;
        r->fast_accum = random_one_in(random, 2);
    }
    r->other_out = random_one_in(random, 3);
    r->out_dtype = (DType)random_below(random, DTYPE_FP32 + 1);
}

static void draw_epilogue(Random *random, Recipe *r) {
    for (int i = random_below(random, 6); i > 2; i--) {
        Step step = (Step)random_below(random, STEP_COUNT);
        if (!epilogue_has(&r->epilogue, step)) r->epilogue.steps[r->epilogue.count++] = step;
    }
    r->scaled = !epilogue_has(&r->epilogue, STEP_SWIGLU) && random_one_in(random, 3);
    r->in_place = r->scaled && random_one_in(random, 2);
}

static void draw_reduction(Random *random, Recipe *r) {
    r->dtype = (DType)random_below(random, DTYPE_FP32 + 1);
    r->fold_count = 1 + random_below(random, FOLD_COUNT);
    for (int i = 0, first = random_below(random, FOLD_COUNT); i < r->fold_count; i++)
        r->folds[i] = (Fold)((first + i) % FOLD_COUNT);
    r->axis = (Axis)random_below(random, AXIS_COUNT);
    r->has_initial = random_one_in(random, 3);
    r->sized = true;
    r->m = 1 + random_below(random, 400);
    r->n = (int64_t)(1 + random_below(random, 100)) * (r->odd ? 7 : 8);
}

static Recipe draw_recipe(Random *random, Family family) {
    static const char *const layouts[] = {"TN", "TT", "NT", "NN"};
    Recipe r = {.layout = layouts[random_below(random, COUNT_OF(layouts))]};
    r.odd = random_one_in(random, 4);
    r.shifted = random_one_in(random, 8);
    r.padding = !random_one_in(random, 3) ? 0 : random_one_in(random, 2) ? 16 : random_below(random, 9);
    if (family == FAMILY_SIMT && random_one_in(random, 2)) {
        draw_reduction(random, &r);
        return r;
    }
    draw_types(random, family, &r);
    draw_epilogue(random, &r);
    r.batch = random_one_in(random, 4) ? 2 + random_below(random, 2) : 1;
    r.broadcast_a = random_one_in(random, 4);
    r.broadcast_b = random_one_in(random, 4);
    r.constant_b = random_one_in(random, 4);
    r.sized = random_one_in(random, 5);
    r.m = 1 + random_below(random, 150);
    r.n = 2 + 2 * random_below(random, 75);
    r.k = 1 + random_below(random, 400);
    if (r.sized && random_one_in(random, 2)) r.m = ROUND_UP(r.m, 16); /* as interleave needs */
    return r;
}

static void change_knob(Random *random, const Knob *knob, Config *config) {
    int count = 0;
    while (knob->values && knob->values[count] >= 0)
        count++;
    int value = count ? knob->values[random_below(random, count)]
                      : knob->min + random_below(random, MIN(knob->max - knob->min + 1, MOST_STAGES));
    knob_set(knob, config, value);
}

/* Any value that a file may hold. Small ones, and small multiples of powers of two, are likelier to be legal.
 */
static void change_oddly(Random *random, Config *config) {
    const Knob *knob = &knobs[1 + random_below(random, KNOB_COUNT - 1)];
    int value = knob->min + random_below(random, MIN(knob->max - knob->min + 1, 24));
    for (int doublings = random_below(random, 7); doublings && 2 * value <= knob->max; doublings--)
        value *= 2;
    knob_set(knob, config, value);
    if (random_one_in(random, 2)) return;
    int parts = 1 << random_below(random, 6);
    if (knob->offset == offsetof(Config, thread_m)) config->tile_m = value * parts;
    if (knob->offset == offsetof(Config, thread_n)) config->tile_n = value * parts;
    if (knob->offset == offsetof(Config, warps_m)) config->tile_m = value * 16 * MIN(parts, 4);
    if (knob->offset == offsetof(Config, warps_n)) config->tile_n = value * 8 * MIN(parts, 4);
}

/* Some values are legal only together, so one change can move several knobs. */
static void change(Random *random, Config *config) {
    const Knob *knob;
    do
        knob = &knobs[1 + random_below(random, KNOB_COUNT - 1)];
    while (!knob_applies(knob, config->family));
    change_knob(random, knob, config);
    int *long_side = config->swap ? &config->tile_n : &config->tile_m;
    if (knob->offset == offsetof(Config, consumers) || knob->offset == offsetof(Config, teamwork)) {
        config->teamwork = random_below(random, TEAM_PINGPONG + 1);
        if (config->teamwork == TEAM_ROWS) *long_side = 64 * config->consumers;
        if (config->teamwork == TEAM_PINGPONG) config->consumers = 2, config->grid = GRID_PERSISTENT;
    }
    if (knob->offset == offsetof(Config, warps_m)) config->tile_m = MAX(config->tile_m, 16 * config->warps_m);
    if (knob->offset == offsetof(Config, reduction) && config->grid == GRID_TILES)
        config->split_k = 2 + random_below(random, 3);
    if (knob->offset == offsetof(Config, cluster_k) && config->cluster_k > 1 && random_one_in(random, 2)) {
        config->reduction = REDUCTION_LAST;
        config->grid = GRID_TILES;
        config->split_k = config->cluster_k * (2 + random_below(random, 2));
    }
}

static bool is_legal(const Case *test, const Gpu *gpu) {
    const Problem *p = &test->problem;
    int64_t work = p->batch * p->m * p->n * p->k * (p->math == MATH_SPLIT ? 6 : 1);
    return test->config.split_k <= MOST_SPLITS && work <= (int64_t)WORK_PER_SM * gpu->sm_count &&
           case_has_plan(test, gpu);
}

static void draw_odd_sizes(Random *random, Recipe *r) {
    static const int sizes[] = {1, 1, 1, 2, 3, 8, 16};
    int64_t *extents[] = {&r->m, &r->n, &r->k};
    r->sized = true;
    r->k = CEIL_DIV(r->k, 2);
    for (int i = 0; i < (r->fold_count ? 2 : 3); i++)
        if (random_one_in(random, 4)) *extents[i] = sizes[random_below(random, COUNT_OF(sizes))];
    if (epilogue_has(&r->epilogue, STEP_SWIGLU)) r->n = ROUND_UP(r->n, 2);
}

static Case draw_case(uint64_t seed, const Gpu *gpu, bool is_odd) {
    static const Family families[] = {FAMILY_WGMMA, FAMILY_WGMMA, FAMILY_WGMMA, FAMILY_MMA, FAMILY_SIMT};
    Random random = {.seed = seed};
    Recipe recipe;
    Case test;
    do {
        assert(random.draws < MAX_DRAWS && "the engine has no kernel for this GPU");
        Family family = families[random_below(&random, COUNT_OF(families))];
        recipe = draw_recipe(&random, family);
        if (is_odd) draw_odd_sizes(&random, &recipe);
        Config config = case_plain_config(family, recipe.math);
        test = recipe_case(&recipe, &config, gpu);
    } while (!is_legal(&test, gpu));

    for (int i = 0; i < (is_odd ? 5 * CHANGES : CHANGES); i++) {
        Config config = test.config;
        (is_odd && i % 5 ? change_oddly : change)(&random, &config);
        Case changed = recipe_case(&recipe, &config, gpu);
        if (is_legal(&changed, gpu)) test = changed;
    }
    return test;
}

Case case_random(uint64_t seed, const Gpu *gpu) {
    return draw_case(seed, gpu, false);
}

Case case_odd(uint64_t seed, const Gpu *gpu) {
    return draw_case(seed, gpu, true);
}
