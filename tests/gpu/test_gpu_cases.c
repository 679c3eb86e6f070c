/* Runs the shared cases, and some that only a GPU is large enough for, through the thorough checks. It prints
 * a line for each failure and goes on.
 *
 *     test_gpu_cases [-r RANDOM_CASES] [-e EVERY_NTH] [-f MAX_FAULTS] [-l] [WORD...]
 *
 * Only the cases whose line has every WORD run; a line starts "fixed12:", "random7:" or "large2:", and that
 * word reproduces it. -l lists them. */
#include "base/clock.h"
#include "base/numbers.h"
#include "measure/candidate.h"
#include "measure/worker.h"
#include "tests/support/cases.h"
#include "tests/support/gpu_test.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

typedef struct {
    Case test;
    char name[24];
} NamedCase;

typedef struct {
    int random_count, every, max_faults;
    bool list_only;
    char **words; /* ended by NULL */
    Gpu gpu;
    NamedCase *cases;
    int count, matched, failures, refused;
    int faults; /* each costs a new worker */
} Suite;

typedef struct {
    int64_t m, n, k;
    const char *layout;
    DType dtype;
    int64_t lda;
    const char *pins;
} LargeCase;

static const LargeCase large_cases[] = {
    {32768, 131072, 1024, "TN", DTYPE_BF16, 0, "family=wgmma"}, /* 2^32 elements of output */
    {32768, 131072, 1024, "TN", DTYPE_BF16, 0, "family=mma"},
    {32768, 131072, 1024, "TN", DTYPE_FP32, 0, "family=simt"},
    {50257, 768, 32768, "NT", DTYPE_BF16, 50304, "family=wgmma"},
    {50257, 768, 32768, "NT", DTYPE_BF16, 50304, "family=mma"},
    {50257, 768, 32768, "NT", DTYPE_FP32, 50304, "family=simt"},
    {2048, 768, 50257, "TT", DTYPE_BF16, 0, "family=wgmma"}, /* a repack in several chunks */
};

enum { LARGE_COUNT = COUNT_OF(large_cases) + AXIS_COUNT };

static void add(Suite *suite, const char *kind, int index, Case test) {
    NamedCase *added = &suite->cases[suite->count];
    added->test = test;
    snprintf(added->name, sizeof added->name, "%s%d:", kind, index);
    for (char **word = suite->words; *word; word++)
        if (!strstr(added->name, *word) && !strstr(case_arguments(&test).text, *word)) return;
    if (suite->matched++ % suite->every == 0) suite->count++;
}

static bool add_large(Suite *suite, Error *err) {
    Wish wishes[LARGE_COUNT];
    int count = 0;
    for (; count < COUNT_OF(large_cases); count++) {
        const LargeCase *large = &large_cases[count];
        wishes[count] =
            (Wish){problem_matmul(large->m, large->n, large->k, large->layout, large->dtype), large->pins};
        if (large->lda) wishes[count].problem.a.ld = large->lda;
    }
    for (Axis axis = 0; axis < AXIS_COUNT; axis++) /* over 2^31 elements */
        wishes[count++] = (Wish){problem_reduction(40000, 56000, FOLD_SUM, axis, DTYPE_BF16), "family=simt"};
    Case cases[LARGE_COUNT];
    if (!gpu_test_cases(wishes, &count, &suite->gpu, cases, err)) return false;
    for (int i = 0; i < count; i++)
        add(suite, "large", i, cases[i]);
    return true;
}

static bool gather(Suite *suite, Error *err) {
    for (int i = 0; i < case_fixed_count(); i++)
        add(suite, "fixed", i, case_fixed(i, &suite->gpu));
    for (int i = 0; i < suite->random_count; i++)
        add(suite, "random", i, case_random((uint64_t)i, &suite->gpu));
    return add_large(suite, err);
}

