/* libmmtune on a fake driver, with a bundle that another process made: this one never loads NVRTC. */
#include "base/files.h"
#include "base/numbers.h"
#include "deploy/mmtune.h"
#include "engine/cuda/driver.h"
#include "tests/support/invented.h"
#include "tests/support/shell.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static atomic_int *launches, *modules;

static const mmtune_problem DECODE = {.m = 16, .n = 1024, .k = 2048};
static const mmtune_problem GRADIENT = {.m = 512, .n = 1024, .k = 2048, .layout = MMTUNE_NT};
static const mmtune_args ARGS = {.a = (void *)0x1000,
                                 .b = (void *)0x2000,
                                 .d = (void *)0x3000,
                                 .workspace = (void *)0x4000,
                                 .workspace_bytes = 1 << 27};

static int set_up(void **state) {
    if (scratch_enter(state) != 0) return -1;
    char path[4096];
    snprintf(path, sizeof path, "%s/tests/fakes/libcuda.so.1", getenv("MMTUNE_BUILD"));
    void *fake = dlopen(path, RTLD_LAZY);
    assert_non_null(fake);
    launches = dlsym(fake, "fake_launches");
    modules = dlsym(fake, "fake_modules");
    Gpu gpu = named_gpu("h100");
    Entry entries[] = {
        invented_entry(problem_matmul(16, 1024, 2048, "TN", DTYPE_BF16), &gpu, "split_k=4 reduction=last",
                       1.25),
        invented_entry(problem_matmul(512, 1024, 2048, "NT", DTYPE_BF16), &gpu, "split_k=1", 1.1),
    };
    save_entries(entries, COUNT_OF(entries), "tuned.json");
    assert_contains(shell("mmtune bundle tuned.json -o bundle").output, "wrote 2 entries");
    return 0;
}

static mmtune_library *opened(const char *path) {
    mmtune_library *library;
    if (mmtune_open(path, NULL, &library) != MMTUNE_OK) fail_msg("%s", mmtune_last_error());
    return library;
}

static mmtune_plan *planned(mmtune_library *library, mmtune_problem problem) {
    mmtune_plan *plan;
    if (mmtune_plan_create(library, &problem, &plan) != MMTUNE_OK) fail_msg("%s", mmtune_last_error());
    return plan;
}

static void a_bundle_serves_every_m_without_nvrtc(void **state) {
    (void)state;
    mmtune_library *library = opened("bundle");
    mmtune_problem layers[] = {DECODE, GRADIENT};
    size_t largest = 0;
    for (int i = 0; i < COUNT_OF(layers); i++) {
        mmtune_problem problem = layers[i];
        for (problem.m = 1; problem.m <= 8192; problem.m++) {
            mmtune_plan *plan = planned(library, problem);
            const mmtune_plan_info *info = mmtune_plan_describe(plan);
            assert_int_equal(info->match == MMTUNE_EXACT, problem.m == layers[i].m);
            assert_true(info->reproducible);
            assert_string_equal(info->note, "");
            largest = MAX(largest, info->workspace_bytes);
            int before = *launches;
            assert_int_equal(mmtune_run(plan, &ARGS, NULL), MMTUNE_OK);
            assert_int_equal(*launches - before, info->launches);
            mmtune_plan_destroy(plan);
        }
    }
    assert_int_equal(mmtune_max_workspace_bytes(library), largest);
    assert_null(dlopen("libnvrtc.so.13", RTLD_LAZY | RTLD_NOLOAD));
    assert_in_range(*modules, 2, 30);
    mmtune_close(library);
    assert_int_equal(*modules, 0);
}

static void empty_matrices_are_served_by_a_bundle(void **state) {
    (void)state;
    mmtune_library *library = opened("bundle");
    for (int empty = 0; empty < 6; empty++) {
        mmtune_problem problem = empty < 3 ? DECODE : GRADIENT;
        *(int64_t *[]){&problem.m, &problem.n, &problem.k}[empty % 3] = 0;
        mmtune_plan *plan = planned(library, problem);
        assert_string_equal(mmtune_plan_describe(plan)->note, "");
        mmtune_args args = ARGS;
        args.a = args.b = NULL;
        int before = *launches;
        assert_int_equal(mmtune_run(plan, &args, NULL), MMTUNE_OK);
        assert_int_equal(*launches - before, problem.k == 0);
        mmtune_plan_destroy(plan);
    }
    mmtune_close(library);
}

