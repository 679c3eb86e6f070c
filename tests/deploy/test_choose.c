/* Which entry serves which problem, and which calls may be taken from cuBLAS. Nothing is compiled. */
#include "base/numbers.h"
#include "deploy/choose.h"
#include "deploy/convert.h"
#include "deploy/layer.h"
#include "deploy/takeover.h"
#include "tests/support/invented.h"
#include "tests/support/shell.h"

#include <string.h>

#define ANY "family=wgmma"

static Problem linear(int64_t m) {
    return problem_matmul(m, 4096, 4096, "TN", DTYPE_BF16);
}

/* `context` is a config whose kernel the compiler rejects, or NULL. */
static bool load_unless(const Plan *plan, const Bundle *bundle, void *context, Error *err) {
    (void)bundle;
    return !context || memcmp(&plan->config, context, sizeof(Config)) != 0 ||
           error_set(err, ERR_ILLEGAL, "it spills");
}

typedef struct {
    bool atomics;
    int64_t workspace_limit;
    Config *rejected;
} Terms;

/* The result's plan keeps its config and loses its launches. */
static PlanChoice choose(const Entry *entries, int count, Problem problem, Terms terms) {
    Tuned *tuned = tuned_of(entries, count);
    Gpu gpu = named_gpu("h100");
    PlanOptions options = {.workspace_limit = terms.workspace_limit ? terms.workspace_limit : 1 << 27};
    Request request = {
        tuned, NULL, {&problem, &gpu, options, NULL, terms.atomics}, load_unless, terms.rejected};
    PlanChoice choice;
    Error err;
    if (!choose_plan(&request, &choice, &err)) fail_msg("%s", err.text);
    PlanChoice copy = choice;
    plan_destroy(&choice.plan);
    tuned_destroy(tuned);
    return copy;
}

static void entries_that_differ_in_a_detail_resolve_each_to_its_own(void **state) {
    (void)state;
    Gpu gpu = named_gpu("h100");
    Problem problems[] = {linear(256), linear(256), problem_matmul(256, 4096, 4096, "TN", DTYPE_FP16),
                          linear(256)};
    problems[1].epilogue = (Epilogue){1, {STEP_BIAS}};
    problems[3].d.align = 2;
    const char *pins[] = {"stages=2", "stages=3", "stages=4", "stages=5"};
    Entry entries[4];
    for (int i = 0; i < 4; i++)
        entries[i] = invented_entry(problems[i], &gpu, pins[i], 1 + i);
    for (int i = 0; i < 4; i++) {
        PlanChoice choice = choose(entries, 4, problems[i], (Terms){0});
        assert_int_equal(choice.match, MMTUNE_EXACT);
        assert_int_equal(choice.plan.config.stages, 2 + i);
        assert_float_equal(choice.ratio, (double)(1 + i), 1e-6);
    }
}

static void untuned_sizes_are_nearby_or_predicted(void **state) {
    (void)state;
    Gpu gpu = named_gpu("h100");
    Entry entries[] = {invented_entry(linear(16), &gpu, ANY, 1.5),
                       invented_entry(linear(4096), &gpu, ANY, 1.1)};
    PlanChoice small = choose(entries, 2, linear(13), (Terms){0});
    assert_int_equal(small.match, MMTUNE_NEARBY);
    assert_float_equal(small.ratio, 1.5, 1e-6);
    assert_int_equal(choose(entries, 2, linear(5000), (Terms){0}).plan.config.tile_m,
                     entries[1].best.config.tile_m);
    PlanChoice other = choose(entries, 2, problem_matmul(16, 4096, 4096, "NT", DTYPE_BF16), (Terms){0});
    assert_int_equal(other.match, MMTUNE_PREDICTED);
    assert_true(other.ratio == 0);
    assert_int_equal(choose(NULL, 0, linear(16), (Terms){0}).match, MMTUNE_PREDICTED);
    for (int empty = 0; empty < 3; empty++) {
        Problem problem = linear(16);
        *(int64_t *[]){&problem.m, &problem.n, &problem.k}[empty] = 0;
        assert_int_equal(choose(NULL, 0, problem, (Terms){0}).plan.launch_count, empty == 2);
    }
    entries[0] = (Entry){linear(16), .gpu = gpu, .best = {.present = true, .config = entries[0].best.config}};
    assert_int_equal(choose(entries, 1, linear(16), (Terms){0}).match, MMTUNE_PREDICTED);
}

