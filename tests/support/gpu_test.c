#include "tests/support/gpu_test.h"

#include "engine/cuda/cache.h"
#include "engine/model/pick.h"

#include <stdlib.h>

const PlanOptions gpu_test_options = {.workspace_limit = DEFAULT_WORKSPACE_BYTES, .watchdog = true};

int gpu_test_unavailable(const Error *err) {
    printf("%s: %s\n", err->kind == ERR_MISSING ? "skipped" : "failed", err->text);
    return err->kind == ERR_MISSING ? EXIT_SKIPPED : EXIT_FAILURE;
}

bool gpu_test_config(const Problem *problem, const Gpu *gpu, const char *pins, Config *config, Error *err) {
    Pins pinned = {0};
    Goal goal = {
        .problem = problem, .gpu = gpu, .options = gpu_test_options, .pins = &pinned, .atomics = true};
    Pick pick;
    if (!pins_add(&pinned, pins, err) || model_best(&goal, &pick, 1, err) == 0)
        return error_context(err, "%s", pins);
    *config = pick.config;
    return true;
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
