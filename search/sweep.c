#include "search/sweep.h"

#include "base/numbers.h"
#include "results/tuned.h"
#include "search/budget.h"
#include "search/describe.h"
#include "search/finals.h"
#include "search/tune.h"

#include <math.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

/* Problems, for each lab, whose seeds compile before their turn. */
enum { LOOKAHEAD = 2, MAX_COMPLAINTS = 20 };

typedef struct {
    const SweepOptions *options;
    const Gpu *gpu;
    Tuned *earlier; /* the file as it was at the start */
    char identity[sizeof((Entry *)0)->options];
    int lab_count, total;
    double began;

    pthread_mutex_t lock; /* for all below */
    SweepResult *result;
    Backlog backlog;
    int next, next_prefetch, done, complaints;
    double busy_until[MAX_LABS];
    double finals_seconds; /* what the last finals took */
    bool gap_is_known[GAP_COUNT];
    Error fatal;
} Sweep;

typedef struct {
    Sweep *sweep;
    Lab *lab;
    int index;
    pthread_t thread;
} Lane;

static void PRINTF_LIKE(2) note(const Sweep *sweep, const char *format, ...) {
    Complaint line;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line.text, sizeof line.text, format, arguments);
    va_end(arguments);
    sweep->options->observer.note(sweep->options->observer.context, line.text);
}

static double deadline(const Sweep *sweep) {
    const SweepOptions *options = sweep->options;
    return options->budget_seconds > 0 && !options->predict ? options->started + options->budget_seconds
                                                            : INFINITY;
}

static void show_progress(const Lane *lane, const Problem *problem) {
    const Sweep *sweep = lane->sweep;
    double now = lane->lab->now(lane->lab);
    double left = sweep->done ? (now - sweep->began) / sweep->done * (sweep->total - sweep->done) : -1;
    if (!isinf(deadline(sweep))) left = fmax(0, deadline(sweep) - now);
    sweep->options->observer.progress(sweep->options->observer.context,
                                      &(Progress){sweep->done, sweep->total, left, problem});
}

static Goal goal_for(const Sweep *sweep, const SweepRow *row) {
    const SweepOptions *options = sweep->options;
    return (Goal){&row->item->problem, sweep->gpu, options->plan,
                  options->pins.pinned ? &options->pins : NULL, true};
}

static void fill_row(SweepRow *row, RowState state, const Entry *entry) {
    const Winner *winner = entry_winner(entry);
    *row = (SweepRow){row->item,           state,          entry->source,         winner->config,
                      entry->predicted_us, winner->timing, entry->baseline.timing};
}

static void set_labels(Entry *entry, const WorkloadItem *item) {
    if (*item->name) label_copy(entry->name, sizeof entry->name, item->name);
    if (*item->group) label_copy(entry->group, sizeof entry->group, item->group);
    entry->calls = item->calls;
}

static bool record_trials(void *context, const Trial *trials, int count, Error *err) {
    const Lane *lane = context;
    Sweep *sweep = lane->sweep;
    pthread_mutex_lock(&sweep->lock);
    for (const Trial *trial = trials; trial < trials + count; trial++) {
        sweep->result->outcomes[trial->outcome]++;
        if (trial->outcome == OUTCOME_OK || trial->outcome == OUTCOME_ILLEGAL) continue;
        if (++sweep->complaints <= MAX_COMPLAINTS)
            note(sweep, "%s", describe_bug(trial, &sweep->options->plan).text);
        if (sweep->complaints == MAX_COMPLAINTS) note(sweep, "any further bugs are only counted and logged");
    }
    show_progress(lane, &trials->problem);
    pthread_mutex_unlock(&sweep->lock);
    return trials_append(trials_path(sweep->options->path).text, trials, count, err);
}

static bool choose_seeds(Sweep *sweep, const SweepRow *row, Seeds *seeds, Error *err) {
    Goal goal = goal_for(sweep, row);
    Neighbours neighbours = {0};
    pthread_mutex_lock(&sweep->lock);
    for (const SweepRow *other = sweep->result->rows; other < sweep->result->rows + sweep->next; other++)
        if (other->state == ROW_TUNED)
            neighbours_offer(&neighbours, goal.problem, &other->item->problem, &other->config);
    pthread_mutex_unlock(&sweep->lock);
    for (int i = 0; i < tuned_count(sweep->earlier); i++) {
        const Entry *other = tuned_entry(sweep->earlier, i);
        if (other->source == SOURCE_MEASURED && other->gpu.arch == sweep->gpu->arch)
            neighbours_offer(&neighbours, goal.problem, &other->problem, &entry_winner(other)->config);
    }
    return seeds_choose(&goal, &neighbours, seeds, err);
}

