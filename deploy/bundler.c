/* Decides which kernels a bundle holds. The same walk runs twice: once to queue the compiles, so that they
 * run in parallel, and once to collect them. */
#include "deploy/bundler.h"

#include "base/files.h"
#include "base/numbers.h"
#include "deploy/bundle.h"
#include "deploy/shrink.h"
#include "engine/cuda/pool.h"
#include "engine/model/pick.h"

#include <search.h>
#include <stdlib.h>
#include <unistd.h>

enum { GENERAL_PICKS = 4 };

typedef struct {
    const char *folder;
    const Gpu *unnamed_gpu;
    CompilePool *pool;
    bool collecting;
    BundledKernel *kernels;
    int count, capacity;
    void *written; /* a tree of the kernels' keys, stored as pointers */
    void *classes; /* a tree of the entries whose classes have their general kernels */
} Bundler;

static int compare_keys(const void *a, const void *b) {
    return ((uintptr_t)a > (uintptr_t)b) - ((uintptr_t)a < (uintptr_t)b);
}

static bool add_kernel(Bundler *b, const KernelSpec *spec, const Config *config, Error *err) {
    if (!b->collecting) return pool_submit(b->pool, spec, 0, err);
    BundledKernel kernel = {.key = bundle_key(spec), .config = *config};
    const void *key = (void *)(uintptr_t)kernel.key;
    if (tfind(key, &b->written, compare_keys)) return true;
    Cubin cubin;
    if (!pool_get(b->pool, spec, &cubin, err)) return false;
    bool ok = bundle_write_cubin(b->folder, &cubin, &kernel, err);
    cubin_free(&cubin);
    if (!ok) return false;
    if (b->count == b->capacity) {
        BundledKernel *grown =
            reallocarray(b->kernels, (size_t)(b->capacity = 2 * b->count + 64), sizeof kernel);
        if (!grown) return error_set(err, ERR_SYSTEM, "out of memory");
        b->kernels = grown;
    }
    b->kernels[b->count++] = kernel;
    return tsearch(key, &b->written, compare_keys) || error_set(err, ERR_SYSTEM, "out of memory");
}

static bool add_plan(Bundler *b, const Goal *goal, const Config *config, Error *err) {
    Plan plan;
    if (!plan_create(goal->problem, config, goal->gpu, &goal->options, &plan, err)) return false;
    bool ok = true;
    for (int i = 0; ok && i < plan.kernel_count; i++)
        ok = add_kernel(b, &plan.kernels[i], &plan.config, err);
    plan_destroy(&plan);
    return ok;
}

/* True after a failure that concerns one config alone. */
static bool passed_over(const Error *err) {
    return err->kind == ERR_ILLEGAL || err->kind == ERR_UNSUPPORTED;
}

static Problem problem_at(const Problem *problem, int64_t m) {
    Problem result = layer_at(problem, MIN(m, MAX_EXTENT));
    Error ignored;
    if (!problem_check(&result, &ignored)) problem_pack(&result); /* its padded strides are too short now */
    return result;
}

/* A column-major A has the alignment of M, as has one that is folded whole, and each alignment may need other
 * kernels. */
static bool add_every_alignment(Bundler *b, Goal goal, int64_t m, const Config *config, bool adapt,
                                Error *err) {
    const Problem *layer = goal.problem;
    bool by_m = layer->a_col_major || (layer->kind == PROBLEM_REDUCTION && layer->axis == AXIS_ALL);
    for (int extra = 0; extra < (by_m ? 16 : 1); extra = extra ? 2 * extra : 1) {
        Problem problem = problem_at(layer, (by_m && m > 1 ? ROUND_UP(m, 16) : m) + extra);
        goal.problem = &problem;
        Pick pick = {.config = *config};
        if (adapt && !model_adapt(&goal, config, &pick, err)) return false;
        if (!add_plan(b, &goal, &pick.config, err)) return false;
    }
    return true;
}

/* Unsplit, a kernel needs no workspace and is legal at any size. */
static bool add_general(Bundler *b, Goal goal, int64_t m, Error *err) {
    Pins *unsplit = calloc(1, sizeof *unsplit);
    if (!unsplit) return error_set(err, ERR_SYSTEM, "out of memory");
    Problem problem = problem_at(goal.problem, m);
    goal.problem = &problem;
    goal.pins = unsplit;
    Pick picks[GENERAL_PICKS];
    /* To name a grid is to ask for wgmma, which cannot serve every problem. */
    static const char *const pins[] = {"split_k=1 grid=tiles,persistent", "split_k=1"};
    int count = 0;
    for (int i = 0; i < COUNT_OF(pins) && count == 0; i++) {
        *unsplit = (Pins){0};
        if (pins_add(unsplit, pins[i], err)) count = model_best(&goal, picks, GENERAL_PICKS, err);
    }
    free(unsplit);
    goal.pins = NULL;
    for (int i = 0; i < count && (i == 0 || passed_over(err)); i++)
        if (add_every_alignment(b, goal, m, &picks[i].config, false, err)) return true;
    return false;
}

