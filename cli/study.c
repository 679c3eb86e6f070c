/* mmtune study: what one or two knobs do to one problem. */
#include "search/study.h"
#include "base/files.h"
#include "cli/tuning.h"
#include "plots/plots.h"
#include "search/describe.h"
#include "search/explain.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static bool option_vary(const char *text, void *target, Error *err) {
    Study *study = target;
    for (;; text++) {
        char name[64];
        size_t length = strcspn(text, ",");
        snprintf(name, sizeof name, "%.*s", (int)length, text);
        const Knob *knob = knob_find(name, err);
        if (!knob) return false;
        for (int i = 0; i < study->knob_count; i++)
            if (study->varied[i] == knob) return error_set(err, ERR_USAGE, "%s is named twice", knob->name);
        if (study->knob_count == STUDY_MAX_KNOBS)
            return error_set(err, ERR_USAGE, "at most %d knobs can vary", STUDY_MAX_KNOBS);
        study->varied[study->knob_count++] = knob;
        text += length;
        if (!*text) return true;
    }
}

typedef struct {
    const PlanOptions *plan;
    int wrong;
} Bugs;

static bool report_bugs(void *context, const Trial *trials, int count, Error *err) {
    (void)err;
    Bugs *bugs = context;
    for (const Trial *trial = trials; trial < trials + count; trial++) {
        bugs->wrong += trial->outcome == OUTCOME_WRONG;
        if (trial->outcome != OUTCOME_OK && trial->outcome != OUTCOME_ILLEGAL)
            fprintf(stderr, "mmtune: %s\n", describe_bug(trial, bugs->plan).text);
    }
    return true;
}

static bool predict(Study *study, const Goal *goal, Error *err) {
    Pick base;
    if (!explain_choose(goal, &base, err)) return false;
    study_complete(study, goal, &base.config);
    return true;
}

static bool measure(Study *study, const Goal *goal, Lab *lab, Bugs *bugs, Error *err) {
    static const atomic_bool never = false;
    Search search = {.goal = *goal,
                     .lab = lab,
                     .seconds_allowed = INFINITY,
                     .stop = &never,
                     .sink = report_bugs,
                     .context = bugs};
    fprintf(stderr, "measuring %d points\n", study->point_count);
    bool ok = study_measure(study, &search, err);
    for (int gap = 0; gap < GAP_COUNT; gap++)
        if (search.gaps[gap].kind != ERR_NONE)
            fprintf(stderr, "mmtune: %s are recorded as absent: %s\n", gap_names[gap], search.gaps[gap].text);
    search_destroy(&search);
    return ok;
}

static void print_point(const Study *study, const StudyPoint *point) {
    for (int k = 0; k < study->knob_count; k++)
        printf("%-14s ", knob_format(study->varied[k], knob_get(study->varied[k], &point->config)).text);
    if (*point->reason) {
        puts(point->reason);
        return;
    }
    printf("%12.2f %9d", point->predicted_us, point->blocks_per_sm);
    if (time_present(point->timing.graph))
        printf(" %10.2f %10.2f", point->timing.graph.us, point->timing.alone.us);
    if (point->counters.present)
        printf(" %10lld", (long long)point->counters.load_conflicts + point->counters.store_conflicts);
    putchar('\n');
}

static bool publish(const Study *study, bool measured, const char *directory, Error *err) {
    for (int k = 0; k < study->knob_count; k++)
        printf("%-14s ", study->varied[k]->name);
    printf("predicted us blocks/SM%s\n", measured ? "   graph us   alone us  conflicts" : "");
    for (int i = 0; i < study->point_count; i++)
        print_point(study, &study->points[i]);
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/study.csv", directory);
    return study_write(study, path, err) &&
           plots_draw(&(Report){.studies = study, .study_count = 1}, directory, err);
}

static bool run(CommandLine *line, Error *err) {
    Study study = {0};
    Pins pins = {0};
    Gpu gpu = {0};
    Problem problem;
    Goal goal = {&problem, &gpu, {DEFAULT_WORKSPACE_BYTES, false}, NULL, true};
    const char *directory = NULL;
    bool predicts = false;
    const Option options[] = {
        {"vary", 0, "KNOB[,KNOB]", "the knobs to study; --set can list their values", option_vary, &study},
        {"output", 'o', "DIR", "where study.csv and the figures go", option_text, &directory},
        OPTION_SET(&pins),
        {"predict", 0, NULL, "measure nothing: give the cost model's figures", option_flag, &predicts},
        OPTION_GPU(&gpu),
        OPTION_WORKSPACE(&goal.options),
        OPTION_WATCHDOG(&goal.options),
        {0},
    };
    WorkloadOptions flags = {0};
    if (!options_parse(line, options, &flags, err)) return false;
    if (!study.knob_count || !directory)
        return error_set(err, ERR_USAGE, "study needs --vary KNOB[,KNOB] and -o DIR");
    if (!arguments_to_problem(line, &flags, &problem, err)) return false;
    if (pins.pinned) goal.pins = &pins;

    Labs labs = {0};
    Bugs bugs = {&goal.options, 0};
    WorkerOptions worker = {.plan = goal.options, .baseline = true, .counters = true};
    bool ok = predicts ? target_choose(&gpu, err) : target_open_gpus(&labs, &worker, 1, &gpu, err);
    if (ok && !predicts) gpu = labs.labs[0]->gpu;
    ok = ok && plan_supports(&problem, &gpu, err) && study_lay_out(&study, &goal, err) &&
         directory_create(directory, err) &&
         (predicts ? predict(&study, &goal, err) : measure(&study, &goal, labs.labs[0], &bugs, err));
    labs_close(&labs);
    ok = ok && publish(&study, !predicts, directory, err);
    free(study.points);
    return ok &&
           (!bugs.wrong || error_set(err, ERR_INTERNAL, "%d candidates gave wrong results", bugs.wrong));
}

const Command command_study = {
    .name = "study",
    .usage = "PROBLEM --vary KNOB[,KNOB] -o DIR [options]",
    .summary = "measure what one or two knobs do to a problem, with counters and figures",
    .example = "mmtune study 128x128x32768 --vary split_k,reduction -o study",
    .min_arguments = 1,
    .max_arguments = 1,
    .run = run,
};