/* The next waiting row from `*cursor` on, which moves past it; NULL if there is none before `end`. */
static SweepRow *next_waiting(const Sweep *sweep, int *cursor, int end) {
    while (*cursor < MIN(end, sweep->result->count))
        if (sweep->result->rows[(*cursor)++].state == ROW_WAITING) return &sweep->result->rows[*cursor - 1];
    return NULL;
}

/* Gives the compilers work for the time when only the GPU has any. */
static void prefetch(const Lane *lane) {
    Sweep *sweep = lane->sweep;
    for (;;) {
        pthread_mutex_lock(&sweep->lock);
        sweep->next_prefetch = MAX(sweep->next_prefetch, sweep->next);
        const SweepRow *row =
            next_waiting(sweep, &sweep->next_prefetch, sweep->next + LOOKAHEAD * sweep->lab_count);
        Goal goal = row ? goal_for(sweep, row) : (Goal){0};
        pthread_mutex_unlock(&sweep->lock);
        if (!row) return;
        Seeds seeds;
        Error later;
        if (!seeds_choose(&goal, &(Neighbours){0}, &seeds, &later)) continue;
        for (int i = 0; i < seeds.count; i++)
            lane->lab->order(lane->lab, &goal, &seeds.picks[i].config,
                             1 + (double)(row - sweep->result->rows));
    }
}

/* What the machine lacks is said once; any other cause, for each problem. */
static void note_gaps(Sweep *sweep, const Search *search) {
    for (int gap = 0; gap < GAP_COUNT; gap++) {
        const Error *why = &search->gaps[gap];
        if (why->kind == ERR_NONE || sweep->gap_is_known[gap]) continue;
        sweep->gap_is_known[gap] = why->kind == ERR_MISSING;
        note(sweep, "%s are recorded as absent for %s: %s", gap_names[gap],
             why->kind == ERR_MISSING ? "every problem" : problem_label(search->goal.problem).text,
             why->text);
    }
}

/* `*raced` is the file's entry on the way in, and NULL on the way out unless the new one displaces it. */
static bool measure(Lane *lane, const SweepRow *row, double seconds, Entry *entry, const Entry **raced,
                    Error *err) {
    Sweep *sweep = lane->sweep;
    const SweepOptions *options = sweep->options;
    Search search = {.goal = goal_for(sweep, row),
                     .lab = lane->lab,
                     .seconds_allowed = seconds,
                     .count_all = options->counters == COUNT_ALL,
                     .stop = options->stop,
                     .sink = record_trials,
                     .context = lane};
    Seeds seeds;
    bool displaces = false;
    bool ok = choose_seeds(sweep, row, &seeds, err) && tune_search(&search, options->strategy, &seeds, err);
    if (ok && *options->stop) ok = error_set(err, ERR_NONE, "stopped");
    double searched = search_seconds(&search);
    if (ok) prefetch(lane);
    ok = ok && finals_run(&search, *raced, entry, &displaces, err);
    if (!displaces) *raced = NULL;
    entry->source = SOURCE_MEASURED;
    entry->search_seconds = search_seconds(&search);
    entry->trial_count = search.trial_count;

    pthread_mutex_lock(&sweep->lock);
    if (ok) sweep->finals_seconds = entry->search_seconds - searched;
    sweep->result->compile_wait_seconds += search.compile_wait_seconds;
    note_gaps(sweep, &search);
    pthread_mutex_unlock(&sweep->lock);
    search_destroy(&search);
    return ok;
}

