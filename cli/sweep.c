/* mmtune sweep: tunes problems and records the winners. */
#include "search/sweep.h"
#include "base/clock.h"
#include "cli/tuning.h"
#include "search/table.h"

#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

enum { BAR_WIDTH = 20 };

typedef struct {
    bool terminal, bar_is_up;
    double shown_at;
    int shown_done;
} Display;

static void clear_bar(Display *display) {
    if (display->bar_is_up) fputs("\r\033[K", stderr);
    display->bar_is_up = false;
}

static void show_note(void *display, const char *text) {
    clear_bar(display);
    fprintf(stderr, "mmtune: %s\n", text);
}

/* A terminal gets a bar; a log gets a line now and then. */
static void show_progress(void *context, const Progress *progress) {
    Display *display = context;
    double now = clock_seconds();
    if (display->terminal ? now - display->shown_at < 0.1
                          : now - display->shown_at < 5 || progress->done == display->shown_done)
        return;
    display->shown_at = now;
    display->shown_done = progress->done;
    if (display->terminal) {
        int filled = BAR_WIDTH * progress->done / progress->total;
        fprintf(stderr, "\r\033[K[%.*s%*s] ", filled, "####################", BAR_WIDTH - filled, "");
        display->bar_is_up = true;
    }
    fprintf(stderr, "%d/%d", progress->done, progress->total);
    int left = (int)(progress->seconds_left < 1e9 ? progress->seconds_left : 1e9);
    if (progress->seconds_left >= 0) fprintf(stderr, ", %d:%02d left", left / 60, left % 60);
    fprintf(stderr, "  %.30s%s", problem_label(progress->problem).text, display->terminal ? "" : "\n");
}

static void show_totals(const SweepOptions *options, const SweepResult *result, const Labs *labs) {
    const int *states = result->states;
    fprintf(stderr, "%s: %d %s, %d skipped as finished already", options->path, states[ROW_TUNED],
            options->predict ? "predicted" : "tuned", states[ROW_KEPT]);
    if (states[ROW_REFUSED]) fprintf(stderr, ", %d unsupported", states[ROW_REFUSED]);
    if (states[ROW_FAILED]) fprintf(stderr, ", %d failed", states[ROW_FAILED]);
    fprintf(stderr, ", in %.1f s\n", clock_seconds() - options->started);
    if (options->predict || states[ROW_TUNED] + states[ROW_FAILED] == 0) return;
    fputs("trials:", stderr);
    for (int i = 0; i < OUTCOME_COUNT; i++)
        fprintf(stderr, "%s %" PRId64 " %s", i ? "," : "", result->outcomes[i], outcome_names[i]);
    fprintf(stderr, "\nseconds on %d GPU%s: waiting for compiles %.2f", labs->count,
            labs->count == 1 ? "" : "s", result->compile_wait_seconds);
    for (int phase = 0; phase < PHASE_COUNT; phase++)
        fprintf(stderr, ", %s %.2f", phase_names[phase], labs_seconds(labs, (Phase)phase));
    fputc('\n', stderr);
}

static bool verdict(const SweepOptions *options, const SweepResult *result, Error *err) {
    const int *states = result->states;
    if (result->outcomes[OUTCOME_WRONG])
        return error_set(
            err, ERR_INTERNAL,
            "%" PRId64 " candidates gave wrong results and were rejected; the commands above reproduce them",
            result->outcomes[OUTCOME_WRONG]);
    if (states[ROW_WAITING])
        return error_set(err, ERR_SYSTEM, "%s with %d of %d problems left; the same command resumes",
                         *options->stop ? "interrupted" : "the budget ran out", states[ROW_WAITING],
                         result->count);
    if (states[ROW_FAILED])
        return error_set(err, ERR_ILLEGAL, "%d of %d problems failed", states[ROW_FAILED], result->count);
    if (states[ROW_REFUSED] && states[ROW_REFUSED] == result->count)
        return error_set(err, ERR_UNSUPPORTED, "no problem is supported on this GPU");
    return true;
}