static void a_bundle_serves_reductions(void **state) {
    (void)state;
    assert_int_equal(shell("mmtune sweep sum+max:4096x512:cols --predict --gpu h100 -o folds.json && mmtune "
                           "bundle folds.json -o folds")
                         .status,
                     0);
    mmtune_library *library = opened("folds");
    const int64_t rows[] = {0, 1, 77, 4096, 1 << 23};
    for (int i = 0; i < COUNT_OF(rows); i++) {
        mmtune_plan *plan = planned(
            library,
            (mmtune_problem){.m = rows[i], .n = 512, .folds = {MMTUNE_SUM, MMTUNE_MAX}, .axis = MMTUNE_COLS});
        assert_string_equal(mmtune_plan_describe(plan)->note, "");
        mmtune_args args = ARGS;
        args.b = NULL;
        if (rows[i] == 0) args.a = NULL;
        int before = *launches;
        assert_int_equal(mmtune_run(plan, &args, NULL), MMTUNE_OK);
        assert_int_equal(*launches - before, 1);
        mmtune_plan_destroy(plan);
    }
    mmtune_close(library);
}

static void bad_calls_launch_nothing(void **state) {
    (void)state;
    mmtune_library *library = opened("bundle/tuned.json");
    mmtune_plan *plan = planned(library, DECODE);
    assert_float_equal(mmtune_plan_describe(plan)->ratio, 1.25, 1e-6);
    const char *causes[] = {"aligned to 16", "D pointer is null", "workspace_bytes", "beta"};
    mmtune_args calls[] = {ARGS, ARGS, ARGS, ARGS};
    calls[0].a = (void *)0x1002;
    calls[1].d = NULL;
    calls[2].workspace_bytes = 256;
    calls[3].beta = &(float){1};
    int before = *launches;
    for (int i = 0; i < COUNT_OF(calls); i++) {
        assert_int_equal(mmtune_run(plan, &calls[i], NULL), MMTUNE_INVALID);
        assert_contains(mmtune_last_error(), causes[i]);
    }
    assert_int_equal(mmtune_run(NULL, &ARGS, NULL), MMTUNE_INVALID);
    assert_int_equal(*launches, before);
    mmtune_plan_destroy(plan);
    mmtune_close(library);
}

typedef struct {
    mmtune_library *library;
    const mmtune_plan *shared; /* made for GPU 0 */
    int device, failures;
} Worker;

static void *plan_and_run(void *argument) {
    Worker *worker = argument;
    CUcontext context, after;
    driver.cuDevicePrimaryCtxRetain(&context, worker->device);
    driver.cuCtxSetCurrent(context);
    for (mmtune_problem problem = GRADIENT; problem.m < 600; problem.m++) {
        mmtune_plan *plan;
        worker->failures += mmtune_plan_create(worker->library, &problem, &plan) != MMTUNE_OK ||
                            mmtune_run(plan, &ARGS, NULL) != MMTUNE_OK ||
                            mmtune_run(worker->shared, &ARGS, NULL) != MMTUNE_OK;
        mmtune_plan_destroy(plan);
    }
    driver.cuCtxGetCurrent(&after);
    worker->failures += after != context;
    return NULL;
}

/* The fake aborts if a kernel is launched or unloaded in a context that is not its own. */
static void threads_on_two_gpus_share_a_library(void **state) {
    (void)state;
    mmtune_library *library = opened("bundle");
    mmtune_plan *shared = planned(library, DECODE);
    Worker workers[4];
    pthread_t threads[4];
    for (int i = 0; i < COUNT_OF(threads); i++) {
        workers[i] = (Worker){library, shared, i % 2, 0};
        assert_int_equal(pthread_create(&threads[i], NULL, plan_and_run, &workers[i]), 0);
    }
    for (int i = 0; i < COUNT_OF(threads); i++) {
        pthread_join(threads[i], NULL);
        assert_int_equal(workers[i].failures, 0);
    }
    mmtune_plan_destroy(shared);
    mmtune_close(library);
    assert_int_equal(*modules, 0);
}

