#include "search/finals.h"

#include "base/numbers.h"

#include <math.h>
#include <string.h>

enum { REPRODUCIBLE_FINALISTS = 3, MAX_RACES = 64, LONG_CALL_US = 40 };

/* Screening is a few samples, so anything this near the lead may truly be ahead. */
static const double contention = 1.04;

static bool is_entered(const Race *race, const Config *config) {
    for (int i = 0; i < race->count; i++)
        if (memcmp(&race->trials[i].config, config, sizeof *config) == 0) return true;
    return false;
}

static bool enter(Search *search, Race *race, const Config *config, Error *err) {
    Goal goal = search->goal;
    goal.pins = NULL;
    Pick pick;
    if (!model_price(&goal, config, &pick, err) || is_entered(race, &pick.config)) return true;
    Trial *trial = &race->trials[race->count];
    *trial = search_trial(search, &pick, "race");
    if (!search_build(search, trial, err)) return false;
    if (trial->outcome != OUTCOME_OK) return search_report(search, trial, 1, err);
    race->count++;
    return true;
}

/* Whether a finalist differs from this config only in knobs that a race cannot judge better than screening
 * did. A long call is throttled in a race, which reorders kernels; a short one gains or loses by pdl in a
 * graph. */
static bool has_twin(const Search *search, const Race *race, const Point *point) {
    for (const Trial *trial = race->trials; trial < race->trials + race->count; trial++) {
        bool twin = configs_share_kernel(&search->goal, &trial->config, &point->config);
        for (const Knob *knob = knobs; knob < knobs + KNOB_COUNT && point->sum_us < 2 * LONG_CALL_US; knob++)
            twin &=
                knob_in(knob, HINT_KNOBS) || knob_get(knob, &trial->config) == knob_get(knob, &point->config);
        if (twin) return true;
    }
    return false;
}

static const Point *fastest_left(const Search *search, const Race *race, bool reproducible) {
    const Point *best = NULL;
    for (const Point *point = search->points; point < search->points + search->count; point++)
        if (point->sum_us < (best ? best->sum_us : INFINITY) &&
            config_is_reproducible(&point->config) == reproducible && !has_twin(search, race, point))
            best = point;
    return best;
}

/* Screening launches in a stream, which shows neither what pdl=exit costs in a graph nor all that it gains.
 */
static bool enter_with_other_pdl(Search *search, Race *race, const Point *leader, Error *err) {
    if (leader->sum_us > 2 * LONG_CALL_US || pins_include(search->goal.pins, KNOB_OF(pdl))) return true;
    Config other = leader->config;
    other.pdl = other.pdl == PDL_EXIT ? PDL_EARLY : PDL_EXIT;
    const Point *screened = search_find(search, &other);
    bool hopeless = screened && screened->sum_us > leader->sum_us * contention + 1;
    return hopeless || enter(search, race, &other, err);
}

static bool enter_leaders(Search *search, Race *race, Error *err) {
    double limit_us = INFINITY;
    for (int i = 0; i < REPRODUCIBLE_FINALISTS && race->count < REPRODUCIBLE_FINALISTS; i++) {
        const Point *point = fastest_left(search, race, true);
        if (!point || point->sum_us > limit_us) break;
        limit_us = fmin(limit_us, point->sum_us * contention);
        if (!enter(search, race, &point->config, err) ||
            (i == 0 && !enter_with_other_pdl(search, race, point, err)))
            return false;
    }
    const Point *atomic = fastest_left(search, race, false);
    return !atomic || atomic->sum_us > limit_us / sqrt(contention) ||
           enter(search, race, &atomic->config, err);
}

/* The index of the fastest that passed, or -1. */
static int race_winner(const Race *race, bool reproducible) {
    int best = -1;
    for (int i = 0; i < race->count; i++) {
        const Trial *trial = &race->trials[i];
        if (trial->outcome == OUTCOME_OK && config_is_reproducible(&trial->config) == reproducible &&
            (best < 0 || timing_sum_us(&trial->timing) < timing_sum_us(&race->trials[best].timing)))
            best = i;
    }
    return best;
}

static bool run_race(Search *search, const Entry *earlier, Race *race, Error *err) {
    *race = (Race){0};
    if (!enter_leaders(search, race, err)) return false;
    if (earlier && earlier->best.present && !enter(search, race, &earlier->best.config, err)) return false;
    if (earlier && earlier->atomic.present && !enter(search, race, &earlier->atomic.config, err))
        return false;
    return race->count == 0 || search->lab->race(search->lab, race, err);
}

/* Takes those that failed the thorough checks out of the running, and says whether there were any. */
static bool disqualify(Search *search, const Race *race) {
    bool any = false;
    for (const Trial *trial = race->trials; trial < race->trials + race->count; trial++) {
        Point *point = trial->outcome == OUTCOME_OK ? NULL : search_find(search, &trial->config);
        if (point) point->sum_us = INFINITY;
        any = any || point;
    }
    return any;
}

static Winner crown(const Race *race, int index) {
    if (index < 0) return (Winner){0};
    const Trial *trial = &race->trials[index];

    return (Winner){true,           trial->config, trial->timing, trial->counters, race->accuracy[index],
                    race->throttled};
}

/* A winner that only needs more workspace than this sweep allows has not been beaten. */
static bool is_shut_out(const Search *search, const Winner *winner) {
    Goal goal = search->goal;
    goal.pins = NULL;
    Pick pick;
    Error why;
    if (!winner->present || model_price(&goal, &winner->config, &pick, &why)) return false;
    goal.options.workspace_limit = MAX(goal.gpu->memory_bytes, DEFAULT_WORKSPACE_BYTES);
    return model_price(&goal, &winner->config, &pick, &why);
}

bool finals_run(Search *search, const Entry *earlier, Entry *entry, bool *displaces, Error *err) {
    Race race;
    for (int attempt = 1;; attempt++) {
        if (!run_race(search, earlier, &race, err)) return false;
        if (!disqualify(search, &race) || race_winner(&race, true) >= 0 || attempt == MAX_RACES) break;
        if (!search_report(search, race.trials, race.count, err)) return false;
    }
    int best = race_winner(&race, true), atomic = race_winner(&race, false);
    if (best >= 0 && atomic >= 0 &&
        timing_sum_us(&race.trials[atomic].timing) >= timing_sum_us(&race.trials[best].timing))
        atomic = -1;
    entry->best = crown(&race, best);
    entry->atomic = crown(&race, atomic);
    if (!search_report(search, race.trials, race.count, err)) return false;
    if (!entry->best.present && !entry->atomic.present)
        return error_set(err, ERR_ILLEGAL, "none of %d candidates passed; the last was %.300s", search->count,
                         search->last_failure.text);
    entry->baseline = race.baseline;
    *displaces = earlier && !is_shut_out(search, &earlier->best) && !is_shut_out(search, &earlier->atomic);
    return true;
}