static bool sweep(SweepOptions *options, const Workload *workload, const Labs *labs, Error *err) {
    Display display = {.terminal = isatty(STDERR_FILENO)};
    display.shown_at = display.terminal ? 0 : clock_seconds();
    options->observer = (Observer){show_note, show_progress, &display};
    options->stop = interrupts_catch();
    SweepResult result;
    bool ok = sweep_run(options, workload, labs->labs, labs->count, &result, err);
    clear_bar(&display);
    if (ok) {
        table_write(&result, &labs->labs[0]->gpu, stdout);
        fflush(stdout);
        show_totals(options, &result, labs);
    }
    ok = ok && verdict(options, &result, err);
    free(result.rows);
    return ok;
}

static bool option_shard(const char *text, void *target, Error *err) {
    SweepOptions *options = target;
    char *end;
    long shard = strtol(text, &end, 10), count = *end == '/' ? strtol(end + 1, &end, 10) : 0;
    if (*end || shard < 1 || shard > count || count > INT_MAX)
        return error_set(err, ERR_USAGE, "'%.40s' is not I/N with I from 1 to N, such as 2/8", text);
    options->shard = (int)shard;
    options->shard_count = (int)count;
    return true;
}

static bool run(CommandLine *line, Error *err) {
    SweepOptions o = {
        .path = "tuned.json", .plan = {DEFAULT_WORKSPACE_BYTES, false}, .started = clock_seconds()};
    Choice strategy = {strategy_names, STRATEGY_COUNT, STRATEGY_GUIDED};
    Choice counters = {counter_mode_names, COUNT_MODES, COUNT_WINNER};
    Gpu gpu = {0};
    const Option options[] = {
        {"output", 'o', "FILE", "where the winners go (default tuned.json)", option_text, &o.path},
        OPTION_SET(&o.pins),
        {"strategy", 0, "NAME", "guided (default), exhaustive, or reference: a wide sample, then climbing",
         option_choice, &strategy},
        {"budget", 0, "SECONDS", "time for the whole command; a larger one searches wider", option_positive,
         &o.budget_seconds},
        {"counters", 0, "WHICH", "count bank conflicts for the winner (default), all or none", option_choice,
         &counters},
        {"shard", 0, "I/N", "tune only every Nth problem, starting with the Ith", option_shard, &o},
        {"predict", 0, NULL, "measure nothing: rank by the cost model and compile each pick", option_flag,
         &o.predict},
        OPTION_GPU(&gpu),
        OPTION_WORKSPACE(&o.plan),
        OPTION_WATCHDOG(&o.plan),
        {0},
    };
    WorkloadOptions flags = {0};
    Workload workload = {0};
    if (!options_parse(line, options, &flags, err) || !arguments_to_workload(line, 0, &flags, &workload, err))
        return false;
    o.strategy = (Strategy)strategy.chosen;
    o.counters = (CounterMode)counters.chosen;

    Labs labs = {0};
    WorkerOptions worker = {.plan = o.plan, .baseline = true, .counters = o.counters != COUNT_NONE};
    bool ok = o.predict ? target_choose(&gpu, err) && labs_open_compilers(&labs, &gpu, err)
                        : target_open_gpus(&labs, &worker, workload.count, &gpu, err);
    ok = ok && sweep(&o, &workload, &labs, err);
    labs_close(&labs);
    workload_free(&workload);
    return ok;
}

const Command command_sweep = {
    .name = "sweep",
    .usage = "PROBLEM... [options]",
    .summary = "find each problem's fastest kernel, and record it in a tuned file",
    .example = "mmtune sweep 16x4096x4096 shapes.csv --dtype fp16 -o tuned.json",
    .min_arguments = 1,
    .max_arguments = INT_MAX,
    .run = run,
};
