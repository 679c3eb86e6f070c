/* The cost model's picks are legal, obey pins, and rank as the hardware's limits say they must. */
#include "base/files.h"
#include "base/numbers.h"
#include "base/words.h"
#include "tests/support/fake_search.h"

#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

static Gpu h100;
static Error err;

static Goal goal_of(const Problem *problem, const Pins *pins) {
    return (Goal){problem, &h100, {DEFAULT_WORKSPACE_BYTES, false}, pins, true};
}

static Config best_for(Problem problem, const char *set) {
    Pins pins = *set ? pins_of(set) : (Pins){0};
    Goal goal = goal_of(&problem, &pins);
    Pick pick;
    if (!model_best(&goal, &pick, 1, &err)) fail_msg("%s: %s", set, err.text);
    return pick.config;
}

static Prediction prediction_of(Problem problem, const char *set) {
    Config config = best_for(problem, set);
    Outline outline;
    assert_true(outline_compute(&problem, &config, &h100, &(PlanOptions){DEFAULT_WORKSPACE_BYTES, false},
                                &outline, &err));
    return model_predict(&problem, &outline, &h100);
}

static Problem bf16(int64_t m, int64_t n, int64_t k) {
    return problem_matmul(m, n, k, "TN", DTYPE_BF16);
}

static void every_problem_gets_legal_distinct_picks(void **state) {
    (void)state;
    const int64_t sizes[] = {0, 1, 7, 16, 35, 100, 577, 1024, 4095, 50257};
    const char *layouts[] = {"TN", "TT", "NT", "NN"};
    unsigned seed = 1;
    for (int i = 0; i < 60; i++) {
        int64_t m = sizes[rand_r(&seed) % 10], n = sizes[rand_r(&seed) % 10], k = sizes[rand_r(&seed) % 9];
        Problem problem =
            problem_matmul(m, n, k, i % 5 ? layouts[i % 4] : "TN", i % 5 ? DTYPE_FP16 : DTYPE_E4M3);
        Goal goal = goal_of(&problem, NULL);
        Pick picks[4];
        int count = model_best(&goal, picks, 4, &err);
        if (count == 0) fail_msg("%s: %s", problem_label(&problem).text, err.text);
        for (int j = 0; j < count; j++) {
            Plan plan;
            assert_true(plan_create(&problem, &picks[j].config, &h100, &goal.options, &plan, &err));
            plan_destroy(&plan);
            assert_true(isfinite(picks[j].us) && picks[j].us >= picks[0].us);
            assert_true(picks[j].us >= 0.99 * gpu_floor_us(&h100, &problem));
            if (j) assert_memory_not_equal(&picks[j].config, &picks[j - 1].config, sizeof(Config));
        }
    }
}

static void every_reduction_gets_legal_picks(void **state) {
    (void)state;
    const int64_t sizes[] = {0, 1, 3, 64, 1001, 100000};
    for (int i = 0; i < COUNT_OF(sizes) * COUNT_OF(sizes) * AXIS_COUNT; i++) {
        Problem problem =
            problem_reduction(sizes[i % 6], sizes[i / 6 % 6], FOLD_MAX, (Axis)(i / 36), (DType)(i % 5 % 3));
        Goal goal = goal_of(&problem, NULL);
        Pick pick;
        Plan plan;
        if (!model_best(&goal, &pick, 1, &err)) fail_msg("%s: %s", problem_label(&problem).text, err.text);
        assert_true(plan_create(&problem, &pick.config, &h100, &goal.options, &plan, &err));
        assert_int_equal(plan.launch_count, problem_out_cols(&problem) > 0);
        plan_destroy(&plan);
        assert_true(isfinite(pick.us));
    }
}

static void a_reduction_drops_the_knobs_of_matmuls(void **state) {
    (void)state;
    Problem problem = problem_reduction(16384, 4096, FOLD_SUM, AXIS_COLS, DTYPE_BF16);
    Config plain = best_for(problem, "reduction=last"), other = plain;
    other.tile_k = 8, other.vthreads = 4, other.tile_group = 1, other.cluster_k = 2;
    other.load_a = other.load_b = LOAD_REPACK, other.smem_order = !plain.smem_order;
    Goal goal = goal_of(&problem, NULL);
    Pick pick;
    assert_true(model_price(&goal, &other, &pick, &err));
    assert_memory_equal(&pick.config, &plain, sizeof plain);
}

