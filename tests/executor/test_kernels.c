/* Every fixed case and some random ones, through the executor. */
#include "tests/executor/executor.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

enum { RANDOM_CASES = 40 };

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

static void random_cases_pass(void **state) {
    (void)state;
    Gpu gpu = case_small_gpu();
    int failures = 0;
    for (int i = 0; i < RANDOM_CASES; i++) {
        Case test = case_random((uint64_t)i, &gpu);
        failures += !passes(&test, i, 0);
    }
    assert_int_equal(failures, 0);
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

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(fixed_cases_pass),
                                       cmocka_unit_test(random_cases_pass),
                                       cmocka_unit_test(repacks_go_in_chunks)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
