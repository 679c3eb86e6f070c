/* The worker against planted candidates, and the baseline and the counters from end to end. This program is
 * linked with --wrap for three functions, so that its workers misbehave on cue and the product needs no hook.
 */
#include "base/numbers.h"
#include "measure/candidate.h"
#include "measure/cupti.h"
#include "measure/operands.h"
#include "measure/worker.h"
#include "tests/support/gpu_test.h"

#include <setjmp.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#define DENY_COUNTERS "MMTUNE_TEST_DENY_COUNTERS"

/* A config is planted by giving it one of these for tile_group. */
typedef enum {
    HONEST = 8,
    FAULTS = 1000,
    HANGS,
    TRAPS,
    CRASHES,
    SKIPS_LAST_TILE,
    SKIPS_LAST_PRODUCT,
    WRITES_PAST_D,
    WRITES_TO_A,
    WRITES_PAST_WORKSPACE,
    LEAVES_A_COUNTER,
    PLANT_END
} Plant;

enum { SPIN_NS = 1000000000 }; /* and then it frees the GPU by itself */

/* ---- In the worker ---- */

typedef struct {
    Plant plant;
    Runner honest;
} Planted;

static CUfunction poke;
static Rig *worker_rig;

static bool enqueue_planted(void *self, const Call *call, CUstream stream, Error *err) {
    const Planted *planted = self;
    uint64_t target = call->pointers[PTR_WORKSPACE];
    int64_t spin_ns = planted->plant == HANGS || planted->plant == TRAPS ? SPIN_NS : 0;
    if (planted->plant == HANGS) worker_rig->patience_s = 0.2;
    if (planted->plant == TRAPS) target = 0;
    if (planted->plant == CRASHES) raise(SIGKILL);
    if (planted->plant == FAULTS) target = 8;
    if (planted->plant == WRITES_PAST_D) target = call->pointers[PTR_D] - 4;
    if (planted->plant == WRITES_TO_A) target = call->pointers[PTR_A];
    if (planted->plant == WRITES_PAST_WORKSPACE)
        target += (uint64_t)ROUND_UP(MAX(planted->honest.workspace_bytes, WORKSPACE_COUNTER_BYTES), 16);
    void *parameters[] = {&target, &spin_ns};
    return planted->honest.enqueue(planted->honest.self, call, stream, err) &&
           DRIVER_CALL(err, cuLaunchKernel, poke, 1, 1, 1, 1, 1, 1, 0, stream, parameters, NULL);
}

/* NOLINTBEGIN(bugprone-reserved-identifier, cert-dcl37-c, cert-dcl51-cpp): the linker chooses these names */
__typeof__(candidate_load) __real_candidate_load, __wrap_candidate_load;
__typeof__(operands_create) __real_operands_create, __wrap_operands_create;
__typeof__(cupti_load) __real_cupti_load, __wrap_cupti_load;

bool __wrap_candidate_load(Candidate *candidate, Shelf *shelf, const Problem *problem, const Config *config,
                           const Gpu *gpu, const PlanOptions *options, Error *err) {
    static const char source[] = "extern \"C\" __global__ void kernel(int *target, long long spin_ns) {\n"
                                 "    long long start, now;\n"
                                 "    asm volatile(\"mov.u64 %0, %%globaltimer;\" : \"=l\"(start));\n"
                                 "    do asm volatile(\"mov.u64 %0, %%globaltimer;\" : \"=l\"(now));\n"
                                 "    while (now - start < spin_ns);\n"
                                 "    if (!target) __trap();\n"
                                 "    *target = 1;\n"
                                 "}\n";
    static Planted planted[PLANT_END - FAULTS];
    Plant plant = (Plant)config->tile_group;
    Problem smaller = *problem;
    if (plant == SKIPS_LAST_TILE) smaller.m -= config->tile_m;
    if (plant == SKIPS_LAST_PRODUCT) smaller.k -= 1;
    if (!__real_candidate_load(candidate, shelf, &smaller, config, gpu, options, err)) return false;
    if (plant < FAULTS || plant == SKIPS_LAST_TILE || plant == SKIPS_LAST_PRODUCT) return true;
    planted[plant - FAULTS] = (Planted){plant, candidate->runner};
    candidate->runner.enqueue = enqueue_planted;
    candidate->runner.self = &planted[plant - FAULTS];
    return poke || gpu_test_kernel(source, gpu->arch, &poke, err);
}

bool __wrap_operands_create(Operands *operands, Rig *rig, const Problem *problem, Error *err) {
    worker_rig = rig;
    return __real_operands_create(operands, rig, problem, err);
}

static CUptiResult refuse(CUpti_Profiler_GetCounterAvailability_Params *params) {
    (void)params;
    return CUPTI_ERROR_INSUFFICIENT_PRIVILEGES;
}

bool __wrap_cupti_load(Error *err) {
    bool ok = __real_cupti_load(err);
    if (getenv(DENY_COUNTERS)) cupti.cuptiProfilerGetCounterAvailability = refuse;
    return ok;
}
/* NOLINTEND(bugprone-reserved-identifier, cert-dcl37-c, cert-dcl51-cpp) */