static void it_names_what_bounds_a_problem(void **state) {
    (void)state;
    assert_int_equal(prediction_of(bf16(8192, 8192, 8192), "").bound, TERM_MATH);
    assert_int_equal(prediction_of(bf16(4, 16384, 8192), "").bound, TERM_DRAM);
    assert_int_equal(prediction_of(bf16(16, 16, 16), "").bound, TERM_LAUNCH);
    assert_int_equal(prediction_of(bf16(64, 64, 65536), "split_k=128 reduction=serial").bound,
                     TERM_REDUCTION);
    assert_true(prediction_of(bf16(2048, 2048, 2047), "").term_us[TERM_REPACK] > 0);
    assert_true(prediction_of(bf16(2048, 2048, 2048), "").term_us[TERM_REPACK] == 0);
}

static void it_prefers_what_the_limits_demand(void **state) {
    (void)state;
    assert_true(best_for(bf16(64, 64, 100000), "").split_k >= 8);
    Config large = best_for(bf16(8192, 8192, 8192), "");
    assert_true(large.tile_m * large.tile_n >= 128 * 192 && large.split_k == 1 && large.stages >= 3);
    Problem thin = bf16(8192, 8192, 64);
    assert_true(prediction_of(thin, "smem_swizzle=off smem_epilogue=output").us > prediction_of(thin, "").us);
}

static Prediction analysis_of(Problem problem, const char *text) {
    Config config;
    Outline outline;
    assert_true(config_parse(text, &config, &err));
    assert_true(outline_compute(&problem, &config, &h100, &(PlanOptions){DEFAULT_WORKSPACE_BYTES, false},
                                &outline, &err));
    return model_analyse(&problem, &outline, &h100);
}

static void a_square_patch_of_tiles_loads_least_into_a_gpc(void **state) {
    (void)state;
    Problem problem = bf16(1024, 2048, 4096);
    Prediction square = analysis_of(problem, "tile_group=4 pdl=exit");
    Prediction row = analysis_of(problem, "tile_group=1 pdl=exit");
    assert_true(row.term_us[TERM_GPC] > 1.5 * square.term_us[TERM_GPC]);
    assert_true(row.term_us[TERM_L2] == square.term_us[TERM_L2]);
}

static void rows_past_the_edge_cost_more_than_real_ones(void **state) {
    (void)state;
    assert_true(analysis_of(bf16(400, 1024, 4096), "").term_us[TERM_L2] >
                analysis_of(bf16(512, 1024, 4096), "").term_us[TERM_L2]);
}

static void any_one_pinned_value_is_obeyed(void **state) {
    (void)state;
    const char *texts[] = {"reduction=serial", "reduction=atomic",  "reduction=cluster", "reduction=last",
                           "split_k=9",        "teamwork=pingpong", "teamwork=cols",     "consumers=4",
                           "grid=stream_k",    "grid=even",         "stages=1",          "tile_m=320",
                           "tile_n=24",        "tile_k=16",         "smem_swizzle=off",  "smem_reuse=on",
                           "cluster_k=4",      "cluster_n=4",       "blocks_per_sm=3",   "swap=on",
                           "evict_d=first",    "load_a=repack"};
    const Problem problems[] = {bf16(16, 4096, 4096), bf16(2048, 2048, 2048)};
    for (int p = 0; p < COUNT_OF(problems); p++)
        for (int i = 0; i < COUNT_OF(texts); i++) {
            Pins pins = pins_of(texts[i]);
            Config config = best_for(problems[p], texts[i]), pinned = config;
            pins_apply(&pins, &pinned);
            assert_memory_equal(&config, &pinned, sizeof config);
            if (string_after(texts[i], "reduction"))
                assert_true(config.split_k > 1 || config.grid == GRID_STREAM_K);
        }
}

