#include "results/schema.h"

#include "results/trials.h"

#include <stdlib.h>
#include <string.h>

const char *const outcome_names[OUTCOME_COUNT + 1] = {"ok", "illegal", "wrong", "fault", "hang"};
static const char *const source_names[] = {"predicted", "measured", NULL};

/* clang-format off */
static const Member timing_members[] = {
    {MEMBER("graph_us", Timing, graph.us, JSON_REAL)},
    {MEMBER("graph_spread", Timing, graph.spread, JSON_REAL), .with_previous = true},
    {MEMBER("alone_us", Timing, alone.us, JSON_REAL)},
    {MEMBER("alone_spread", Timing, alone.spread, JSON_REAL), .with_previous = true},
    {0}};

static const Member counter_members[] = {
    {MEMBER("load_bank_conflicts", Counters, load_conflicts, JSON_INTEGER), .required = true},
    {MEMBER("store_bank_conflicts", Counters, store_conflicts, JSON_INTEGER), .required = true},
    {0}};

#define GPU_IDENTITY \
    {MEMBER("model", Gpu, model, JSON_TEXT)}, \
    {MEMBER("arch", Gpu, arch, JSON_INTEGER)}, \
    {MEMBER("sm_count", Gpu, sm_count, JSON_INTEGER)}

static const Member gpu_identity_members[] = {GPU_IDENTITY, {0}};

static const Member gpu_members[] = {
    GPU_IDENTITY,
    {MEMBER("dram_tb_per_s", Gpu, dram_tb_per_s, JSON_REAL)},
    {MEMBER("tensor_tflops", Gpu, tensor_tflops, JSON_REAL)},
    {MEMBER("fp32_tflops", Gpu, fp32_tflops, JSON_REAL)},
    {0}};

static const Member version_members[] = {
    {MEMBER("generator", Versions, generator, JSON_TEXT)},
    {MEMBER("mmtune", Versions, mmtune, JSON_TEXT)},
    {MEMBER("nvrtc", Versions, nvrtc, JSON_TEXT)},
    {MEMBER("driver", Versions, driver, JSON_TEXT)},
    {MEMBER("cublaslt", Versions, cublaslt, JSON_TEXT)},
    {0}};

static const Member baseline_members[] = {
    {MEMBER("time", Baseline, timing, JSON_OBJECT), .members = timing_members},
    {MEMBER("error", Baseline, accuracy.error, JSON_REAL), PRESENT_IF(Baseline, accuracy.present)},
    {0}};

static const Member atomic_members[] = {
    {MEMBER("config", Winner, config, JSON_CONFIG), .required = true},
    {MEMBER("time", Winner, timing, JSON_OBJECT), .members = timing_members},
    {MEMBER("counters", Winner, counters, JSON_OBJECT), .members = counter_members, PRESENT_IF(Winner, counters.present)},
    {MEMBER("error", Winner, accuracy.error, JSON_REAL), PRESENT_IF(Winner, accuracy.present)},
    {MEMBER("throttled", Winner, throttled, JSON_FLAG)},
    {0}};

static const Member search_members[] = {
    {MEMBER("options", Entry, options, JSON_TEXT)},
    {MEMBER("seconds", Entry, search_seconds, JSON_REAL)},
    {MEMBER("trials", Entry, trial_count, JSON_INTEGER)},
    {0}};

const Member entry_members[] = {
    {MEMBER("problem", Entry, problem, JSON_PROBLEM), .required = true},
    {MEMBER("name", Entry, name, JSON_TEXT)},
    {MEMBER("group", Entry, group, JSON_TEXT)},
    {MEMBER("calls", Entry, calls, JSON_INTEGER)},
    {MEMBER("gpu", Entry, gpu, JSON_OBJECT), .members = gpu_members},
    {MEMBER("config", Entry, best.config, JSON_CONFIG), PRESENT_IF(Entry, best.present)},
    {MEMBER("source", Entry, source, JSON_WORD), .words = source_names, .required = true},
    {MEMBER("time", Entry, best.timing, JSON_OBJECT), .members = timing_members},
    {MEMBER("counters", Entry, best.counters, JSON_OBJECT), .members = counter_members, PRESENT_IF(Entry, best.counters.present)},
    {MEMBER("error", Entry, best.accuracy.error, JSON_REAL), PRESENT_IF(Entry, best.accuracy.present)},
    {MEMBER("throttled", Entry, best.throttled, JSON_FLAG)},
    {MEMBER("atomic", Entry, atomic, JSON_OBJECT), .members = atomic_members, PRESENT_IF(Entry, atomic.present)},
    {MEMBER("baseline", Entry, baseline, JSON_OBJECT), .members = baseline_members},
    {MEMBER("predicted_us", Entry, predicted_us, JSON_REAL)},
    {.key = "search", .kind = JSON_OBJECT, .members = search_members},
    {MEMBER("versions", Entry, versions, JSON_OBJECT), .members = version_members},
    {0}};

