/* Plans for problems far too large to run here stay within what their kernels and tensor maps assume. */
#include "base/numbers.h"
#include "engine/plan/outline.h"
#include "tests/support/cases.h"
#include "tests/support/random.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

enum { CONFIGS = 150, SIZES_FOR_EACH = 200, MOST_CHUNKS_PLANNED = 64 };

static int64_t draw_size(Random *random, int most_bits) {
    int64_t power = INT64_C(1) << random_below(random, most_bits + 1);
    int64_t shortfall = random_one_in(random, 2) ? 0 : random_below(random, 20);
    return MAX(1, power - shortfall);
}

/* That another dimension of the same operand can have. */
static int bits_beside(int64_t size) {
    return MAX(0, MIN(30, __builtin_clzll((uint64_t)size) - 23));
}

static void draw_strides(Random *random, Problem *p, char operand, Storage *storage) {
    if (random_one_in(random, 4)) storage->ld += draw_size(random, 30);
    storage->batch_stride = p->batch == 1              ? 0
                            : random_one_in(random, 3) ? draw_size(random, 39) - random_below(random, 2)
                                                       : storage->ld * problem_stored_shape(p, operand).lines;
}

static Problem enlarged(Random *random, Problem p) {
    Error err;
    do {
        p.m = draw_size(random, 30), p.n = draw_size(random, bits_beside(p.m));
        if (p.kind == PROBLEM_MATMUL) {
            p.k = draw_size(random, bits_beside(MAX(p.m, p.n)));
            p.batch = random_one_in(random, 2) ? 1 : draw_size(random, MIN(24, bits_beside(p.m * p.n)));
        }
        problem_pack(&p);
        Storage *storages[] = {&p.a, &p.b, &p.c, &p.d};
        for (int i = 0; i < (p.kind == PROBLEM_MATMUL ? COUNT_OF(storages) : 1); i++)
            draw_strides(random, &p, "abcd"[i], storages[i]);
    } while (!problem_check(&p, &err));
    return p;
}

static bool is_multiplier(int slot) {
    static const int divisors[] = {INT_K_TILES,         INT_TILES,          INT_BATCH_TILES,
                                   INT_GROUP_TILES,     INT_GROUP_ROWS,     INT_LAST_GROUP_ROWS,
                                   INT_STREAM_SHARE,    INT_STEPS_IN_ROW,   INT_REPACK_A_ALONG,
                                   INT_REPACK_A_ACROSS, INT_REPACK_B_ALONG, INT_REPACK_B_ACROSS};
    for (int i = 0; i < COUNT_OF(divisors); i++)
        if (slot == divisors[i] + 1) return true;
    return false;
}

static const char *defect_of(const Launch *launch) {
    const int32_t *ints = launch->args.ints;
    if (launch->blocks < 1 || launch->blocks > MAX_EXTENT) return "the grid";
    for (int slot = 0; slot < INT_COUNT; slot++)
        if (!is_multiplier(slot) && (ints[slot] < 0 || ints[slot] > MAX_EXTENT)) return "an argument";
    if ((int64_t)ints[INT_STREAM_TILES] * ints[INT_K_TILES] > MAX_EXTENT / 2) return "stream-K's length";
    for (const TensorMap *map = launch->maps; map < launch->maps + MAP_COUNT; map++) {
        if (!map->used) continue;
        if (map->address.offset % 16) return "a tensor map's address";
        for (int i = 0; i < 3; i++)
            if (map->extent[i] < 1 || map->extent[i] > INT32_MAX) return "a tensor map's extent";
        for (int i = 0; i < 2; i++)
            if (map->stride_bytes[i] % 16 || map->stride_bytes[i] >> 40) return "a tensor map's stride";
    }
    return NULL;
}

/* False if the config is illegal for this problem, or its plan would be slow to make. */
static bool check_plan(const Case *test, const Gpu *gpu, const PlanOptions *options) {
    Outline outline;
    Plan plan;
    Error err;
    if (!outline_compute(&test->problem, &test->config, gpu, options, &outline, &err)) {
        assert_int_equal(err.kind, ERR_ILLEGAL);
        return false;
    }
    assert_in_range(outline.workspace_bytes, 0, options->workspace_limit);
    assert_true(outline.repack_bytes >= 0);
    if (outline.chunks > MOST_CHUNKS_PLANNED) return false;
    assert_true(plan_create(&test->problem, &test->config, gpu, options, &plan, &err));
    for (int i = 0; i < plan.launch_count; i++) {
        const char *defect = defect_of(&plan.launches[i]);
        if (defect) fail_msg("%s is out of range: %s", defect, case_arguments(test).text);
    }
    plan_destroy(&plan);
    return true;
}

static void huge_problems_are_planned_in_range_or_refused(void **state) {
    (void)state;
    Gpu gpu;
    Error err;
    assert_true(gpu_named("h100", &gpu, &err));
    int planned = 0;
    for (uint64_t seed = 0; seed < CONFIGS; seed++) {
        Random random = {.seed = seed};
        Case test = (seed % 2 ? case_odd : case_random)(seed, &gpu);
        for (int i = 0; i < SIZES_FOR_EACH; i++) {
            test.problem = enlarged(&random, test.problem);
            PlanOptions options = {.workspace_limit = i % 4 ? DEFAULT_WORKSPACE_BYTES : INT64_MAX / 2};
            planned += check_plan(&test, &gpu, &options);
        }
    }
    assert_true(planned > CONFIGS * SIZES_FOR_EACH / 10);
}

static void any_knob_values_are_planned_or_refused(void **state) {
    (void)state;
    Gpu gpu = case_small_gpu();
    for (uint64_t seed = 0; seed < CONFIGS; seed++) {
        Random random = {.seed = seed};
        const Case legal = case_random(seed, &gpu);
        for (int i = 0; i < SIZES_FOR_EACH; i++) {
            Case test = legal;
            for (const Knob *knob = knobs; knob < knobs + KNOB_COUNT; knob++) {
                int values[] = {knob->min, knob->max,
                                knob->min + random_below(&random, knob->max - knob->min + 1)};
                if (random_one_in(&random, 2 + i % 16))
                    knob_set(knob, &test.config, values[random_below(&random, COUNT_OF(values))]);
            }
            check_plan(&test, &gpu, &(PlanOptions){.workspace_limit = DEFAULT_WORKSPACE_BYTES});
        }
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(huge_problems_are_planned_in_range_or_refused),
                                       cmocka_unit_test(any_knob_values_are_planned_or_refused)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
