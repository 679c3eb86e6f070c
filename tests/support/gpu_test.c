#include "tests/support/gpu_test.h"

#include "engine/cuda/cache.h"
#include "engine/model/pick.h"

#include <stdlib.h>
#include <string.h>

enum { MAX_PICKS = 8 };

const PlanOptions gpu_test_options = {.workspace_limit = DEFAULT_WORKSPACE_BYTES, .watchdog = true};

int gpu_test_unavailable(const Error *err) {
    printf("%s: %s\n", err->kind == ERR_MISSING ? "skipped" : "failed", err->text);
    return err->kind == ERR_MISSING ? EXIT_SKIPPED : EXIT_FAILURE;
}

static int best_picks(const Problem *problem, const Gpu *gpu, const char *pins, Pick picks[MAX_PICKS],
                      Error *err) {
    Pins pinned = {0};
    Goal goal = {
        .problem = problem, .gpu = gpu, .options = gpu_test_options, .pins = &pinned, .atomics = true};
    return pins_add(&pinned, pins, err) ? model_best(&goal, picks, MAX_PICKS, err) : 0;
}

static bool compiles(const Problem *problem, const Config *config, const Gpu *gpu, Error *err) {
    Plan plan;
    if (!plan_create(problem, config, gpu, &gpu_test_options, &plan, err)) return false;
    bool ok = true;
    for (int i = 0; ok && i < plan.kernel_count; i++) {
        Cubin cubin;
        ok = cubin_for_spec(&plan.kernels[i], &cubin, err);
        if (ok) cubin_free(&cubin);
    }
    plan_destroy(&plan);
    return ok;
}

bool gpu_test_config(const Problem *problem, const Gpu *gpu, const char *pins, Config *config, Error *err) {
    Pick picks[MAX_PICKS];
    for (int i = 0, count = best_picks(problem, gpu, pins, picks, err); i < count; i++) {
        *config = picks[i].config;
        if (compiles(problem, config, gpu, err)) return true;
    }
    return error_context(err, "%s with %s", problem_label(problem).text, pins);
}

bool gpu_test_compile(const Case *cases, int count, const Gpu *gpu, const PlanOptions *options, Error *err) {
    CompilePool *pool = pool_create(0, err);
    if (!pool) return false;
    for (int wait = 0; wait < 2; wait++)
        for (int i = 0; i < count; i++)
            candidate_compile(pool, &cases[i].problem, &cases[i].config, gpu, options, wait);
    pool_destroy(pool);
    return true;
}

bool gpu_test_cases(const Wish *wishes, int *count, const Gpu *gpu, Case *cases, Error *err) {
    const Wish *end = wishes + *count;
    /* The first pass compiles the favourites together, so that the second mostly finds them in the cache. */
    for (int pass = 0; pass < 2; pass++) {
        *count = 0;
        for (const Wish *wish = wishes; wish < end; wish++) {
            if (gpu->arch != 90 && strstr(wish->pins, "wgmma")) continue;
            Pick picks[MAX_PICKS] = {0};
            bool is_final = pass == 1 || best_picks(&wish->problem, gpu, wish->pins, picks, err) == 0;
            if (is_final && !gpu_test_config(&wish->problem, gpu, wish->pins, &picks[0].config, err))
                return false;
            cases[(*count)++] = (Case){wish->problem, picks[0].config, false};
        }
        if (pass == 0 && !gpu_test_compile(cases, *count, gpu, &gpu_test_options, err)) return false;
    }
    return true;
}

bool testbed_create(Testbed *bed, Error *err) {
    return rig_create(&bed->rig, 0, DEFAULT_WORKSPACE_BYTES, &bed->health, err);
}

bool testbed_open(Testbed *bed, const Case *test, const PlanOptions *options, Error *err) {
    candidate_unload(&bed->candidate);
    return operands_create(&bed->operands, &bed->rig, &test->problem, err) &&
           candidate_load(&bed->candidate, &bed->shelf, &test->problem, &test->config, &bed->rig.gpu, options,
                          err);
}

bool gpu_test_kernel(const char *source, int arch, CUfunction *function, Error *err) {
    Cubin cubin;
    CUmodule module = NULL;
    if (!cubin_for_source(source, arch, &cubin, err)) return false;
    bool ok = DRIVER_CALL(err, cuModuleLoadData, &module, cubin.image) &&
              DRIVER_CALL(err, cuModuleGetFunction, function, module, "kernel");
    cubin_free(&cubin);
    return ok;
}
