#include "search/lab.h"

#include "base/clock.h"
#include "base/numbers.h"
#include "engine/generate.h"

#include <stdlib.h>

typedef struct {
    Lab lab;
    CompilePool *pool;
    Worker *worker; /* NULL in a lab that only builds */
} RealLab;

static RealLab *real(Lab *lab) {
    return (RealLab *)lab;
}

static double now(Lab *lab) {
    (void)lab;
    return clock_seconds();
}

/* Only the plan's kernels are left valid. */
static bool plan_kernels(const Goal *goal, const Config *config, Plan *plan, Error *err) {
    Plan whole;
    if (!plan_create(goal->problem, config, goal->gpu, &goal->options, &whole, err)) return false;
    *plan = whole;
    plan_destroy(&whole);
    return true;
}

static bool is_built(Lab *lab, const Goal *goal, const Config *config) {
    Plan plan;
    Error ignored;
    if (!plan_kernels(goal, config, &plan, &ignored)) return false;
    for (const KernelSpec *spec = plan.kernels; spec < plan.kernels + plan.kernel_count; spec++)
        if (pool_wait_any(real(lab)->pool, spec, 1, 0) < 0 && !cubin_is_cached(spec)) return false;
    return true;
}

/* Any failure here comes up again in `build`. */
static void order(Lab *lab, const Goal *goal, const Config *config, double rank) {
    Plan plan;
    Error ignored;
    if (!plan_kernels(goal, config, &plan, &ignored)) return;
    for (int i = 0; i < plan.kernel_count; i++)
        if (!cubin_is_cached(&plan.kernels[i]))
            pool_submit(real(lab)->pool, &plan.kernels[i], rank, &ignored);
}

static bool build(Lab *lab, const Goal *goal, const Config *config, Error *err) {
    Plan plan;
    if (!plan_kernels(goal, config, &plan, err)) return false;
    for (const KernelSpec *spec = plan.kernels; spec < plan.kernels + plan.kernel_count; spec++) {
        /* A cached one is read here, so that it does not wait for a busy pool. */
        if (cubin_is_cached(spec)) {
            Cubin cubin;
            if (!cubin_for_spec(spec, &cubin, err)) return false;
            cubin_free(&cubin);
        } else if (!pool_get(real(lab)->pool, spec, NULL, err)) {
            return false;
        }
    }
    return true;
}

static bool open_problem(Lab *lab, const Problem *problem, Error *err) {
    return worker_open(real(lab)->worker, problem, err);
}

static bool screen(Lab *lab, Trial *trials, int count, double best_sum_us, Error *err) {
    return worker_screen(real(lab)->worker, trials, count, best_sum_us, err);
}

static bool screen_baseline(Lab *lab, Timing *timing, Error *err) {
    return worker_screen_baseline(real(lab)->worker, timing, err);
}

static bool race(Lab *lab, Race *finalists, Error *err) {
    return worker_race(real(lab)->worker, finalists, err);
}

static bool count_conflicts(Lab *lab, Trial *trials, int count, Error *err) {
    return worker_count_conflicts(real(lab)->worker, trials, count, err);
}

static RealLab *add_lab(Labs *labs, Error *err) {
    RealLab *added = calloc(1, sizeof *added);
    if (!added) {
        error_format(err, ERR_SYSTEM, "out of memory");
        return NULL;
    }
    added->pool = labs->pool;
    added->lab = (Lab){.now = now, .is_built = is_built, .order = order, .build = build};
    labs->labs[labs->count++] = &added->lab;
    return added;
}

static bool add_gpu_lab(Labs *labs, const WorkerOptions *options, Error *err) {
    RealLab *added = add_lab(labs, err);
    if (!added) return false;
    added->lab.open = open_problem;
    added->lab.screen = screen;
    added->lab.screen_baseline = screen_baseline;
    added->lab.race = race;
    added->lab.count_conflicts = count_conflicts;
    added->worker = worker_start(options, err);
    return added->worker != NULL;
}

static void lab_close(Lab *lab) {
    if (real(lab)->worker) worker_stop(real(lab)->worker);
    free(lab);
}

bool labs_open_gpus(Labs *labs, WorkerOptions options, int most, Error *err) {
    *labs = (Labs){.pool = pool_create(0, err)};
    options.device = 0;
    if (!labs->pool || !add_gpu_lab(labs, &options, err)) return false;
    const WorkerInfo *info = worker_info(real(labs->labs[0])->worker, err);
    if (!info) return false;
    int devices = MIN(info->device_count, MIN(most, MAX_LABS));
    for (options.device = 1; options.device < devices; options.device++)
        if (!add_gpu_lab(labs, &options, err)) return false;

    for (int i = 0; i < labs->count;) {
        Lab *lab = labs->labs[i];
        info = worker_info(real(lab)->worker, err);
        if (!info) return false;
        lab->gpu = info->gpu;
        lab->versions = info->versions;
        if (gpu_compare(&lab->gpu, &labs->labs[0]->gpu) == 0) {
            i++;
            continue;
        }
        lab_close(lab);
        labs->labs[i] = labs->labs[--labs->count];
        labs->unlike_gpus++;
    }
    return true;
}

bool labs_open_compilers(Labs *labs, const Gpu *gpu, Error *err) {
    *labs = (Labs){.pool = pool_create(0, err)};
    int nvrtc;
    if (!labs->pool || !nvrtc_version(&nvrtc, err)) return false;
    Versions versions = {.mmtune = MMTUNE_VERSION};
    snprintf(versions.generator, sizeof versions.generator, "%s", generator_version);
    snprintf(versions.nvrtc, sizeof versions.nvrtc, "%d.%d", nvrtc / 1000, nvrtc % 1000 / 10);
    while (labs->count < MIN(pool_threads(labs->pool), MAX_LABS)) {
        RealLab *added = add_lab(labs, err);
        if (!added) return false;
        added->lab.gpu = *gpu;
        added->lab.versions = versions;
    }
    return true;
}

void labs_close(Labs *labs) {
    if (labs->pool) pool_cancel(labs->pool);
    for (int i = 0; i < labs->count; i++)
        lab_close(labs->labs[i]);
    if (labs->pool) pool_destroy(labs->pool);
    *labs = (Labs){0};
}

double labs_seconds(const Labs *labs, Phase phase) {
    double seconds = 0;
    for (int i = 0; i < labs->count; i++)
        if (real(labs->labs[i])->worker) seconds += worker_seconds(real(labs->labs[i])->worker, phase);
    return seconds;
}
