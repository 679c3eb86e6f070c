/* The shared cases are legal, and between them use every value of every knob. */
#include "base/numbers.h"
#include "engine/plan/outline.h"
#include "tests/support/cases.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

enum { RANDOM_CASES = 1500 };

typedef struct {
    Config configs[RANDOM_CASES]; /* as plans settle them */
    int count;
    unsigned families;
} Seen;

static void add_case(Seen *seen, const Case *test, const Gpu *gpu) {
    Outline outline;
    Error err;
    PlanOptions options = {.workspace_limit = DEFAULT_WORKSPACE_BYTES};
    if (!outline_compute(&test->problem, &test->config, gpu, &options, &outline, &err))
        fail_msg("%s: %s", case_arguments(test).text, err.text);
    seen->configs[seen->count++] = outline.config;
    seen->families |= 1u << outline.config.family;
}

static void assert_has_value(const Seen *seen, const Knob *knob, int value) {
    for (int i = 0; i < seen->count; i++)
        if (knob_get(knob, &seen->configs[i]) == value) return;
    fail_msg("no case has %s=%s", knob->name, knob_format(knob, value).text);
}

/* The knobs from `family` to `split_k` have too many values to ask for each. */
static void assert_has_every_value(const Seen *seen) {
    for (const Knob *knob = knobs; knob < knobs + KNOB_COUNT; knob++) {
        if (knob->offset <= offsetof(Config, split_k) || !(knob->families & seen->families)) continue;
        for (int i = 0; knob->values ? knob->values[i] >= 0 : knob->min + i <= knob->max; i++)
            assert_has_value(seen, knob, knob->values ? knob->values[i] : knob->min + i);
    }
}

static void check_fixed_cases(const Gpu *gpu) {
    Seen seen = {0};
    assert_true(case_fixed_count() <= COUNT_OF(seen.configs));
    for (int i = 0; i < case_fixed_count(); i++) {
        Case test = case_fixed(i, gpu);
        if (case_is_supported(&test, gpu)) add_case(&seen, &test, gpu);
    }
    assert_true(seen.families & 1u << FAMILY_WGMMA);
    assert_has_every_value(&seen);
}

static void fixed_cases_cover_the_knobs(void **state) {
    (void)state;
    Gpu gpu = case_small_gpu();
    check_fixed_cases(&gpu);
    Error err;
    assert_true(gpu_named("h100", &gpu, &err));
    check_fixed_cases(&gpu);
}

static void random_cases_cover_the_knobs(void **state) {
    (void)state;
    Gpu gpu = case_small_gpu();
    Seen seen = {0};
    for (uint64_t seed = 0; seed < RANDOM_CASES; seed++) {
        Case test = case_random(seed, &gpu);
        add_case(&seen, &test, &gpu);
    }
    assert_has_every_value(&seen);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(fixed_cases_cover_the_knobs),
                                       cmocka_unit_test(random_cases_cover_the_knobs)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
