/* Statistics and stopping rules, on made-up samples. */
#include "measure/samples.h"

#include "base/numbers.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

static Time time_of(const double *us, int count) {
    Samples samples = {0};
    for (int i = 0; i < count; i++)
        samples_add(&samples, us[i]);
    return samples_time(&samples);
}

static void outliers_move_neither_median_nor_spread(void **state) {
    (void)state;
    Time time = time_of((double[]){100, 900, 101, 99, 102, 98, 100, 1, 100, 101, 99}, 11);
    assert_float_equal(time.us, 100, 1e-9);
    assert_float_equal(time.spread, 0.02, 1e-9);
}

static void few_samples(void **state) {
    (void)state;
    assert_false(time_present(time_of(NULL, 0)));
    assert_float_equal(time_of((double[]){7}, 1).spread, 0, 0);
    assert_float_equal(time_of((double[]){30, 10}, 2).us, 10, 0);
}

static int samples_given(const StoppingRule *rule, double figure, double leader) {
    int count = 0;
    while (rule_wants_more(rule, count, figure, leader))
        count++;
    return count;
}

static void the_further_behind_the_fewer_samples(void **state) {
    (void)state;
    assert_int_equal(samples_given(&rule_screen, 200, 100), 1);
    assert_int_equal(samples_given(&rule_screen, 110, 100), 2);
    assert_int_equal(samples_given(&rule_screen, 100, 100), 3);
    assert_int_equal(samples_given(&rule_screen, 200, 0), 3);
    assert_int_equal(samples_given(&rule_race, 110, 100), 2);
    assert_int_equal(samples_given(&rule_race, 103, 100), 3);
    assert_int_equal(samples_given(&rule_race, 100.1, 100), 5);
    assert_int_equal(samples_given(&rule_race, 100, 100), 11);
    assert_int_equal(samples_given(&rule_equal, 900, 100), 11);
}

static void a_dropped_contender_returns_when_the_leader_slows(void **state) {
    (void)state;
    assert_false(rule_wants_more(&rule_race, 3, 110, 100));
    assert_true(rule_wants_more(&rule_race, 3, 110, 112));
    assert_true(rule_wants_more(&rule_race, 5, 110, 110));
}

static void a_run_gives_the_first_call_and_the_pace(void **state) {
    (void)state;
    /* Two kernels a call; each starts early, and overlaps the one before. */
    const Interval run[] = {{1000, 5000},   {2000, 11000},  {6000, 13000},
                            {12000, 19000}, {14000, 21000}, {20000, 27000}};
    Timing timing;
    assert_true(timing_of_run(run, COUNT_OF(run), 3, &timing));
    assert_float_equal(timing.alone.us, 10, 1e-9);
    assert_float_equal(timing.graph.us, 8, 1e-9);
    assert_true(timing_of_run(run, 2, 1, &timing));
    assert_float_equal(timing.graph.us, 10, 1e-9);

    assert_false(timing_of_run(run, COUNT_OF(run) - 1, 3, &timing));
    assert_false(timing_of_run(run, 0, 1, &timing));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(outliers_move_neither_median_nor_spread),
        cmocka_unit_test(few_samples),
        cmocka_unit_test(the_further_behind_the_fewer_samples),
        cmocka_unit_test(a_dropped_contender_returns_when_the_leader_slows),
        cmocka_unit_test(a_run_gives_the_first_call_and_the_pace),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
