#include "deploy/takeover.h"

#include "deploy/layer.h"

static const double MIN_SPEEDUP = 1.02;

static bool beat_baseline(const Entry *entry, Error *err) {
    long long m = entry->problem.m;
    if (!entry->best.present)
        return error_set(err, ERR_UNSUPPORTED, "the entry at M=%lld has only an atomic config", m);
    double graph = time_speedup(entry->best.timing.graph, entry->baseline.timing.graph);
    double alone = time_speedup(entry->best.timing.alone, entry->baseline.timing.alone);
    return (graph >= MIN_SPEEDUP && alone >= MIN_SPEEDUP) ||
           error_set(err, ERR_UNSUPPORTED,
                     "the entry at M=%lld ran at %.3fx cuBLASLt in a graph and %.3fx alone", m, graph, alone);
}

static bool measured_in_layer(const Entry *entry, const Problem *problem, const Gpu *gpu) {
    if (entry->problem.n != problem->n || entry->problem.k != problem->k) return false;
    Problem resized = layer_at(&entry->problem, problem->m);
    return entry->source == SOURCE_MEASURED && gpu_compare(&entry->gpu, gpu) == 0 &&
           problem_compare(&resized, problem) == 0;
}

bool takeover_is_justified(const Tuned *tuned, const Problem *problem, const Gpu *gpu, Error *err) {
    const Entry *own = tuned_find(tuned, problem, gpu);
    if (own && own->source == SOURCE_MEASURED) return beat_baseline(own, err);

    const Entry *below = NULL, *above = NULL;
    for (int i = 0, count = tuned_count(tuned); i < count; i++) {
        const Entry *entry = tuned_entry(tuned, i);
        if (!measured_in_layer(entry, problem, gpu)) continue;
        int64_t m = entry->problem.m;
        if (m < problem->m && (!below || m > below->problem.m)) below = entry;
        if (m > problem->m && (!above || m < above->problem.m)) above = entry;
    }
    if (below && above) return beat_baseline(below, err) && beat_baseline(above, err);
    if (below || above)
        return error_set(err, ERR_UNSUPPORTED, "its layer has no measured entry at a %s M",
                         below ? "larger" : "smaller");
    return error_set(err, ERR_UNSUPPORTED, "it has no entry measured on the %s", gpu->model);
}