static const Member median_members[] = {
    {MEMBER("graph_us", Timing, graph.us, JSON_REAL)},
    {MEMBER("alone_us", Timing, alone.us, JSON_REAL)},
    {0}};

static const Member brief_atomic_members[] = {
    {MEMBER("config", Winner, config, JSON_CONFIG_BRIEF)},
    {MEMBER("time", Winner, timing, JSON_OBJECT), .members = median_members},
    {0}};

static const Member brief_baseline_members[] = {
    {MEMBER("time", Baseline, timing, JSON_OBJECT), .members = median_members},
    {0}};

const Member brief_entry_members[] = {
    {MEMBER("problem", Entry, problem, JSON_PROBLEM)},
    {MEMBER("gpu", Entry, gpu, JSON_OBJECT), .members = gpu_identity_members},
    {MEMBER("config", Entry, best.config, JSON_CONFIG_BRIEF), PRESENT_IF(Entry, best.present)},
    {MEMBER("source", Entry, source, JSON_WORD), .words = source_names},
    {MEMBER("time", Entry, best.timing, JSON_OBJECT), .members = median_members},
    {MEMBER("atomic", Entry, atomic, JSON_OBJECT), .members = brief_atomic_members, PRESENT_IF(Entry, atomic.present)},
    {MEMBER("baseline", Entry, baseline, JSON_OBJECT), .members = brief_baseline_members},
    {0}};

const Member trial_members[] = {
    {MEMBER("problem", Trial, problem, JSON_PROBLEM), .required = true},
    {MEMBER("gpu", Trial, gpu, JSON_OBJECT), .members = gpu_identity_members},
    {MEMBER("config", Trial, config, JSON_CONFIG_LINE), .required = true},
    {MEMBER("outcome", Trial, outcome, JSON_WORD), .words = outcome_names, .required = true},
    {MEMBER("reason", Trial, reason, JSON_TEXT)},
    {MEMBER("stage", Trial, stage, JSON_TEXT)},
    {MEMBER("time", Trial, timing, JSON_OBJECT), .members = timing_members},
    {MEMBER("samples", Trial, samples, JSON_INTEGER)},
    {MEMBER("counters", Trial, counters, JSON_OBJECT), .members = counter_members, PRESENT_IF(Trial, counters.present)},
    {MEMBER("predicted_us", Trial, predicted_us, JSON_REAL)},
    {MEMBER("seconds", Trial, seconds, JSON_REAL)},
    {0}};
/* clang-format on */

static Winner without_figures(const Winner *winner) {
    return (Winner){.present = winner->present, .config = winner->config};
}

bool entry_decode(const cJSON *object, Entry *entry, Error *err) {
    memset(entry, 0, sizeof *entry);
    if (!json_decode(entry_members, object, entry, err)) return false;
    if (!entry->best.present && !entry->atomic.present) return error_set(err, ERR_INPUT, "config: missing");
    /* Whatever a file says, `best` gives the same bits on every run and a prediction has no measurements. */
    if (entry->best.present && !config_is_reproducible(&entry->best.config)) {
        if (!entry->atomic.present) entry->atomic = entry->best;
        entry->best = (Winner){0};
    }
    if (entry->source == SOURCE_PREDICTED) {
        entry->best = without_figures(&entry->best);
        entry->atomic = without_figures(&entry->atomic);
        entry->baseline = (Baseline){0};
    }
    return true;
}

char *entry_encode(const Entry *entry, Entry *saved, Error *err) {
    char *text = json_encode(entry_members, entry, err);
    if (!text) return NULL;
    cJSON *object = cJSON_Parse(text);
    bool ok = entry_decode(object, saved, err);
    cJSON_Delete(object);
    if (ok) return text;
    error_prepend(err, "cannot record %s", problem_label(&entry->problem).text);
    free(text);
    return NULL;
}