/* What is left of a problem when its sizes are known only by their alignment. */
static Problem class_of(const Problem *problem) {
    Problem p = *problem;
    p.m = 1;
    p.batch = MIN(p.batch, 2);
    int64_t *sizes[] = {&p.n,    &p.k,
                        &p.a.ld, &p.a.batch_stride,
                        &p.b.ld, &p.b.batch_stride,
                        &p.c.ld, &p.c.batch_stride,
                        &p.d.ld, &p.d.batch_stride};
    for (int i = 0; i < COUNT_OF(sizes); i++)
        *sizes[i] = power_of_two_dividing(*sizes[i], 16);
    return p;
}

static int compare_classes(const void *left, const void *right) {
    const Entry *a = left, *b = right;
    if (a->gpu.arch != b->gpu.arch) return a->gpu.arch - b->gpu.arch;
    Problem a_class = class_of(&a->problem), b_class = class_of(&b->problem);
    return problem_compare(&a_class, &b_class);
}

static bool add_class(Bundler *b, const Entry *entry, const Goal *goal, Error *err) {
    if (tfind(entry, &b->classes, compare_classes)) return true;
    static const int64_t typical_m[] = {1, 16, 256, 4096}; /* a single row has an alignment of its own */
    for (int i = 0; i < COUNT_OF(typical_m); i++)
        if (!add_general(b, *goal, typical_m[i], err) && !passed_over(err)) return false;
    return tsearch(entry, &b->classes, compare_classes) || error_set(err, ERR_SYSTEM, "out of memory");
}

static bool add_entry(Bundler *b, const Entry *entry, Error *err) {
    Gpu gpu = entry->gpu.arch ? entry->gpu : *b->unnamed_gpu;
    if (!gpu.arch)
        return error_set(err, ERR_UNSUPPORTED, "it names no GPU, and there is none here: give --gpu");
    if (!gpu_restore_limits(&gpu, err)) return false;
    Goal goal = {.problem = &entry->problem, .gpu = &gpu, .options.workspace_limit = DEFAULT_WORKSPACE_BYTES};
    if (!add_class(b, entry, &goal, err)) return false;
    const Config *config = &entry_winner(entry)->config;
    int64_t neighbours_m[] = {entry->problem.m * 2 / 3 + 1, entry->problem.m * 3 / 2};
    for (int i = 0; i < COUNT_OF(neighbours_m); i++)
        if (!add_every_alignment(b, goal, neighbours_m[i], config, true, err) && !passed_over(err))
            return false;
    for (int step = 0; step < SHRUNK_STEPS; step++) {
        Pick shrunk;
        if (shrink_winner(&goal, &entry->problem, config, step, &shrunk) &&
            !add_every_alignment(b, goal, shrunk_m(entry->problem.m, step), &shrunk.config, false, err) &&
            !passed_over(err))
            return false;
    }
    /* The entry may have been tuned with a larger workspace. */
    goal.options.workspace_limit = INT64_MAX / 2;
    return add_plan(b, &goal, config, err) &&
           (!entry->atomic.present || add_plan(b, &goal, &entry->atomic.config, err));
}

static void keep(void *item) {
    (void)item;
}

static bool walk_entries(Bundler *b, const Tuned *tuned, EntryFailure *report, Error *err) {
    bool ok = true;
    for (int i = 0; ok && i < tuned_count(tuned); i++) {
        if (add_entry(b, tuned_entry(tuned, i), err)) continue;
        ok = passed_over(err);
        if (ok && b->collecting) report(tuned_entry(tuned, i), err);
    }
    tdestroy(b->classes, keep);
    b->classes = NULL;
    return ok;
}

/* An older bundle may be replaced, but a tuned.json that is not a bundle's may be someone's only copy. */
static bool check_nothing_is_lost(const char *folder, Error *err) {
    BundlePath path = bundle_tuned_path(folder);
    char located[PATH_MAX];
    return access(path.text, F_OK) != 0 || bundle_locate(path.text, located) ||
           error_set(err, ERR_INPUT, "%s exists and is not part of a bundle: choose another folder",
                     path.text);
}

bool bundle_make(const Tuned *tuned, const Gpu *unnamed_gpu, const char *folder, EntryFailure *report,
                 int *kernel_count, Error *err) {
    Bundler b = {.folder = folder, .unnamed_gpu = unnamed_gpu, .pool = pool_create(0, err)};
    if (!b.pool) return false;
    bool ok = check_nothing_is_lost(folder, err) && directory_create(folder, err) &&
              walk_entries(&b, tuned, report, err);
    b.collecting = true;
    ok = ok && walk_entries(&b, tuned, report, err) &&
         (b.count > 0 || error_set(err, ERR_INPUT, "the file has no entry that can be built")) &&
         bundle_write_list(folder, b.kernels, b.count, err) &&
         tuned_save_brief(tuned, bundle_tuned_path(folder).text, err);
    *kernel_count = b.count;
    pool_destroy(b.pool);
    tdestroy(b.written, keep);
    free(b.kernels);
    return ok;
}