static void a_neighbours_tile_is_fitted_to_the_rows(void **state) {
    (void)state;
    Gpu gpu = named_gpu("h100");
    Entry entry = invented_entry(linear(128), &gpu, "tile_m=64 tile_n=64 split_k=1", 1.5);
    for (int m = 66; m < 128; m += 10) {
        int tile_m = choose(&entry, 1, linear(m), (Terms){0}).plan.config.tile_m;
        assert_in_range(ROUND_UP(m, tile_m) - m, 0, 23);
    }
}

static void another_gpus_entries_are_never_exact(void **state) {
    (void)state;
    Gpu h200 = named_gpu("h200");
    Entry entry = invented_entry(linear(16), &h200, ANY, 1.5);
    assert_int_equal(choose(&entry, 1, linear(16), (Terms){0}).match, MMTUNE_NEARBY);
    entry.gpu = (Gpu){0};
    assert_int_equal(choose(&entry, 1, linear(16), (Terms){0}).match, MMTUNE_NEARBY);
    entry.gpu = named_gpu("a100");
    PlanChoice choice = choose(&entry, 1, linear(16), (Terms){0});
    assert_int_equal(choice.match, MMTUNE_PREDICTED);
    assert_contains(choice.note, "another architecture");
}

static void atomics_need_consent(void **state) {
    (void)state;
    Gpu gpu = named_gpu("h100");
    Entry entry = invented_entry(linear(16), &gpu, "split_k=4 reduction=atomic", 1.5);
    for (int64_t m = 15; m <= 16; m++) {
        PlanChoice choice = choose(&entry, 1, linear(m), (Terms){0});
        assert_true(config_is_reproducible(&choice.plan.config));
        assert_int_equal(choice.match, MMTUNE_PREDICTED);
    }
    PlanChoice allowed = choose(&entry, 1, linear(16), (Terms){.atomics = true});
    assert_int_equal(allowed.match, MMTUNE_EXACT);
    assert_int_equal(allowed.plan.config.reduction, REDUCTION_ATOMIC);
}

static void an_entry_that_cannot_be_used_is_reported_and_replaced(void **state) {
    (void)state;
    Gpu gpu = named_gpu("h100");
    Entry entry = invented_entry(linear(16), &gpu, "split_k=4 reduction=last", 1.5);
    PlanChoice choice = choose(&entry, 1, linear(16), (Terms){.rejected = &entry.best.config});
    assert_int_not_equal(choice.match, MMTUNE_EXACT);
    assert_contains(choice.note, "it spills");
    choice = choose(&entry, 1, linear(16), (Terms){.workspace_limit = 1});
    assert_int_equal(choice.plan.workspace_bytes, 0);
    assert_contains(choice.note, "workspace");
}

static void only_measured_wins_justify_a_takeover(void **state) {
    (void)state;
    Gpu gpu = named_gpu("h100"), h200 = named_gpu("h200");
    Problem layer = problem_matmul(16, 512, 512, "NT", DTYPE_BF16);
    layer.batch = 3;
    problem_pack(&layer);
    Entry entries[6];
    for (int i = 0; i < COUNT_OF(entries); i++)
        entries[i] = invented_entry(layer_at(&layer, 16 << i), &gpu, "split_k=1", 1.03);
    entries[2].baseline.timing.alone.us = 12 * 1.01; /* M = 64 */
    entries[5].gpu = h200;                           /* M = 512 */
    Tuned *tuned = tuned_of(entries, COUNT_OF(entries));
    const int taken[] = {16, 17, 32, 128, 200, 256}, passed[] = {8, 33, 64, 100, 300, 512};
    Error err;
    for (int i = 0; i < COUNT_OF(taken); i++) {
        Problem problem = layer;
        problem.m = passed[i];
        problem_pack(&problem);
        assert_false(takeover_is_justified(tuned, &problem, &gpu, &err));
        problem.m = taken[i];
        problem_pack(&problem);
        assert_true(takeover_is_justified(tuned, &problem, &gpu, &err));
        problem.beta = 1;
        assert_false(takeover_is_justified(tuned, &problem, &gpu, &err));
    }
    tuned_destroy(tuned);
}