static void run_case(Suite *suite, Worker *worker, const NamedCase *named) {
    Trial trial = {.config = named->test.config};
    Error err;
    bool ran = worker_open(worker, &named->test.problem, &err) && worker_check(worker, &trial, 1, &err);
    if (ran && trial.outcome == OUTCOME_OK) return;
    /* A GPU may be too small or lack a family, and ptxas may spill a config's registers. */
    bool is_refused = ran ? trial.outcome == OUTCOME_ILLEGAL : err.kind == ERR_UNSUPPORTED;
    bool must_run = ran && suite->gpu.arch == 90 && !strstr(named->name, "random");
    bool is_failure = !is_refused || must_run;
    suite->faults += trial.outcome == OUTCOME_FAULT || trial.outcome == OUTCOME_HANG;
    *(is_failure ? &suite->failures : &suite->refused) += 1;
    printf("%s %s %s: %s | %s\n", is_failure ? "FAIL" : "skip", named->name,
           ran ? outcome_names[trial.outcome] : "error", ran ? trial.reason : err.text,
           case_arguments(&named->test).text);
    fflush(stdout);
}

static void compile(const Suite *suite, CompilePool *pool, int index, bool wait) {
    const Case *test = &suite->cases[index].test;
    candidate_compile(pool, &test->problem, &test->config, &suite->gpu, &gpu_test_options, wait);
}

static int run_all(Suite *suite, Worker *worker) {
    Error err;
    CompilePool *pool = pool_create(0, &err);
    if (!pool) return gpu_test_unavailable(&err);
    double start = clock_seconds();
    for (int i = 0; i < suite->count; i++)
        compile(suite, pool, i, false);
    int done = 0;
    for (; done < suite->count && suite->faults < suite->max_faults; done++) {
        compile(suite, pool, done, true);
        run_case(suite, worker, &suite->cases[done]);
    }
    pool_destroy(pool);
    printf("%d of %d cases ran on %s in %.1f s: %d failed, %d skipped\n", done, suite->count,
           suite->gpu.model, clock_seconds() - start, suite->failures, suite->refused);
    return suite->failures == 0 && done > 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}

static int run_suite(Suite *suite, Worker *worker) {
    Error err;
    const WorkerInfo *info = suite->list_only ? NULL : worker_info(worker, &err);
    if (suite->list_only ? !gpu_named("h100", &suite->gpu, &err) : !info) return gpu_test_unavailable(&err);
    if (info) suite->gpu = info->gpu;
    if (!gather(suite, &err)) return gpu_test_unavailable(&err);
    if (!suite->list_only) return run_all(suite, worker);
    for (int i = 0; i < suite->count; i++)
        printf("%s %s\n", suite->cases[i].name, case_arguments(&suite->cases[i].test).text);
    return EXIT_SUCCESS;
}

static bool parse_options(Suite *suite, int argc, char **argv) {
    for (int letter = 0; (letter = getopt(argc, argv, "r:e:f:l")) != -1;) {
        int *number = letter == 'r'   ? &suite->random_count
                      : letter == 'e' ? &suite->every
                                      : &suite->max_faults;
        if (letter == '?') return false;
        if (letter == 'l')
            suite->list_only = true;
        else
            *number = (int)strtol(optarg, NULL, 10);
    }
    suite->words = argv + optind;
    return suite->random_count >= 0 && suite->every > 0;
}

int main(int argc, char **argv) {
    if (worker_invoked(argc, argv)) return worker_main();
    Suite suite = {.random_count = 100, .every = 1, .max_faults = 12};
    if (!parse_options(&suite, argc, argv)) return 2;
    Error err;
    Worker *worker = worker_start(&(WorkerOptions){.plan = gpu_test_options}, &err);
    if (!worker) return gpu_test_unavailable(&err);
    suite.cases =
        calloc((size_t)case_fixed_count() + (size_t)suite.random_count + LARGE_COUNT, sizeof(NamedCase));
    int status = suite.cases ? run_suite(&suite, worker) : EXIT_FAILURE;
    worker_stop(worker);
    free(suite.cases);
    return status;
}
