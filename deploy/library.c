/* The functions of mmtune.h. */
#include "deploy/library.h"

#include "base/numbers.h"
#include "deploy/convert.h"

#include <stdlib.h>

static _Thread_local Error last_error;

const char *mmtune_last_error(void) {
    return last_error.text;
}

static mmtune_status status_of(bool ok, const Error *err) {
    if (ok) return MMTUNE_OK;
    last_error = *err;
    switch (err->kind) {
    case ERR_USAGE:
    case ERR_INPUT: return MMTUNE_INVALID;
    case ERR_UNSUPPORTED:
    case ERR_ILLEGAL: return MMTUNE_UNSUPPORTED;
    case ERR_MISSING: return MMTUNE_MISSING;
    default: return MMTUNE_FAILED;
    }
}

#define GIVEN(argument, err) ((argument) || error_set(err, ERR_INPUT, "%s: " #argument " is NULL", __func__))

mmtune_library *library_open(const char *path, const mmtune_options *options, Error *err) {
    mmtune_library *library = calloc(1, sizeof *library);
    if (!library) return error_format(err, ERR_SYSTEM, "out of memory"), NULL;
    size_t limit = options ? MIN(options->workspace_limit, INT64_MAX / 2) : 0;
    library->options.workspace_limit = limit ? (int64_t)limit : DEFAULT_WORKSPACE_BYTES;
    library->allow_atomic = options && options->allow_atomic;
    library->modules = MODULES_EMPTY;
    char folder[PATH_MAX];
    library->is_bundle = bundle_locate(path, folder);
    if (!library->is_bundle)
        library->tuned = tuned_load(path, err);
    else if (bundle_open(folder, &library->bundle, err))
        library->tuned = tuned_load(bundle_tuned_path(folder).text, err);
    if (library->tuned) return library;
    mmtune_close(library);
    return NULL;
}

mmtune_status mmtune_open(const char *path, const mmtune_options *options, mmtune_library **library) {
    Error err;
    if (!GIVEN(library, &err)) return status_of(false, &err);
    *library = GIVEN(path, &err) ? library_open(path, options, &err) : NULL;
    return status_of(*library, &err);
}

void mmtune_close(mmtune_library *library) {
    if (!library) return;
    modules_destroy(&library->modules);
    bundle_destroy(&library->bundle);
    if (library->tuned) tuned_destroy(library->tuned);
    free(library);
}

static bool load_kernels(const Plan *candidate, const Bundle *bundle, void *context, Error *err) {
    mmtune_plan *plan = context;
    LoadedKernel kernels[MAX_PLAN_KERNELS];
    for (int i = 0; i < candidate->kernel_count; i++)
        if (!modules_get(&plan->library->modules, &plan->context, &candidate->kernels[i], bundle, &kernels[i],
                         err))
            return false;
    plan->loaded = plan_load(candidate, kernels, err);
    return plan->loaded;
}

static bool choose_and_load(mmtune_plan *plan, const Problem *problem, Error *err) {
    const mmtune_library *library = plan->library;
    Gpu gpu;
    if (!context_current(&plan->context, err) || !gpu_query(plan->context.device, &gpu, err)) return false;
    Request request = {
        .tuned = library->tuned,
        .bundle = library->is_bundle ? &library->bundle : NULL,
        .goal = {.problem = problem,
                 .gpu = &gpu,
                 .options = library->options,
                 .atomics = library->allow_atomic},
        .load = load_kernels,
        .context = plan,
    };
    CUstreamCaptureMode mode = capture_relax();
    bool ok = choose_plan(&request, &plan->choice, err);
    capture_restore(mode);
    return ok;
}

mmtune_plan *library_plan(mmtune_library *library, const Problem *problem, Error *err) {
    mmtune_plan *plan = calloc(1, sizeof *plan);
    if (!plan) return error_format(err, ERR_SYSTEM, "out of memory"), NULL;
    plan->library = library;
    if (!choose_and_load(plan, problem, err)) {
        free(plan);
        return NULL;
    }
    const PlanChoice *choice = &plan->choice;
    plan->config = config_format(&choice->plan.config);
    plan->info = (mmtune_plan_info){.match = choice->match,
                                    .ratio = choice->ratio,
                                    .ratio_alone = choice->ratio_alone,
                                    .workspace_bytes = (size_t)choice->plan.workspace_bytes,
                                    .launches = choice->plan.launch_count,
                                    .reproducible = config_is_reproducible(&choice->plan.config),
                                    .config = plan->config.text,
                                    .note = choice->note};
    size_t most = library->max_workspace_bytes;
    while (most < plan->info.workspace_bytes &&
           !atomic_compare_exchange_weak(&library->max_workspace_bytes, &most, plan->info.workspace_bytes)) {
    }
    return plan;
}

mmtune_status mmtune_plan_create(mmtune_library *library, const mmtune_problem *problem, mmtune_plan **plan) {
    Error err;
    if (!GIVEN(plan, &err)) return status_of(false, &err);
    Problem checked;
    bool ok = GIVEN(library, &err) && GIVEN(problem, &err) && problem_from_public(problem, &checked, &err);
    *plan = ok ? library_plan(library, &checked, &err) : NULL;
    return status_of(*plan, &err);
}

void mmtune_plan_destroy(mmtune_plan *plan) {
    if (!plan) return;
    plan_unload(plan->loaded);
    plan_destroy(&plan->choice.plan);
    free(plan);
}

const mmtune_plan_info *mmtune_plan_describe(const mmtune_plan *plan) {
    return plan ? &plan->info : NULL;
}

size_t mmtune_max_workspace_bytes(const mmtune_library *library) {
    return library ? library->max_workspace_bytes : 0;
}

mmtune_status mmtune_workspace_init(void *workspace, size_t bytes, mmtune_stream stream) {
    if (bytes == 0) return MMTUNE_OK;
    Error err;
    Context context;
    bool ok = GIVEN(workspace, &err) && context_current(&context, &err) &&
              workspace_init((uintptr_t)workspace, (int64_t)MIN(bytes, INT64_MAX), stream, &err);
    return status_of(ok, &err);
}

static bool run_in_its_context(const mmtune_plan *plan, const Call *call, CUstream stream, Error *err) {
    CUcontext current;
    if (!DRIVER_CALL(err, cuCtxGetCurrent, &current)) return false;
    if (current == plan->context.handle) return plan_run(plan->loaded, call, stream, err);
    if (!DRIVER_CALL(err, cuCtxPushCurrent, plan->context.handle)) return false;
    bool ok = plan_run(plan->loaded, call, stream, err);
    driver.cuCtxPopCurrent(&current);
    return ok;
}

static bool run_checked(const mmtune_plan *plan, const mmtune_args *args, CUstream stream, Error *err) {
    Call call = call_from_public(args, &plan->choice.plan.problem);
    if (args->workspace_bytes < plan->info.workspace_bytes)
        return error_set(err, ERR_INPUT, "workspace_bytes is %zu, and the plan needs %zu",
                         args->workspace_bytes, plan->info.workspace_bytes);
    return run_in_its_context(plan, &call, stream, err);
}

mmtune_status mmtune_run(const mmtune_plan *plan, const mmtune_args *args, mmtune_stream stream) {
    Error err;
    return status_of(GIVEN(plan, &err) && GIVEN(args, &err) && run_checked(plan, args, stream, &err), &err);
}
