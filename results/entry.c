#include "results/entry.h"

#include "engine/generate.h"

#include <string.h>

int gpu_compare(const Gpu *a, const Gpu *b) {
    int order = strcmp(a->model, b->model);
    if (order) return order;
    return a->arch != b->arch ? a->arch - b->arch : a->sm_count - b->sm_count;
}

int entry_compare(const Entry *a, const Entry *b) {
    int order = problem_compare(&a->problem, &b->problem);
    return order ? order : gpu_compare(&a->gpu, &b->gpu);
}

/* By the methods that timed both. A winner with times beats one without. */
static bool is_faster(const Winner *a, const Winner *b) {
    if (!a->present || !b->present) return a->present;
    TimePair times = timing_common_us(&a->timing, &b->timing);
    return times.a > 0 ? times.a < times.b : timing_sum_us(&a->timing) > 0;
}

TimePair timing_common_us(const Timing *a, const Timing *b) {
    bool graph = time_present(a->graph) && time_present(b->graph);
    bool alone = time_present(a->alone) && time_present(b->alone);
    return (TimePair){graph * a->graph.us + alone * a->alone.us, graph * b->graph.us + alone * b->alone.us};
}

static bool is_current(const Entry *entry) {
    return strcmp(entry->versions.generator, generator_version) == 0;
}

static bool earlier_stays(const Entry *earlier, const Entry *later) {
    if (earlier->source != later->source) return earlier->source == SOURCE_MEASURED;
    if (earlier->source == SOURCE_PREDICTED) return false;
    if (earlier->best.present != later->best.present) return earlier->best.present;
    if (is_current(earlier) != is_current(later)) return is_current(earlier);
    return is_faster(entry_winner(earlier), entry_winner(later));
}

Entry entry_settle(const Entry *earlier, const Entry *later) {
    bool stays = earlier_stays(earlier, later);
    const Entry *loser = stays ? later : earlier;
    Entry kept = stays ? *earlier : *later;
    if (loser->source == SOURCE_MEASURED && is_faster(&loser->atomic, &kept.atomic) &&
        is_faster(&loser->atomic, &kept.best))
        kept.atomic = loser->atomic;
    if (!kept.name[0]) memcpy(kept.name, loser->name, sizeof kept.name);
    if (!kept.group[0]) memcpy(kept.group, loser->group, sizeof kept.group);
    if (!kept.calls) kept.calls = loser->calls;
    return kept;
}