static void damaged_bundles_are_refused(void **state) {
    (void)state;
    mmtune_library *library;
    const char *edits[][2] = {{"truncate -s 40 copy/kernels.json", "not valid JSON"},
                              {"sed -i 's/\"key\":\\s*\"/&..\\//' copy/kernels.json", "kernel 1: key"},
                              {"sed -i 's/tile_m=/tile_m=-/' copy/kernels.json", "kernel 1: tile_m"},
                              {"rm copy/kernels.json", "kernels.json"},
                              {"sed -i 's/\"m\":\\s*512/\"m\": -512/' copy/tuned.json", "entry 2"}};
    for (int i = 0; i < COUNT_OF(edits); i++) {
        assert_int_equal(shell("rm -rf copy && cp -r bundle copy && %s", edits[i][0]).status, 0);
        assert_int_not_equal(mmtune_open("copy", NULL, &library), MMTUNE_OK);
        assert_null(library);
        assert_contains(mmtune_last_error(), edits[i][1]);
    }
    assert_int_equal(shell("rm -rf copy && cp -r bundle copy && truncate -s -1 copy/*.cubin").status, 0);
    library = opened("copy");
    mmtune_plan *plan;
    assert_int_equal(mmtune_plan_create(library, &DECODE, &plan), MMTUNE_INVALID);
    assert_contains(mmtune_last_error(), "is damaged");
    mmtune_close(library);
}

/* This and the next may compile, so they come last. Digits change most often, since such files still load. */
static void mutated_bundles_give_a_plan_or_a_message(void **state) {
    (void)state;
    assert_int_equal(shell("rm -rf copy && cp -r bundle copy").status, 0);
    unsigned seed = 1;
    int outcomes[2] = {0};
    for (int round = 0; round < 400; round++) {
        const char *path = round % 2 ? "copy/tuned.json" : "copy/kernels.json";
        Error err;
        size_t size;
        char *text = file_read(path, 1 << 20, &size, &err);
        assert_non_null(text);
        char *at = text + (size_t)rand_r(&seed) % size, *digit = strpbrk(at, "0123456789");
        if (digit && round % 8 < 6) at = digit;
        char original = *at;
        *at = (char)(at == digit ? '0' + rand_r(&seed) % 10 : rand_r(&seed));
        assert_true(file_write_atomic(path, text, size, FILE_DISPOSABLE, &err));
        mmtune_library *library;
        mmtune_plan *plan = NULL;
        bool ok = !mmtune_open("copy", NULL, &library) && !mmtune_plan_create(library, &DECODE, &plan);
        assert_true(ok ? mmtune_run(plan, &ARGS, NULL) == MMTUNE_OK
                       : strstr(mmtune_last_error(), "copy/") != NULL);
        outcomes[ok]++;
        mmtune_plan_destroy(plan);
        mmtune_close(library);
        *at = original;
        assert_true(file_write_atomic(path, text, size, FILE_DISPOSABLE, &err));
        free(text);
    }
    assert_true(outcomes[false] > 0 && outcomes[true] > 0);
}

static void another_generators_cubins_are_reported_and_not_run(void **state) {
    (void)state;
    ShellResult edit = shell("rm -rf copy && cp -r bundle copy && truncate -s 0 copy/*.cubin && "
                             "sed -i 's/\"generator\":\\s*\"/&old/' copy/kernels.json");
    assert_int_equal(edit.status, 0);
    mmtune_library *library = opened("copy");
    mmtune_plan *plan = planned(library, DECODE);
    assert_contains(mmtune_plan_describe(plan)->note, "cubins are from generator old");
    mmtune_plan_destroy(plan);
    mmtune_close(library);
}

static void bundling_never_overwrites_a_tuned_file(void **state) {
    (void)state;
    ShellResult result = shell("mmtune bundle bundle/tuned.json -o .");
    assert_int_equal(result.status, 1);
    assert_contains(result.output, "not part of a bundle");
}

static void the_shared_library_exports_only_its_own_names(void **state) {
    (void)state;
    const char *symbols = "nm -D --defined-only \"$MMTUNE_BUILD/libmmtune.so\"";
    assert_contains(shell("%s", symbols).output, "mmtune_run");
    assert_string_equal(shell("%s | grep -v ' mmtune_'", symbols).output, "");
    assert_string_equal(shell("grep -c -E 'libcupti|libcublas' \"$MMTUNE_BUILD/libmmtune.so\"").output,
                        "0\n");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_bundle_serves_every_m_without_nvrtc),
        cmocka_unit_test(empty_matrices_are_served_by_a_bundle),
        cmocka_unit_test(a_bundle_serves_reductions),
        cmocka_unit_test(bad_calls_launch_nothing),
        cmocka_unit_test(threads_on_two_gpus_share_a_library),
        cmocka_unit_test(damaged_bundles_are_refused),
        cmocka_unit_test(bundling_never_overwrites_a_tuned_file),
        cmocka_unit_test(the_shared_library_exports_only_its_own_names),
        cmocka_unit_test(mutated_bundles_give_a_plan_or_a_message),
        cmocka_unit_test(another_generators_cubins_are_reported_and_not_run),
    };
    return cmocka_run_group_tests(tests, set_up, scratch_leave);
}
