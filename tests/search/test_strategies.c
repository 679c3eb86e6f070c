/* What each strategy tries and finds, and what a study measures, in a fake lab. */
#include "base/numbers.h"
#include "search/space.h"
#include "search/study.h"
#include "search/tune.h"
#include "tests/support/fake_search.h"

#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

static Error err;

static int make_lab(void **state) {
    *state = fake_lab_create();
    return 0;
}

static int free_lab(void **state) {
    free(*state);
    return 0;
}

static Goal goal_of(const FakeLab *fake, const Problem *problem, const Pins *pins) {
    return (Goal){problem, &fake->lab.gpu, {DEFAULT_WORKSPACE_BYTES, false}, pins, true};
}

/* Pins every knob that `text` does not, except those in `open`, to its fallback. */
static Pins narrow(const char *text, KnobSet open) {
    Pins pins = pins_of(text);
    for (const Knob *knob = knobs; knob < knobs + KNOB_COUNT; knob++)
        if (!knob_in(knob, pins.pinned | open) && knob_applies(knob, FAMILY_WGMMA))
            pins_fix(&pins, knob, knob->fallback);
    return pins;
}

/* Far from what the model expects, and with no slope that leads there. */
static double needle_us(const FakeLab *fake, const Problem *problem, const Config *c) {
    bool needle = c->tile_n == 16 && c->stages == 2 && c->tile_m == 64;
    return needle ? 0.5 : uneven_us(fake, problem, c);
}

static void exhaustive_tries_each_legal_config_once(void **state) {
    FakeLab *fake = *state;
    fake->true_us = needle_us;
    Problem problem = problem_matmul(2048, 2048, 2048, "TN", DTYPE_BF16);
    Pins pins =
        narrow("tile_m=64 tile_n=16,100,128 stages=2,3,24 smem_epilogue=off,output", KNOB_BIT(smem_swizzle));
    Goal goal = goal_of(fake, &problem, &pins);
    /* tile_n=100 is illegal, 24 stages fit in neither other, and the swizzle matters only with an epilogue.
     */
    assert_int_equal(space_count_legal(&goal), 2 * 2 * 3);
    assert_true(strategy_is_feasible(STRATEGY_EXHAUSTIVE, &goal, false, &err));
    assert_true(fake_search(fake, &problem, &pins, STRATEGY_EXHAUSTIVE, INFINITY).timing.graph.us == 0.5);
    assert_int_equal(fake->screenings, 2 * 2 * 3);
}

static void a_vast_space_needs_a_budget(void **state) {
    FakeLab *fake = *state;
    Problem problem = problem_matmul(512, 512, 512, "TN", DTYPE_BF16);
    Goal goal = goal_of(fake, &problem, NULL);
    assert_false(strategy_is_feasible(STRATEGY_EXHAUSTIVE, &goal, false, &err));
    assert_non_null(strstr(err.text, "--budget"));
    assert_true(strategy_is_feasible(STRATEGY_EXHAUSTIVE, &goal, true, &err));
    fake_search(fake, &problem, NULL, STRATEGY_EXHAUSTIVE, 0.7);
    assert_in_range(fake->screenings, 16, 200);
    assert_true(fake->seconds < 1.5);
}

static void guided_tries_every_listed_combination(void **state) {
    FakeLab *fake = *state;
    fake->true_us = needle_us;
    Problem problem = problem_matmul(4096, 4096, 4096, "TN", DTYPE_BF16);
    Pins pins = pins_of("tile_m=64,128 tile_n=16,256 stages=2,4");
    assert_true(fake_search(fake, &problem, &pins, STRATEGY_GUIDED, INFINITY).timing.graph.us == 0.5);
}

static void guided_improves_on_the_model_with_few_compiles(void **state) {
    FakeLab *fake = *state;
    fake->noise = 0.01;
    const int64_t shapes[][3] = {{24, 5120, 5120}, {384, 3072, 3072}, {6000, 3000, 2048}, {96, 96, 40000}};
    double over_seed = 1, over_wider = 1;
    for (int i = 0; i < COUNT_OF(shapes); i++) {
        Problem problem = problem_matmul(shapes[i][0], shapes[i][1], shapes[i][2], "TN", DTYPE_BF16);
        Goal goal = goal_of(fake, &problem, NULL);
        Pick seed;
        assert_true(model_best(&goal, &seed, 1, &err));
        int compiles = fake->compiles;
        double us = fake_search(fake, &problem, NULL, STRATEGY_GUIDED, INFINITY).timing.graph.us;
        assert_in_range(fake->compiles - compiles, 10, 48);
        double started = fake->seconds;
        over_wider *= us / fake_search(fake, &problem, NULL, STRATEGY_GUIDED, 2.5).timing.graph.us;
        assert_true(fabs(fake->seconds - started - 2.7) < 0.3);
        over_seed *= us / uneven_us(fake, &problem, &seed.config);
    }
    assert_true(pow(over_seed, 0.25) < 0.995);
    assert_true(over_wider > 1 && pow(over_wider, 0.25) < 1.04);
}

