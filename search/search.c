#include "search/search.h"

#include "base/numbers.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

const char *const gap_names[GAP_COUNT] = {"cuBLASLt's times", "bank conflicts"};

enum { SCREEN_BATCH = 16 };

void search_destroy(Search *search) {
    free(search->points);
    free(search->slots);
}

double search_seconds(const Search *search) {
    return search->lab->now(search->lab) - search->started;
}

bool search_is_over(const Search *search) {
    return *search->stop || search->count >= SEARCH_MAX_POINTS ||
           (search->fastest.us > 0 && search_seconds(search) > search->seconds_allowed);
}

static int *slot_of(const Search *search, const Config *config) {
    size_t mask = 2 * (size_t)search->capacity - 1;
    for (size_t at = XXH3_64bits(config, sizeof *config);; at++) {
        int *slot = &search->slots[at & mask];
        if (!*slot || memcmp(&search->points[*slot - 1].config, config, sizeof *config) == 0) return slot;
    }
}

Point *search_find(const Search *search, const Config *config) {
    int slot = search->count ? *slot_of(search, config) : 0;
    return slot ? &search->points[slot - 1] : NULL;
}

static bool add_point(Search *search, const Config *config, Error *err) {
    if (!search->points || search->count == search->capacity) {
        size_t capacity = (size_t)MAX(256, 2 * search->capacity);
        Point *points = realloc(search->points, capacity * sizeof *points);
        if (points) search->points = points;
        int *slots = points ? calloc(2 * capacity, sizeof *slots) : NULL;
        if (!slots) return error_set(err, ERR_SYSTEM, "out of memory after %d trials", search->count);
        free(search->slots);
        search->slots = slots;
        search->capacity = (int)capacity;
        for (int i = 0; i < search->count; i++)
            *slot_of(search, &points[i].config) = i + 1;
    }
    search->points[search->count] = (Point){*config, INFINITY};
    *slot_of(search, config) = ++search->count;
    return true;
}

Trial search_trial(const Search *search, const Pick *pick, const char *stage) {
    Trial trial = {.problem = *search->goal.problem,
                   .gpu = *search->goal.gpu,
                   .config = pick->config,
                   .predicted_us = pick->us};
    snprintf(trial.stage, sizeof trial.stage, "%s", stage);
    return trial;
}

bool search_build(Search *search, Trial *trial, Error *err) {
    double before = search_seconds(search);
    bool built = search->lab->build(search->lab, &search->goal, &trial->config, err);
    search->compile_wait_seconds += search_seconds(search) - before;
    if (built) return true;
    if (err->kind != ERR_ILLEGAL && err->kind != ERR_INTERNAL) return false;
    /* Code that does not compile is as much the generator's fault as code that computes the wrong thing. */
    trial->outcome = err->kind == ERR_ILLEGAL ? OUTCOME_ILLEGAL : OUTCOME_WRONG;
    snprintf(trial->reason, sizeof trial->reason, "%.255s", err->text);
    return true;
}

void search_count_conflicts(Search *search, Trial *trials, int count) {
    Error *gap = &search->gaps[GAP_COUNTERS];
    for (int i = 0; i < count && gap->kind == ERR_NONE; i++) {
        /* A copy, since what befalls a kernel under the profiler does not undo its checks. */
        Trial profiled = trials[i];
        Error why;
        if (profiled.outcome != OUTCOME_OK) continue;
        if (!search->lab->count_conflicts(search->lab, &profiled, 1, &why))
            *gap = why;
        else if (profiled.outcome != OUTCOME_OK)
            error_format(gap, ERR_CUDA, "%s", profiled.reason);
        else
            trials[i].counters = profiled.counters;
    }
}

bool search_report(Search *search, Trial *trials, int count, Error *err) {
    for (Trial *trial = trials; trial < trials + count; trial++) {
        trial->seconds = search_seconds(search);
        if (trial->outcome != OUTCOME_OK)
            error_format(&search->last_failure, ERR_ILLEGAL, "%s: %s", outcome_names[trial->outcome],
                         trial->reason);
    }
    search->trial_count += count;
    return count == 0 || search->sink(search->context, trials, count, err);
}

static void keep_faster(Pick *record, const Pick *pick) {
    if (record->us == 0 || pick->us < record->us) *record = *pick;
}

static bool screen(Search *search, Trial *trials, int count, Error *err) {
    if (count == 0) return true;
    if (!search->lab->screen(search->lab, trials, count, search->fastest_reproducible.us, err)) return false;
    if (search->count_all) search_count_conflicts(search, trials, count);
    for (const Trial *trial = trials; trial < trials + count; trial++) {
        if (trial->outcome != OUTCOME_OK) continue;
        Pick measured = {trial->config, timing_sum_us(&trial->timing)};
        search_find(search, &trial->config)->sum_us = measured.us;
        shortlist_add(&search->leaders, &measured);
        keep_faster(&search->fastest, &measured);
        if (config_is_reproducible(&trial->config)) keep_faster(&search->fastest_reproducible, &measured);
    }
    return search_report(search, trials, count, err);
}

void search_order(const Search *search, const Pick *picks, int count) {
    for (int i = 0; i < count; i++)
        if (!search_find(search, &picks[i].config))
            search->lab->order(search->lab, &search->goal, &picks[i].config, 0);
}

static bool try_pass(Search *search, const Pick *picks, int count, bool only_built, const char *stage,
                     Error *err) {
    Trial batch[SCREEN_BATCH];
    int waiting = 0;
    for (const Pick *pick = picks; pick < picks + count && !search_is_over(search); pick++) {
        if (search_find(search, &pick->config)) continue;
        if (only_built && !search->lab->is_built(search->lab, &search->goal, &pick->config)) continue;
        Trial *trial = &batch[waiting];
        *trial = search_trial(search, pick, stage);
        if (!add_point(search, &pick->config, err) || !search_build(search, trial, err)) return false;
        if (trial->outcome == OUTCOME_OK)
            waiting++;
        else if (!search_report(search, trial, 1, err))
            return false;
        if (waiting < SCREEN_BATCH && search_seconds(search) <= search->seconds_allowed) continue;
        if (!screen(search, batch, waiting, err)) return false;
        waiting = 0;
    }
    return screen(search, batch, waiting, err);
}

bool search_try(Search *search, const Pick *picks, int count, const char *stage, Error *err) {
    for (int done = 0; done < count && !search_is_over(search); done += SEARCH_BATCH) {
        int some = MIN(SEARCH_BATCH, count - done);
        search_order(search, picks + done, some);
        /* The GPU times what is ready while the rest compile. */
        if (!try_pass(search, picks + done, some, true, stage, err) ||
            !try_pass(search, picks + done, some, false, stage, err))
            return false;
    }
    return true;
}