static void tune_row(Lane *lane, SweepRow *row, double seconds) {
    Sweep *sweep = lane->sweep;
    Entry entry = {.problem = row->item->problem, .gpu = *sweep->gpu, .versions = lane->lab->versions};
    const Entry *raced = tuned_find(sweep->earlier, &entry.problem, sweep->gpu);
    if (raced) memcpy(entry.name, raced->name, sizeof entry.name);
    if (raced) memcpy(entry.group, raced->group, sizeof entry.group);
    set_labels(&entry, row->item);
    memcpy(entry.options, sweep->identity, sizeof entry.options);
    if (raced && raced->source == SOURCE_PREDICTED) raced = NULL;
    Error err;
    Goal goal = goal_for(sweep, row);
    if (sweep->options->predict && sweep->options->strategy == STRATEGY_REFERENCE)
        tune_compile_reference(lane->lab, &goal);
    bool ok = sweep->options->predict ? tune_predict(lane->lab, goal, &entry, &err)
                                      : measure(lane, row, seconds, &entry, &raced, &err);
    bool saved = ok && tuned_append(sweep->options->path, &entry, raced, &err);

    pthread_mutex_lock(&sweep->lock);
    if (saved) {
        fill_row(row, ROW_TUNED, &entry);
    } else if (ok || err.kind == ERR_SYSTEM || err.kind == ERR_MISSING) {
        sweep->fatal = err; /* the next problem would meet it too */
    } else if (err.kind != ERR_NONE) {
        row->state = ROW_FAILED;
        note(sweep, "%s failed: %s", problem_label(&entry.problem).text, err.text);
    }
    sweep->done += row->state != ROW_WAITING;
    show_progress(lane, &entry.problem);
    pthread_mutex_unlock(&sweep->lock);
}

/* The next problem for this lane, and the seconds that its search may take. */
static SweepRow *claim(const Lane *lane, double *seconds) {
    Sweep *sweep = lane->sweep;
    double now = lane->lab->now(lane->lab), end = deadline(sweep), capacity = 0;
    if (*sweep->options->stop || sweep->fatal.kind != ERR_NONE || (now > end && sweep->done > 0)) return NULL;
    SweepRow *row = next_waiting(sweep, &sweep->next, sweep->result->count);
    *seconds = INFINITY;
    if (!row || isinf(end)) return row;
    sweep->busy_until[lane->index] = now;
    for (int i = 0; i < sweep->lab_count; i++)
        capacity += fmax(0, end - fmax(now, sweep->busy_until[i]));
    double weight = budget_weight(sweep->gpu, &row->item->problem, row->item->calls);
    double share = fmin(budget_share(&sweep->backlog, weight, capacity), end - now);
    sweep->backlog = (Backlog){sweep->backlog.problems - 1, sweep->backlog.weight - weight};
    sweep->busy_until[lane->index] = now + share;
    *seconds = share - sweep->finals_seconds;
    return row;
}

static void *run_lane(void *context) {
    Lane *lane = context;
    for (;;) {
        double seconds;
        pthread_mutex_lock(&lane->sweep->lock);
        SweepRow *row = claim(lane, &seconds);
        pthread_mutex_unlock(&lane->sweep->lock);
        if (!row) return NULL;
        tune_row(lane, row, seconds);
    }
}

/* True if either winner gained its counters. */
static bool count_entry(Search *search, Entry *entry) {
    Winner *winners[] = {&entry->best, &entry->atomic};
    bool gained = false;
    for (int i = 0; i < COUNT_OF(winners); i++) {
        if (!winners[i]->present || winners[i]->counters.present) continue;
        Trial trial = {.config = winners[i]->config};
        if (!search->lab->open(search->lab, &entry->problem, &search->gaps[GAP_COUNTERS])) break;
        search_count_conflicts(search, &trial, 1);
        winners[i]->counters = trial.counters;
        gained |= trial.counters.present;
    }
    return gained;
}

/* Counting waits until all timing is over: the profiler takes 150 ms to start, and skews times while it is
 * on. A sweep that was cut short is caught up with here when it resumes. */
static bool count_winners(Sweep *sweep, Lab *lab, Error *err) {
    const SweepOptions *options = sweep->options;
    if (options->predict || options->counters == COUNT_NONE) return true;
    Tuned *tuned = tuned_load_or_empty(options->path, err);
    bool ok = tuned != NULL;
    const SweepRow *row = sweep->result->rows, *end = row + sweep->result->count;
    for (; ok && row < end && !*options->stop && !sweep->gap_is_known[GAP_COUNTERS]; row++) {
        const Entry *stored = tuned_find(tuned, &row->item->problem, sweep->gpu);
        if (!stored || (row->state != ROW_TUNED && row->state != ROW_KEPT)) continue;
        Search search = {.goal = goal_for(sweep, row), .lab = lab};
        Entry entry = *stored;
        if (count_entry(&search, &entry)) ok = tuned_append(options->path, &entry, stored, err);
        note_gaps(sweep, &search);
    }
    if (tuned) tuned_destroy(tuned);
    return ok;
}

