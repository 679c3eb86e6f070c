/* mmtune bench: checks and times a tuned file's kernels afresh, run by libmmtune as a program would run them.
 */
#include "base/numbers.h"
#include "cli/options.h"
#include "cli/tuned_file.h"
#include "cli/tuning.h"
#include "deploy/convert.h"
#include "measure/baseline.h"
#include "measure/candidate.h"
#include "measure/check.h"
#include "measure/report.h"
#include "measure/versions.h"

#include <stdlib.h>
#include <string.h>

static const char *const match_names[] = {
    [MMTUNE_EXACT] = "exact", [MMTUNE_NEARBY] = "nearby", [MMTUNE_PREDICTED] = "predicted"};

typedef struct {
    const char *output;
    bool allow_atomic;
    PlanOptions plan_options;
    Tuned *tuned, *earlier_output;
    mmtune_library *library;
    Workload workload;
    CompilePool *pool;
    Rig rig;
    Health health;
    Rival *rival;
    Versions versions;
    Entry *results;
    int result_count;
} Bench;

static bool library_check(mmtune_status status, Error *err) {
    return status == MMTUNE_OK || error_set(err, ERR_INPUT, "%s", mmtune_last_error());
}

static bool enqueue(void *plan, const Call *call, CUstream stream, Error *err) {
    mmtune_args args = call_to_public(call, mmtune_plan_describe(plan)->workspace_bytes);
    return library_check(mmtune_run(plan, &args, stream), err);
}

/* With no PROBLEM, the file's entries for this GPU; or all of them, if it has none. */
static bool list_entries(Bench *bench, Error *err) {
    for (int any_gpu = 0; any_gpu < 2 && bench->workload.count == 0; any_gpu++) {
        for (int i = 0; i < tuned_count(bench->tuned); i++) {
            const Entry *entry = tuned_entry(bench->tuned, i);
            if ((any_gpu || gpu_compare(&entry->gpu, &bench->rig.gpu) == 0) &&
                !workload_add(&bench->workload, &entry->problem, entry->name, entry->group, entry->calls,
                              err))
                return false;
        }
    }
    return bench->workload.count > 0 || error_set(err, ERR_INPUT, "the file has no entries; name a PROBLEM");
}

/* The library compiles one kernel at a time, so the entries' are put in the cache on all cores. */
static void precompile(Bench *bench, const Problem *problem, bool wait) {
    const Entry *entry = tuned_find(bench->tuned, problem, &bench->rig.gpu);
    if (entry)
        candidate_compile(bench->pool, problem, &entry_winner(entry)->config, &bench->rig.gpu,
                          &bench->plan_options, wait);
}

static Winner *slot_for(Entry *entry, const Config *config) {
    return config_is_reproducible(config) ? &entry->best : &entry->atomic;
}

static bool measure(Bench *bench, mmtune_plan *plan, Entry *result, Error *err) {
    const mmtune_plan_info *info = mmtune_plan_describe(plan);
    Runner runner = {enqueue, plan, (int64_t)info->workspace_bytes, NO_SUSPECT};
    Winner winner = {.present = true};
    Operands operands;
    Verdict verdict;
    if (!config_parse(info->config, &winner.config, err) ||
        !operands_create(&operands, &bench->rig, &result->problem, err) ||
        !check_thoroughly(&operands, &runner, &verdict, err))
        return false;
    if (verdict.wrong)
        return error_set(err, ERR_INTERNAL, "WRONG RESULT from %s: %s", info->config, verdict.reason);

    Contender ours = {.runner = &runner};
    Timing screened;
    if (!rival_screen(bench->rival, &operands, &screened, err) ||
        !rival_race(bench->rival, &operands, &ours, 1, &rule_equal, &result->baseline, &winner.throttled,
                    err))
        return false;
    winner.timing = contender_timing(&ours);
    winner.accuracy = (Accuracy){true, verdict.error};
    *slot_for(result, &winner.config) = winner;
    return true;
}

/* Where the output already has this very config, its figures are renewed and the rest of its entry is kept.
 */
static bool save(const Bench *bench, const Entry *result, Error *err) {
    const Entry *earlier = tuned_find(bench->earlier_output, &result->problem, &result->gpu);
    if (!earlier || earlier->source != SOURCE_MEASURED) return tuned_append(bench->output, result, NULL, err);
    Entry renewed = *earlier;
    const Winner *fresh = entry_winner(result);
    Winner *slot = slot_for(&renewed, &fresh->config);
    if (!slot->present || memcmp(&slot->config, &fresh->config, sizeof(Config)) != 0)
        return tuned_append(bench->output, result, NULL, err);
    slot->timing = fresh->timing;
    slot->accuracy = fresh->accuracy;
    slot->throttled = fresh->throttled;
    renewed.baseline = result->baseline;
    return tuned_append(bench->output, &renewed, earlier, err);
}