static void pins_that_cancel_out_are_allowed(void **state) {
    (void)state;
    assert_int_equal(best_for(bf16(512, 512, 512), "split_k=1 reduction=atomic").split_k, 1);
    assert_int_equal(best_for(bf16(512, 512, 512), "smem_epilogue=off smem_swizzle=off").smem_epilogue,
                     STAGE_OFF);
}

static void impossible_pins_say_why(void **state) {
    (void)state;
    Problem problem = bf16(4096, 4096, 4096);
    Pins pins = pins_of("family=wgmma tile_m=128 tile_n=256 tile_k=64 stages=9");
    Goal goal = goal_of(&problem, &pins);
    Pick pick;
    assert_int_equal(model_best(&goal, &pick, 1, &err), 0);
    assert_non_null(strstr(err.text, "shared memory"));

    const char *malformed[] = {"",        "tile_m",     "tile_m=", "tile_m=64,,128",
                               "tile=64", "grid=round", "stages=0"};
    for (int i = 0; i < COUNT_OF(malformed); i++) {
        assert_false(pins_add(&pins, malformed[i], &err));
        assert_int_equal(err.kind, ERR_USAGE);
    }
}

static void a_neighbours_config_becomes_legal(void **state) {
    (void)state;
    Config neighbour = best_for(bf16(64, 64, 65536), "reduction=last cluster_k=1");
    Problem similar = bf16(128, 64, 65536), vast = bf16(30000, 30000, 65536);
    Goal goal = goal_of(&similar, NULL);
    Pick pick;
    assert_true(model_adapt(&goal, &neighbour, &pick, &err));
    pick.config.split_k = neighbour.split_k;
    assert_memory_equal(&pick.config, &neighbour, sizeof neighbour);

    goal.problem = &vast;
    assert_false(model_price(&goal, &neighbour, &pick, &err));
    assert_true(model_adapt(&goal, &neighbour, &pick, &err));
    assert_true(problem_distance(&similar, &vast) > 10);
}

/* On a difference, the failure shows the row to paste. */
static void the_manual_lists_every_knob(void **state) {
    (void)state;
    size_t size;
    char *manual = file_read("docs/tuning.md", 1 << 20, &size, &err);
    assert_non_null(manual);
    int missing = 0;
    for (const Knob *knob = knobs; knob < knobs + KNOB_COUNT; knob++) {
        char row[1024] = "";
        string_append(row, sizeof row, "| `%s` |", knob->name);
        for (int family = 0; family < FAMILY_COUNT; family++)
            if (knob_applies(knob, family) && knob->families + 1 != 1U << FAMILY_COUNT)
                string_append(row, sizeof row, " %s", KNOB_OF(family)->names[family]);
        string_append(row, sizeof row, " |");
        for (int value = knob->min; knob->names && value <= knob->max; value++)
            string_append(row, sizeof row, "%s %s", value ? "," : "", knob->names[value]);
        if (!knob->names) string_append(row, sizeof row, " %d to %d", knob->min, knob->max);
        string_append(row, sizeof row, " | %s | %s |\n", knob_format(knob, knob->fallback).text, knob->help);
        if (strstr(manual, row)) continue;
        fputs(row, stderr);
        missing++;
    }
    free(manual);
    assert_int_equal(missing, 0);
}

int main(void) {
    if (!gpu_named("h100", &h100, &err)) return 1;
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_problem_gets_legal_distinct_picks),
        cmocka_unit_test(every_reduction_gets_legal_picks),
        cmocka_unit_test(a_reduction_drops_the_knobs_of_matmuls),
        cmocka_unit_test(it_names_what_bounds_a_problem),
        cmocka_unit_test(it_prefers_what_the_limits_demand),
        cmocka_unit_test(a_square_patch_of_tiles_loads_least_into_a_gpc),
        cmocka_unit_test(rows_past_the_edge_cost_more_than_real_ones),
        cmocka_unit_test(any_one_pinned_value_is_obeyed),
        cmocka_unit_test(pins_that_cancel_out_are_allowed),
        cmocka_unit_test(impossible_pins_say_why),
        cmocka_unit_test(a_neighbours_config_becomes_legal),
        cmocka_unit_test(the_manual_lists_every_knob),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
