#include "search/study.h"

#include "base/numbers.h"
#include "engine/banks/banks.h"
#include "search/tune.h"

#include <stdlib.h>

/* The table's tile sides are too many to pair off, and a heat map wants them evenly spaced. */
static KnobValues study_values(const Goal *goal, const Knob *knob) {
    KnobValues all = pins_values(goal->pins, knob), kept = {0};
    if (pins_include(goal->pins, knob) || !knob_in(knob, KNOB_BIT(tile_m) | KNOB_BIT(tile_n))) return all;
    int64_t extent = knob == KNOB_OF(tile_m) ? goal->problem->m : goal->problem->n;
    for (int i = 0; i < all.count; i++) {
        int side = all.values[i];
        if ((side <= 16 || side % 32 == 0) && side <= 256 && side <= ROUND_UP(extent, 64))
            kept.values[kept.count++] = side;
    }
    return kept;
}

bool study_lay_out(Study *study, const Goal *goal, Error *err) {
    KnobValues values[STUDY_MAX_KNOBS];
    int count = 1;
    for (int k = 0; k < study->knob_count; k++) {
        values[k] = study_values(goal, study->varied[k]);
        count *= values[k].count;
    }
    if (count > STUDY_MAX_POINTS)
        return error_set(err, ERR_USAGE,
                         "that is %d points, and the limit is %d; list fewer values with --set", count,
                         STUDY_MAX_POINTS);
    snprintf(study->problem, sizeof study->problem, "%.319s", problem_label(goal->problem).text);
    snprintf(study->gpu, sizeof study->gpu, "%s", goal->gpu->model);
    study->points = calloc((size_t)count + 1, sizeof *study->points);
    if (!study->points) return error_set(err, ERR_SYSTEM, "out of memory");
    study->point_count = count;
    for (int i = 0; i < count; i++)
        for (int k = study->knob_count - 1, rest = i; k >= 0; rest /= values[k--].count)
            knob_set(study->varied[k], &study->points[i].config, values[k].values[rest % values[k].count]);
    return true;
}

static void copy_varied(const Study *study, const Config *from, Config *to) {
    for (int k = 0; k < study->knob_count; k++)
        knob_set(study->varied[k], to, knob_get(study->varied[k], from));
}

/* Holds the other knobs still wherever that is legal, so that the varied ones explain the differences.
 * Another tile would be crippled by the old one's warps, stages and split, so the model chooses those. */
static bool choose_config(const Goal *goal, KnobSet varied, Config config, Pick *pick, Error *err) {
    const KnobSet stages = KNOB_BIT(stages), buffers = KNOB_BIT(smem_reuse) | KNOB_BIT(smem_buffers);
    const KnobSet loosenings[] = {0, stages, stages | GRID_KNOBS, stages | GRID_KNOBS | buffers,
                                  stages | GRID_KNOBS | buffers | TEAM_KNOBS};
    for (int i = 0; i < COUNT_OF(loosenings) && !(varied & TILE_KNOBS); i++)
        if (draft_finish(goal, config, loosenings[i], pick, err)) return true;
    return model_best(goal, pick, 1, err) == 1;
}

static Counters predict_conflicts(const Goal *goal, const Config *config) {
    Counters counters = {0};
    Plan plan;
    Error why; /* the point's own trial will report it */
    if (!plan_create(goal->problem, config, goal->gpu, &goal->options, &plan, &why)) return counters;
    counters.present =
        plan_predict_conflicts(&plan, &counters.load_conflicts, &counters.store_conflicts, &why);
    plan_destroy(&plan);
    return counters;
}

static void complete_point(const Study *study, Goal goal, const Config *base, StudyPoint *point) {
    Config config = *base;
    copy_varied(study, &point->config, &config);
    point->config = config;
    Pins pins = goal.pins ? *goal.pins : (Pins){0};
    KnobSet varied = 0;
    for (int k = 0; k < study->knob_count; k++) {
        pins_fix(&pins, study->varied[k], knob_get(study->varied[k], &config));
        varied |= knob_bit(study->varied[k]);
    }
    goal.pins = &pins;
    Pick pick;
    Outline outline;
    Error why;
    bool ok = choose_config(&goal, varied, config, &pick, &why) &&
              outline_compute(goal.problem, &pick.config, goal.gpu, &goal.options, &outline, &why);
    if (ok && varied & KNOB_BIT(split_k) && pick.config.split_k != config.split_k)
        ok = error_set(&why, ERR_ILLEGAL, "K has only %lld tiles to share", (long long)outline.k_tiles);
    if (!ok) {
        snprintf(point->reason, sizeof point->reason, "%.255s", why.text);
        return;
    }
    point->config = pick.config;
    copy_varied(study, &config, &point->config);
    point->predicted_us = pick.us;
    point->predicted_counters = predict_conflicts(&goal, &pick.config);
    point->blocks_per_sm = outline.footprint.resident;
}

void study_complete(Study *study, const Goal *goal, const Config *base) {
    for (int i = 0; i < study->point_count; i++)
        complete_point(study, *goal, base, &study->points[i]);
}

static void record(StudyPoint *point, const Trial *trial) {
    point->seconds = trial->seconds;
    if (trial->outcome != OUTCOME_OK) {
        snprintf(point->reason, sizeof point->reason, "%.10s: %.240s", outcome_names[trial->outcome],
                 trial->reason);
        return;
    }
    point->timing = trial->timing;
    point->counters = trial->counters;
}

/* Races the next few legal points from `*next` on. */
static bool measure_heat(Study *study, Search *search, int *next, Error *err) {
    Race race = {.equal_samples = true};
    StudyPoint *runners[MAX_FINALISTS];
    int count = 0;
    while (*next < study->point_count && count < MAX_FINALISTS) {
        StudyPoint *point = &study->points[(*next)++];
        if (*point->reason) continue;
        Trial *trial = &race.trials[count];
        *trial = search_trial(search, &(Pick){point->config, point->predicted_us}, "study");
        config_normalize(&trial->config);
        if (!search_build(search, trial, err)) return false;
        if (trial->outcome == OUTCOME_OK) {
            runners[count++] = point;
            continue;
        }
        if (!search_report(search, trial, 1, err)) return false;
        record(point, trial);
    }
    race.count = count;
    if (count == 0) return true;
    if (!search->lab->race(search->lab, &race, err)) return false;
    search_count_conflicts(search, race.trials, count);
    if (!search_report(search, race.trials, count, err)) return false;
    for (int i = 0; i < count; i++)
        record(runners[i], &race.trials[i]);
    study->baseline = race.baseline.timing;
    return true;
}

bool study_measure(Study *study, Search *search, Error *err) {
    Seeds seeds;
    if (!seeds_choose(&search->goal, &(Neighbours){0}, &seeds, err) ||
        !tune_search(search, STRATEGY_GUIDED, &seeds, err))
        return false;
    const Pick *base = search->fastest_reproducible.us > 0 ? &search->fastest_reproducible : &search->fastest;
    study_complete(study, &search->goal, base->us > 0 ? &base->config : &seeds.picks[0].config);
    for (int i = 0; i < study->point_count; i++)
        if (!*study->points[i].reason)
            search->lab->order(search->lab, &search->goal, &study->points[i].config, 0);
    for (int next = 0; next < study->point_count && !*search->stop;)
        if (!measure_heat(study, search, &next, err)) return false;
    return true;
}