static bool bench_problem(Bench *bench, const WorkloadItem *item, Error *err) {
    Entry *result = &bench->results[bench->result_count];
    *result = (Entry){.problem = item->problem,
                      .calls = item->calls,
                      .gpu = bench->rig.gpu,
                      .versions = bench->versions,
                      .source = SOURCE_MEASURED};
    snprintf(result->name, sizeof result->name, "%s", item->name);
    snprintf(result->group, sizeof result->group, "%s", item->group);

    precompile(bench, &item->problem, true);
    mmtune_problem problem = problem_to_public(&item->problem);
    mmtune_plan *plan = NULL;
    if (!library_check(mmtune_plan_create(bench->library, &problem, &plan), err)) return false;
    const mmtune_plan_info *info = mmtune_plan_describe(plan);
    if (info->note[0]) fprintf(stderr, "%s: %s\n", problem_label(&item->problem).text, info->note);
    bool ok = measure(bench, plan, result, err);
    if (ok) {
        report_csv_row(result, match_names[info->match], stdout);
        fflush(stdout);
        bench->result_count++;
    }
    mmtune_plan_destroy(plan);
    return ok && (!bench->output || save(bench, result, err));
}

static bool bench_all(Bench *bench, Error *err) {
    int count = bench->workload.count, failures = 0;
    bench->results = calloc((size_t)count, sizeof(Entry));
    if (!bench->results) return error_set(err, ERR_SYSTEM, "out of memory");
    for (int i = 0; i < count; i++)
        precompile(bench, &bench->workload.items[i].problem, false);
    report_csv_header(stdout);
    for (int i = 0; i < count && !bench->health.lost; i++) {
        if (bench_problem(bench, &bench->workload.items[i], err)) continue;
        fprintf(stderr, "%s: %s\n", problem_label(&bench->workload.items[i].problem).text, err->text);
        failures++;
    }
    if (bench->result_count > 0) report_groups(bench->results, bench->result_count, stderr);
    if (bench->output && bench->result_count > 0 && !tuned_compact(bench->output, NULL, err)) return false;
    if (bench->health.lost)
        return error_set(err, ERR_CUDA, "stopped after %d of %d problems: a kernel faulted or hung",
                         bench->result_count, count);
    return failures == 0 || error_set(err, ERR_INPUT, "%d of %d problems failed", failures, count);
}

static bool open_files(Bench *bench, const char *path, Error *err) {
    /* To the library a limit of 0 means the default, and one byte holds no workspace either. */
    mmtune_options options = {.allow_atomic = bench->allow_atomic,
                              .workspace_limit = (size_t)MAX(bench->plan_options.workspace_limit, 1)};
    bench->tuned = load_and_report(path, err);
    if (!bench->tuned || !library_check(mmtune_open(path, &options, &bench->library), err)) return false;
    if (bench->output) bench->earlier_output = tuned_load_or_empty(bench->output, err);
    return !bench->output || bench->earlier_output;
}

static bool open_gpu(Bench *bench, Error *err) {
    if (!rig_create(&bench->rig, 0, bench->plan_options.workspace_limit, &bench->health, err) ||
        !versions_query(&bench->versions, err) ||
        !rival_version(bench->versions.cublaslt, sizeof bench->versions.cublaslt, err))
        return false;
    bench->rival = rival_create(err);
    bench->pool = bench->rival ? pool_create(0, err) : NULL;
    return bench->pool != NULL;
}

static void close_all(Bench *bench) {
    if (bench->pool) pool_destroy(bench->pool);
    if (!bench->health.lost) { /* else unloading would wait for a kernel that hangs */
        rival_destroy(bench->rival);
        mmtune_close(bench->library);
    }
    rig_destroy(&bench->rig);
    tuned_destroy(bench->tuned);
    tuned_destroy(bench->earlier_output);
    workload_free(&bench->workload);
    free(bench->results);
}

static bool run(CommandLine *line, Error *err) {
    Bench bench = {.plan_options.workspace_limit = DEFAULT_WORKSPACE_BYTES};
    WorkloadOptions flags = {0};
    const Option options[] = {
        {"output", 'o', "FILE", "also record the fresh figures in this tuned file", option_text,
         &bench.output},
        {"atomic", 0, NULL, "use atomic reductions where they are faster", option_flag, &bench.allow_atomic},
        OPTION_WORKSPACE(&bench.plan_options),
        {0},
    };
    if (!options_parse(line, options, &flags, err)) return false;
    bool ok = open_files(&bench, line->arguments[0], err) &&
              (line->count == 1 || arguments_to_workload(line, 1, &flags, &bench.workload, err)) &&
              open_gpu(&bench, err) && list_entries(&bench, err) && bench_all(&bench, err);
    close_all(&bench);
    return ok;
}

const Command command_bench = {
    .name = "bench",
    .usage = "TUNED.json [PROBLEM...] [options]",
    .summary = "check and time a tuned file's kernels again beside cuBLASLt, through libmmtune",
    .example = "mmtune bench tuned.json > bench.csv",
    .min_arguments = 1,
    .max_arguments = INT_MAX,
    .run = run,
};
