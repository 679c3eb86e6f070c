/* Replays recorded GPU trials, to hold the guided search's quality without a GPU. $MMTUNE_TRIALS names a log
 * to replay instead of the one beside this file, whose problems the model was not fitted to. */
#include "base/numbers.h"
#include "tests/support/fake_search.h"

#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

enum { MAX_PROBLEMS = 512 };

typedef struct {
    Config config;
    double us; /* the mean of the two methods */
    double modelled_us;
} Record;

typedef struct {
    Problem problem;
    int count;
    Record *records;
} Recording;

typedef struct {
    Gpu gpu;
    int count;
    Recording recordings[MAX_PROBLEMS];
} Log;

static const char *log_path(void) {
    const char *path = getenv("MMTUNE_TRIALS");
    return path ? path : "tests/search/h100.trials";
}

/* Screenings only: a race's times are not comparable with theirs. */
static bool add_trial(const Trial *trial, void *context, Error *err) {
    Log *log = context;
    if (trial->outcome != OUTCOME_OK || strcmp(trial->stage, "race") == 0 ||
        !config_is_reproducible(&trial->config))
        return true;
    Recording *recording = log->recordings;
    while (recording < log->recordings + log->count &&
           problem_compare(&recording->problem, &trial->problem) != 0)
        recording++;
    if (recording == log->recordings + MAX_PROBLEMS)
        return error_set(err, ERR_INPUT, "over %d problems", MAX_PROBLEMS);
    double modelled = modelled_us(&log->gpu, &trial->problem, &trial->config);
    if (isinf(modelled)) return true;
    if (recording == log->recordings + log->count) log->recordings[log->count++].problem = trial->problem;
    recording->records = reallocarray(recording->records, (size_t)recording->count + 1, sizeof(Record));
    assert_non_null(recording->records);
    recording->records[recording->count++] =
        (Record){trial->config, timing_sum_us(&trial->timing) / 2, modelled};
    return true;
}

static double unlikeness(const Config *a, const Config *b) {
    double sum = 0;
    for (const Knob *knob = knobs; knob < knobs + KNOB_COUNT; knob++)
        if (knob_get(knob, a) != knob_get(knob, b))
            sum += knob_in(knob, TILE_KNOBS | KNOB_BIT(split_k)) ? 4 : 1;
    return sum;
}

/* A config that was not recorded is taken to be a little slower than the most similar one that was. */
static double replayed_us(const FakeLab *fake, const Problem *problem, const Config *config) {
    const Recording *recording = fake->data;
    const Record *nearest = recording->records;
    double distance = INFINITY;
    for (const Record *record = nearest; record < recording->records + recording->count; record++) {
        double apart = unlikeness(config, &record->config);
        if (apart < distance) distance = apart, nearest = record;
    }
    double by_model = modelled_us(&fake->lab.gpu, problem, config) / nearest->modelled_us;
    return nearest->us * fmax(1, by_model) * (1 + 0.002 * distance);
}

/* The guided winner's time over the best on record. */
static double replay(const Recording *recording) {
    FakeLab *fake = fake_lab_create();
    fake->true_us = replayed_us;
    fake->data = recording;
    const Record *best = recording->records;
    for (const Record *record = best; record < recording->records + recording->count; record++)
        if (record->us < best->us) best = record;
    Goal goal = {&recording->problem, &fake->lab.gpu, {DEFAULT_WORKSPACE_BYTES, false}, NULL, false};
    Pick first;
    Error err;
    assert_int_equal(model_best(&goal, &first, 1, &err), 1);
    double ratio =
        fake_search(fake, goal.problem, NULL, STRATEGY_GUIDED, INFINITY).timing.graph.us / best->us;
    printf("%-32s %5d trials, best %8.2f us (model %8.2f); guided %.3f with %2d compiles; first pick %.3f\n",
           problem_label(goal.problem).text, recording->count, best->us, best->modelled_us, ratio,
           fake->compiles, replayed_us(fake, goal.problem, &first.config) / best->us);
    free(fake);
    return ratio;
}

static void guided_comes_near_the_best_on_record(void **state) {
    (void)state;
    static Log log;
    Error err;
    int64_t unread;
    if (!gpu_named("h100", &log.gpu, &err) || !trials_read(log_path(), add_trial, &log, &unread, &err))
        fail_msg("%s", err.text);
    assert_true(log.count > 0);
    double log_sum = 0, worst = 0;
    for (int i = 0; i < log.count; i++) {
        double ratio = replay(&log.recordings[i]);
        log_sum += log2(ratio);
        worst = MAX(worst, ratio);
        free(log.recordings[i].records);
    }
    double mean = exp2(log_sum / log.count);
    printf("guided over best: %.3f in geometric mean, %.3f at worst\n", mean, worst);
    assert_true(mean <= 1.02 && worst <= 1.05);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(guided_comes_near_the_best_on_record)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