static void public_problems_have_defaults_and_round_trip(void **state) {
    (void)state;
    Problem got, expected = linear(16);
    Error err;
    assert_true(problem_from_public(&(mmtune_problem){.m = 16, .n = 4096, .k = 4096}, &got, &err));
    assert_int_equal(problem_compare(&got, &expected), 0);

    mmtune_problem batched = {.m = 5,
                              .n = 6,
                              .k = 7,
                              .batch = 3,
                              .layout = MMTUNE_NT,
                              .dtype = MMTUNE_E5M2,
                              .a = {.ld = 9},
                              .b = {.batch_stride = MMTUNE_BROADCAST, .align = 256},
                              .epilogue = {MMTUNE_TENSOR_SCALE, MMTUNE_GELU},
                              .adds_c = true};
    assert_true(problem_from_public(&batched, &expected, &err));
    assert_true(expected.a_col_major && !expected.b_col_major && expected.out_dtype == DTYPE_BF16);
    assert_true(expected.a.batch_stride == 63 && expected.b.batch_stride == 0 && expected.b.align == 16);
    assert_true(expected.epilogue.count == 2 && expected.epilogue.steps[1] == STEP_GELU &&
                expected.beta == 1);
    const Problem problems[] = {expected, problem_reduction(9, 5, FOLD_MAX, AXIS_COLS, DTYPE_FP16)};
    for (int i = 0; i < COUNT_OF(problems); i++) {
        mmtune_problem given = problem_to_public(&problems[i]);
        assert_true(problem_from_public(&given, &got, &err));
        assert_int_equal(problem_compare(&got, &problems[i]), 0);
    }
}

static void bad_public_problems_are_refused_by_name(void **state) {
    (void)state;
    const struct {
        mmtune_problem problem;
        const char *named;
    } cases[] = {
        {{.m = -1, .n = 8, .k = 8}, "m is -1"},
        {{.m = 8, .n = 8, .k = 8, .layout = (mmtune_layout)9}, "layout"},
        {{.m = 8, .n = 8, .k = 8, .epilogue = {(mmtune_step)99}}, "epilogue"},
        {{.m = 8, .n = 8, .k = 8, .a.ld = 4}, "lda"},
        {{.m = 8, .n = 8, .k = 8, .batch = 2, .d.ld = INT64_MAX}, "ldd"},
        {{.m = 8, .n = 8, .k = 8, .b.align = 3}, "align_b"},
    };
    for (int i = 0; i < COUNT_OF(cases); i++) {
        Problem problem;
        Error err;
        assert_false(problem_from_public(&cases[i].problem, &problem, &err));
        assert_contains(err.text, cases[i].named);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(entries_that_differ_in_a_detail_resolve_each_to_its_own),
        cmocka_unit_test(untuned_sizes_are_nearby_or_predicted),
        cmocka_unit_test(a_neighbours_tile_is_fitted_to_the_rows),
        cmocka_unit_test(another_gpus_entries_are_never_exact),
        cmocka_unit_test(atomics_need_consent),
        cmocka_unit_test(an_entry_that_cannot_be_used_is_reported_and_replaced),
        cmocka_unit_test(only_measured_wins_justify_a_takeover),
        cmocka_unit_test(public_problems_have_defaults_and_round_trip),
        cmocka_unit_test(bad_public_problems_are_refused_by_name),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