static void reference_samples_widely_within_its_budget(void **state) {
    FakeLab *fake = *state;
    Problem problem = problem_matmul(384, 3072, 3072, "TN", DTYPE_BF16);
    fake_search(fake, &problem, NULL, STRATEGY_REFERENCE, 4);
    assert_true(fake->compiles > 120 && fake->seconds < 4.5);
}

static void a_precompiled_reference_compiles_little_more(void **state) {
    FakeLab *fake = *state;
    Problem problem = problem_matmul(96, 3072, 3072, "TN", DTYPE_BF16);
    Goal goal = goal_of(fake, &problem, NULL);
    tune_compile_reference(&fake->lab, &goal);
    int ahead = fake->compiles;
    assert_in_range(ahead, 350, 420);
    fake_search(fake, &problem, NULL, STRATEGY_REFERENCE, INFINITY);
    assert_in_range(fake->compiles - ahead, 20, 160);
    assert_in_range(fake->screenings, 1700, 3000);
}

static Outcome large_tiles_spill(const Config *config) {
    return config->tile_m * config->tile_n > 128 * 208 ? OUTCOME_ILLEGAL : OUTCOME_OK;
}

static Outcome wrong_unless_unswapped(const Config *config) {
    return config->swap ? OUTCOME_WRONG : OUTCOME_OK;
}

static double swap_is_fast_us(const FakeLab *fake, const Problem *problem, const Config *config) {
    return uneven_us(fake, problem, config) * (config->swap ? 0.5 : 1);
}

static void a_winner_has_passed_the_compiler_and_the_finals(void **state) {
    FakeLab *fake = *state;
    fake->true_us = swap_is_fast_us;
    fake->screened = large_tiles_spill;
    fake->raced = wrong_unless_unswapped;
    Problem problem = problem_matmul(4096, 4096, 4096, "TN", DTYPE_BF16);
    Config winner = fake_search(fake, &problem, NULL, STRATEGY_GUIDED, INFINITY).config;
    assert_true(!winner.swap && large_tiles_spill(&winner) == OUTCOME_OK);
}

static bool ignore(void *context, const Trial *trials, int count, Error *error) {
    (void)context, (void)trials, (void)count, (void)error;
    return true;
}

static Study run_study(FakeLab *fake, Problem problem, const char *set, const Knob *first,
                       const Knob *second) {
    static const atomic_bool never = false;
    Pins pins = pins_of(set);
    Search search = {.goal = goal_of(fake, &problem, &pins),
                     .lab = &fake->lab,
                     .seconds_allowed = INFINITY,
                     .stop = &never,
                     .sink = ignore};
    Study study = {.knob_count = 2, .varied = {first, second}};
    assert_true(study_lay_out(&study, &search.goal, &err) && study_measure(&study, &search, &err));
    search_destroy(&search);
    assert_true(fake->last_race.equal_samples);
    return study;
}

static void a_study_holds_the_other_knobs_still(void **state) {
    Study study = run_study(*state, problem_matmul(8192, 8192, 128, "TN", DTYPE_FP16),
                            "tile_m=128 tile_n=128", KNOB_OF(smem_epilogue), KNOB_OF(smem_swizzle));
    assert_int_equal(study.point_count, 6);
    for (int i = 0; i < study.point_count; i++) {
        const StudyPoint *point = &study.points[i];
        assert_int_equal(point->config.smem_epilogue, i / 2);
        assert_int_equal(point->config.smem_swizzle, i % 2);
        assert_int_equal(point->config.teamwork, study.points[0].config.teamwork);
        assert_int_equal(point->config.tile_k, study.points[0].config.tile_k);
        assert_true(time_present(point->timing.graph) && point->counters.present &&
                    point->blocks_per_sm >= 1);
        assert_int_equal(point->counters.store_conflicts > 0, i == 2 || i == 4);
    }
    free(study.points);
}

static void a_study_says_why_a_point_is_missing(void **state) {
    Study study = run_study(*state, problem_matmul(128, 128, 8192, "TN", DTYPE_BF16),
                            "split_k=1,3,32,4000 tile_k=64", KNOB_OF(split_k), KNOB_OF(reduction));
    assert_int_equal(study.point_count, 4 * (KNOB_OF(reduction)->max + 1));
    for (const StudyPoint *point = study.points; point < study.points + study.point_count; point++) {
        const Config *c = &point->config;
        bool possible = c->split_k <= (c->reduction == REDUCTION_CLUSTER ? 16 : 128);
        assert_int_equal(time_present(point->timing.graph), possible);
        assert_int_equal(*point->reason == '\0', possible);
    }
    free(study.points);
}

#define LAB_TEST(name) cmocka_unit_test_setup_teardown(name, make_lab, free_lab)

int main(void) {
    const struct CMUnitTest tests[] = {
        LAB_TEST(exhaustive_tries_each_legal_config_once),
        LAB_TEST(a_vast_space_needs_a_budget),
        LAB_TEST(guided_tries_every_listed_combination),
        LAB_TEST(guided_improves_on_the_model_with_few_compiles),
        LAB_TEST(reference_samples_widely_within_its_budget),
        LAB_TEST(a_precompiled_reference_compiles_little_more),
        LAB_TEST(a_winner_has_passed_the_compiler_and_the_finals),
        LAB_TEST(a_study_holds_the_other_knobs_still),
        LAB_TEST(a_study_says_why_a_point_is_missing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