/* ---- In the parent ---- */

static Worker *worker;
static Gpu gpu;

/* One tile wide, so that its last rows are its last tile. */
static Trial open_plain_problem(Worker *chosen) {
    Problem problem = problem_matmul(512, 64, 4096, "TN", DTYPE_BF16);
    const char *pins = gpu.arch == 90 ? "family=wgmma tile_m=64 tile_n=64 swap=off tile_group=8"
                                      : "family=mma tile_m=64 tile_n=64 tile_group=8";
    Trial trial = {0};
    EXPECT(gpu_test_config(&problem, &gpu, pins, &trial.config, &err) && worker_open(chosen, &problem, &err));
    return trial;
}

static void expect_outcome(const Trial *trial, Outcome outcome, const char *words) {
    if (trial->outcome != outcome || !strstr(trial->reason, words))
        fail_msg("expected %s with '%s', got %s: %s", outcome_names[outcome], words,
                 outcome_names[trial->outcome], trial->reason);
    assert_int_equal(time_present(trial->timing.graph) && time_present(trial->timing.alone),
                     outcome == OUTCOME_OK);
}

static void planted_candidates_are_caught_alone(void **state) {
    (void)state;
    static const struct {
        Plant plant;
        Outcome outcome;
        const char *words;
    } plants[] = {
        {SKIPS_LAST_TILE, OUTCOME_WRONG, "(4096 unwritten), within rows 448-511, columns 0-63"},
        {SKIPS_LAST_PRODUCT, OUTCOME_WRONG, "(0 unwritten), within rows 0-511"},
        {WRITES_PAST_D, OUTCOME_WRONG, "wrote 2 elements of D's padding or guard bands"},
        {WRITES_TO_A, OUTCOME_WRONG, "wrote to its inputs"},
        {WRITES_PAST_WORKSPACE, OUTCOME_WRONG, "outside its workspace"},
        {LEAVES_A_COUNTER, OUTCOME_WRONG, "left 1 workspace counters"},
        {TRAPS, OUTCOME_HANG, "the watchdog trapped"},
        {HANGS, OUTCOME_HANG, "still running"},
        {CRASHES, OUTCOME_FAULT, "died"},
    };
    Trial trials[2 * COUNT_OF(plants)], honest = open_plain_problem(worker);
    for (int i = 0; i < COUNT_OF(trials); i++) {
        trials[i] = honest;
        trials[i].config.tile_group = (int)(i % 2 ? HONEST : plants[i / 2].plant);
    }
    EXPECT(worker_screen(worker, trials, COUNT_OF(trials), 0, &err));
    for (int i = 0; i < COUNT_OF(trials); i++)
        expect_outcome(&trials[i], i % 2 ? OUTCOME_OK : plants[i / 2].outcome,
                       i % 2 ? "" : plants[i / 2].words);
}

static void a_race_keeps_its_baseline_through_a_fault(void **state) {
    (void)state;
    Race race = {.count = 2};
    race.trials[0] = race.trials[1] = open_plain_problem(worker);
    race.trials[0].config.tile_group = FAULTS;
    Timing screened;
    EXPECT(worker_screen_baseline(worker, &screened, &err) && worker_race(worker, &race, &err));
    expect_outcome(&race.trials[0], OUTCOME_FAULT, "ILLEGAL_ADDRESS");
    expect_outcome(&race.trials[1], OUTCOME_OK, "");
    assert_int_equal(race.trials[1].samples, 11);
    assert_true(time_present(race.baseline.timing.graph) && time_present(race.baseline.timing.alone));
    assert_true(race.accuracy[1].present && race.accuracy[1].error > 1e-3 &&
                race.accuracy[1].error < 3e-3); /* bf16's rounding */
}

static void a_problem_too_large_harms_nothing(void **state) {
    (void)state;
    Problem huge = problem_matmul(1 << 19, 1 << 19, 64, "TN", DTYPE_BF16);
    Error failure;
    assert_false(worker_open(worker, &huge, &failure));
    assert_int_equal(failure.kind, ERR_UNSUPPORTED);
    Trial trial = open_plain_problem(worker);
    EXPECT(worker_screen(worker, &trial, 1, 0, &err));
    expect_outcome(&trial, OUTCOME_OK, "");
}