static bool is_finished(const Sweep *sweep, const Entry *entry, const Versions *versions) {
    if (sweep->options->predict && entry->source == SOURCE_MEASURED) return true;
    return strcmp(entry->options, sweep->identity) == 0 &&
           strcmp(entry->versions.generator, versions->generator) == 0;
}

/* Settles, before any tuning, whether the row needs it. */
static bool triage(Sweep *sweep, SweepRow *row, const Versions *versions, Error *err) {
    const SweepOptions *options = sweep->options;
    const Problem *problem = &row->item->problem;
    if (!plan_supports(problem, sweep->gpu, err)) {
        row->state = ROW_REFUSED;
        note(sweep, "%s is passed over: %s", problem_label(problem).text, err->text);
        return true;
    }
    const Entry *earlier = tuned_find(sweep->earlier, problem, sweep->gpu);
    if (earlier && is_finished(sweep, earlier, versions)) {
        fill_row(row, ROW_KEPT, earlier);
        Entry relabelled = *earlier;
        set_labels(&relabelled, row->item);
        bool same = relabelled.calls == earlier->calls && strcmp(relabelled.name, earlier->name) == 0 &&
                    strcmp(relabelled.group, earlier->group) == 0;
        return same || options->predict || tuned_append(options->path, &relabelled, earlier, err);
    }
    Goal goal = goal_for(sweep, row);
    if (sweep->total++ == 0 && !options->predict &&
        !strategy_is_feasible(options->strategy, &goal, options->budget_seconds > 0, err))
        return false;
    sweep->backlog.problems++;
    sweep->backlog.weight += budget_weight(sweep->gpu, problem, row->item->calls);
    return true;
}

static bool prepare(Sweep *sweep, const Workload *workload, const Versions *versions, Error *err) {
    const SweepOptions *options = sweep->options;
    SweepResult *result = sweep->result;
    result->rows = calloc((size_t)workload->count + 1, sizeof *result->rows);
    if (!result->rows) return error_set(err, ERR_SYSTEM, "out of memory");
    sweep->earlier = tuned_load_or_empty(options->path, err);
    if (!sweep->earlier || !describe_options(options, sweep->identity, sizeof sweep->identity, err))
        return false;
    for (int i = 0; i < tuned_skipped_count(sweep->earlier); i++)
        note(sweep, "%s", tuned_skipped_reason(sweep->earlier, i));
    for (int64_t i = MAX(options->shard, 1) - 1; i < workload->count; i += MAX(options->shard_count, 1)) {
        SweepRow *row = &result->rows[result->count++];
        row->item = &workload->items[i];
        if (!triage(sweep, row, versions, err)) return false;
    }
    /* A file that cannot be written is better found out now than after the first problem. */
    return sweep->total == 0 || tuned_compact(options->path, NULL, err);
}

bool sweep_run(const SweepOptions *options, const Workload *workload, Lab *const *labs, int lab_count,
               SweepResult *result, Error *err) {
    *result = (SweepResult){0};
    Sweep sweep = {.options = options,
                   .gpu = &labs[0]->gpu,
                   .lab_count = lab_count,
                   .began = labs[0]->now(labs[0]),
                   .lock = PTHREAD_MUTEX_INITIALIZER,
                   .result = result,
                   .finals_seconds = 0.2};
    bool ok = prepare(&sweep, workload, &labs[0]->versions, err);
    if (ok) {
        Lane lanes[MAX_LABS] = {{.sweep = &sweep, .lab = labs[0]}};
        int started = 1;
        /* Where a thread cannot start, the other lanes take its problems. */
        for (; started < MIN(lab_count, sweep.total); started++) {
            lanes[started] = (Lane){.sweep = &sweep, .lab = labs[started], .index = started};
            if (pthread_create(&lanes[started].thread, NULL, run_lane, &lanes[started]) != 0) break;
        }
        run_lane(&lanes[0]);
        for (int i = 1; i < started; i++)
            pthread_join(lanes[i].thread, NULL);
    }
    if (sweep.earlier) tuned_destroy(sweep.earlier);
    for (int i = 0; i < result->count; i++)
        result->states[result->rows[i].state]++;
    ok = ok && (sweep.fatal.kind != ERR_NONE || count_winners(&sweep, labs[0], err)) &&
         tuned_compact(options->path, NULL, err);
    if (sweep.fatal.kind != ERR_NONE) *err = sweep.fatal;
    return ok && sweep.fatal.kind == ERR_NONE;
}
