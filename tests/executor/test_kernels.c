/* Every fixed case and some random ones, through the executor. */
#include "tests/executor/executor.h"
#include "tests/support/recipe.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

enum { RANDOM_CASES = 40, ODD_CASES = 20 };

/* The seeds are those that `execute --fixed` and `execute --random` use. */
static bool passes(const Case *test, int index, int64_t workspace_limit) {
    Gpu gpu = case_small_gpu();
    RunOptions options = {.seed = (uint64_t)index + 1, .workspace_limit = workspace_limit};
    Report report;
    if (executor_run(test, &gpu, &options, &report)) return true;
    fprintf(stderr, "execute %s --seed %d\n%s\n", case_arguments(test).text, index + 1, report.text);
    return false;
}

static void fixed_cases_pass(void **state) {
    (void)state;
    Gpu gpu = case_small_gpu();
    int failures = 0;
    for (int i = 0; i < case_fixed_count(); i++) {
        Case test = case_fixed(i, &gpu);
        if (case_is_supported(&test, &gpu)) failures += !passes(&test, i, 0);
    }
    assert_int_equal(failures, 0);
}

static void assert_drawn_cases_pass(Case (*draw)(uint64_t seed, const Gpu *gpu), int count) {
    Gpu gpu = case_small_gpu();
    int failures = 0;
    for (int i = 0; i < count; i++) {
        Case test = draw((uint64_t)i, &gpu);
        failures += !passes(&test, i, 0);
    }
    assert_int_equal(failures, 0);
}

static void random_cases_pass(void **state) {
    (void)state;
    assert_drawn_cases_pass(case_random, RANDOM_CASES);
}

static void odd_cases_pass(void **state) {
    (void)state;
    assert_drawn_cases_pass(case_odd, ODD_CASES);
}

static void repacks_go_in_chunks(void **state) {
    (void)state;
    const PlanOptions tight = {.workspace_limit = WORKSPACE_COUNTER_BYTES + (40 << 10)};
    const char *const layouts[] = {"TN", "NT"};
    Gpu gpu = case_small_gpu();
    for (int i = 0; i < 2; i++) {
        Case test = {.problem = problem_matmul(171, 139, 101, layouts[i], DTYPE_BF16)};
        test.problem.batch = 2;
        test.problem.beta = 0.5f;
        test.problem.epilogue = (Epilogue){3, {STEP_ROW_SCALE, STEP_BIAS, STEP_RESIDUAL}};
        problem_pack(&test.problem);
        Plan plan;
        Error err;
        assert_true(config_parse("tile_m=64 tile_n=64 stages=2", &test.config, &err));
        assert_true(plan_create(&test.problem, &test.config, &gpu, &tight, &plan, &err));
        assert_true(plan.launch_count > 4);
        plan_destroy(&plan);
        assert_true(passes(&test, i, tight.workspace_limit));
    }
}

/* A chunk of four tiles fills the four SMs and shares out no K, but a last chunk of three would. */
static void a_short_chunk_has_room_for_its_stream_k_sums(void **state) {
    (void)state;
    Case test = {.problem = problem_matmul(448, 64, 256, "TN", DTYPE_BF16),
                 .config = recipe_config("tile_m=64 tile_n=64 stages=2 ", "grid=stream_k load_a=repack")};
    assert_true(passes(&test, 0, WORKSPACE_COUNTER_BYTES + (193 << 10)));
}

static void stores_are_no_wider_than_tiles_are_aligned(void **state) {
    (void)state;
    Case test = {.problem = problem_matmul(64, 48, 32, "TN", DTYPE_FP32),
                 .config = recipe_config("family=simt tile_m=128 tile_n=12 tile_k=8 stages=2 ",
                                         "thread_m=4 thread_n=12 vthreads=1 unroll=2")};
    test.problem.out_dtype = DTYPE_BF16;
    assert_true(passes(&test, 0, 0));
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(fixed_cases_pass),
                                       cmocka_unit_test(random_cases_pass),
                                       cmocka_unit_test(odd_cases_pass),
                                       cmocka_unit_test(repacks_go_in_chunks),
                                       cmocka_unit_test(stores_are_no_wider_than_tiles_are_aligned),
                                       cmocka_unit_test(a_short_chunk_has_room_for_its_stream_k_sums)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