/* cuBLASLt and the reference share nothing, so each also vouches for the other. */
static void the_baseline_agrees_with_the_reference(void **state) {
    (void)state;
    static const struct {
        const char *layout;
        DType dtype;
        Math math;
        int batch;
        float beta;
        Epilogue epilogue;
        double max_error;
    } cases[] = {
        {"TN", DTYPE_BF16, .max_error = 8e-3},
        {"TT", DTYPE_FP16, .beta = 0.5F, .max_error = 1e-3},
        {"NT", DTYPE_BF16, .batch = 3, .epilogue = {2, {STEP_BIAS, STEP_GELU}}, .max_error = 8e-3},
        {"NN", DTYPE_FP32, .epilogue = {3, {STEP_BIAS, STEP_RESIDUAL, STEP_RELU}}, .max_error = 2e-6},
        {"TN", DTYPE_FP32, MATH_TF32, .max_error = 2e-3},
        {"TN", DTYPE_FP32, .epilogue = {4, {STEP_ROW_SCALE, STEP_GELU_ERF, STEP_SILU, STEP_RESIDUAL}},
         .max_error = 4e-6},
        {"TN", DTYPE_BF16, .batch = 2,
         .epilogue = {4, {STEP_COL_SCALE, STEP_BIAS, STEP_SWIGLU, STEP_RESIDUAL}}, .max_error = 1e-2},
        {"TN", DTYPE_E4M3, .epilogue = {2, {STEP_TENSOR_SCALE, STEP_BIAS}}, .max_error = 8e-3},
        {"TN", DTYPE_E4M3, .epilogue = {2, {STEP_ROW_SCALE, STEP_COL_SCALE}}, .max_error = 8e-3},
    };
    for (int i = 0; i < COUNT_OF(cases); i++) {
        if (dtype_bytes(cases[i].dtype) == 1 && gpu.arch < 89) continue;
        Problem problem = problem_matmul(80, 96, 112, cases[i].layout, cases[i].dtype);
        problem.math = cases[i].math;
        problem.batch = MAX(cases[i].batch, 1);
        problem.beta = cases[i].beta;
        problem.epilogue = cases[i].epilogue;
        problem_pack(&problem);
        Race race = {0};
        Timing screened;
        EXPECT((worker_open(worker, &problem, &err) && worker_screen_baseline(worker, &screened, &err) &&
                worker_race(worker, &race, &err)) ||
               error_context(&err, "%s", problem_label(&problem).text));
        Accuracy accuracy = race.baseline.accuracy;
        if (!accuracy.present || !(accuracy.error > 0 && accuracy.error < cases[i].max_error))
            fail_msg("%s: error %g", problem_label(&problem).text, accuracy.error);
    }
}

/* Rows 256 bytes apart, unswizzled, all start in the same bank. */
static void counters_see_an_unswizzled_epilogue(void **state) {
    (void)state;
    Trial trials[2] = {open_plain_problem(worker)};
    trials[0].config.smem_epilogue = STAGE_ACCUMULATOR;
    trials[0].config.smem_reuse = ON;
    trials[0].config.smem_swizzle = ON;
    trials[0].config.split_k = 1;
    trials[1] = trials[0];
    trials[1].config.smem_swizzle = OFF;
    Error failure;
    if (!worker_count_conflicts(worker, trials, 2, &failure)) {
        print_message("%s\n", failure.text);
        assert_int_equal(failure.kind, ERR_MISSING);
        skip();
    }
    for (int i = 0; i < 2; i++)
        if (!trials[i].counters.present) fail_msg("%s", trials[i].reason);
    assert_true(trials[1].counters.store_conflicts > trials[0].counters.store_conflicts);
    EXPECT(worker_screen(worker, trials, 1, 0, &err));
    expect_outcome(&trials[0], OUTCOME_OK, "");
}

static void denied_counters_are_absent_and_timing_goes_on(void **state) {
    (void)state;
    Error failure;
    setenv(DENY_COUNTERS, "1", 1);
    Worker *denied = worker_start(&(WorkerOptions){.plan = gpu_test_options, .counters = true}, &failure);
    unsetenv(DENY_COUNTERS);
    assert_non_null(denied);
    Trial trial = open_plain_problem(denied);
    assert_false(worker_count_conflicts(denied, &trial, 1, &failure));
    assert_int_equal(failure.kind, ERR_MISSING);
    assert_non_null(strstr(failure.text, "NVreg_RestrictProfilingToAdminUsers"));
    assert_false(trial.counters.present);
    EXPECT(worker_screen(denied, &trial, 1, 0, &err));
    expect_outcome(&trial, OUTCOME_OK, "");
    worker_stop(denied);
}

/* An argument is a pattern, with * and ?, for the tests to run. */
int main(int argc, char **argv) {
    if (worker_invoked(argc, argv)) return worker_main();
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_baseline_agrees_with_the_reference),
        cmocka_unit_test(a_problem_too_large_harms_nothing),
        cmocka_unit_test(counters_see_an_unswizzled_epilogue),
        cmocka_unit_test(denied_counters_are_absent_and_timing_goes_on),
        cmocka_unit_test(a_race_keeps_its_baseline_through_a_fault),
        cmocka_unit_test(planted_candidates_are_caught_alone),
    };
    if (argc > 1) cmocka_set_test_filter(argv[1]);
    Error err;
    worker = worker_start(&(WorkerOptions){.plan = gpu_test_options}, &err);
    const WorkerInfo *info = worker ? worker_info(worker, &err) : NULL;
    if (info) gpu = info->gpu;
    int status = info ? cmocka_run_group_tests(tests, NULL, NULL) : gpu_test_unavailable(&err);
    worker_stop(worker);
    return status;
}
