/* Whole sweeps in fake labs, through real tuned files and trial logs. */
#include "base/files.h"
#include "base/numbers.h"
#include "base/text.h"
#include "base/words.h"
#include "results/tuned.h"
#include "search/describe.h"
#include "search/table.h"
#include "tests/support/fake_search.h"

#include <ftw.h>

#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

typedef struct {
    char directory[64], path[96], notes[1 << 15];
    atomic_bool stop;
    FakeLab *fake;
    Workload workload;
    SweepOptions options;
    SweepResult result;
    Error err;
} Fixture;

static void keep_note(void *context, const char *text) {
    Fixture *f = context;
    string_append(f->notes, sizeof f->notes, "%s\n", text);
}

static void check_progress(void *context, const Progress *progress) {
    (void)context;
    assert_in_range(progress->done, 0, progress->total);
}

static int set_up(void **state) {
    Fixture *f = *state = calloc(1, sizeof *f);
    strcpy(f->directory, "/tmp/mmtune-sweep-XXXXXX");
    if (!mkdtemp(f->directory)) return 1;
    snprintf(f->path, sizeof f->path, "%s/tuned.json", f->directory);
    f->fake = fake_lab_create();
    f->fake->data = f;
    f->options = (SweepOptions){.path = f->path,
                                .plan = {DEFAULT_WORKSPACE_BYTES, false},
                                .stop = &f->stop,
                                .observer = {keep_note, check_progress, f}};
    return 0;
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk) {
    (void)status, (void)type, (void)walk;
    return remove(path);
}

static int tear_down(void **state) {
    Fixture *f = *state;
    int status = nftw(f->directory, remove_entry, 4, FTW_DEPTH);
    workload_free(&f->workload);
    free(f->result.rows);
    free(f->fake);
    free(f);
    return status;
}

static void add(Fixture *f, int64_t m, int64_t n, int64_t k, int64_t calls) {
    Problem problem = problem_matmul(m, n, k, "TN", DTYPE_BF16);
    assert_true(workload_add(&f->workload, &problem, "layer", NULL, calls, &f->err));
}

static bool sweep_in(Fixture *f, Lab *const *labs, int count) {
    free(f->result.rows);
    f->result.rows = NULL;
    f->options.started = f->fake->seconds;
    return sweep_run(&f->options, &f->workload, labs, count, &f->result, &f->err);
}

static void sweep(Fixture *f, int tuned, int kept) {
    if (!sweep_in(f, (Lab *[]){&f->fake->lab}, 1)) fail_msg("%s", f->err.text);
    assert_int_equal(f->result.states[ROW_TUNED], tuned);
    assert_int_equal(f->result.states[ROW_KEPT], kept);
}

static Entry stored(Fixture *f, int index) {
    Tuned *tuned = tuned_load(f->path, &f->err);
    assert_non_null(tuned);
    const Entry *found = tuned_find(tuned, &f->workload.items[index].problem, &f->fake->lab.gpu);
    Entry entry = found ? *found : (Entry){0};
    tuned_destroy(tuned);
    return entry;
}

static bool count_trial(const Trial *trial, void *counts, Error *err) {
    (void)err;
    ((int64_t *)counts)[trial->outcome]++;
    return true;
}

static void assert_table_has(const Fixture *f, const char *words) {
    Text text;
    Error err;
    assert_true(text_open(&text, &err));
    table_write(&f->result, &f->fake->lab.gpu, text.out);
    assert_true(text_finish(&text, &err));
    if (!strstr(text.data, words)) fail_msg("no '%s' in\n%s", words, text.data);
    text_close(&text);
}

static void it_records_winners_and_every_trial(void **state) {
    Fixture *f = *state;
    add(f, 16, 4096, 4096, 30);
    add(f, 512, 512, 512, 12);
    sweep(f, 2, 0);
    Entry entry = stored(f, 0);
    assert_true(entry.source == SOURCE_MEASURED && entry.best.counters.present &&
                entry.best.accuracy.present);
    assert_true(time_present(entry.baseline.timing.graph) && entry.calls == 30);
    assert_string_equal(entry.name, "layer");
    int64_t counts[OUTCOME_COUNT] = {0}, unread;
    assert_true(trials_read(trials_path(f->path).text, count_trial, counts, &unread, &f->err));
    assert_int_equal(counts[OUTCOME_OK], entry.trial_count + stored(f, 1).trial_count);
    assert_true(counts[OUTCOME_OK] > f->fake->screenings);
    assert_table_has(f, "Their 42 calls");
}

static void it_repeats_a_problem_only_for_other_options_or_another_generator(void **state) {
    Fixture *f = *state;
    add(f, 64, 1024, 1024, 1);
    sweep(f, 1, 0);
    add(f, 64, 1024, 1024, 6);
    sweep(f, 0, 1);
    assert_int_equal(f->fake->searches, 1);
    assert_int_equal(stored(f, 0).calls, 7);
    f->options.counters = COUNT_ALL;
    int before = f->fake->screenings;
    sweep(f, 1, 0);
    assert_true(f->fake->countings >= f->fake->screenings - before);
    strcpy(f->fake->lab.versions.generator, "second");
    sweep(f, 1, 0);
    sweep(f, 0, 1);
}

static double slower_us(const FakeLab *fake, const Problem *problem, const Config *config) {
    return 2 * uneven_us(fake, problem, config);
}

static void only_a_race_replaces_a_winner(void **state) {
    Fixture *f = *state;
    add(f, 2048, 2048, 2048, 1);
    f->options.pins = pins_of("tile_m=64 tile_n=64");
    sweep(f, 1, 0);
    /* The old winner's recorded time now looks better than anything, and it loses the race all the same. */
    f->fake->true_us = slower_us;
    f->options.pins = (Pins){0};
    sweep(f, 1, 0);
    Config winner = stored(f, 0).best.config;
    assert_true(winner.tile_m * winner.tile_n > 64 * 64);
    f->options.pins = pins_of("tile_m=16 tile_n=16");
    sweep(f, 1, 0);
    Config kept = stored(f, 0).best.config;
    assert_memory_equal(&kept, &winner, sizeof winner);
}

static double atomics_win_us(const FakeLab *fake, const Problem *problem, const Config *config) {
    return uneven_us(fake, problem, config) * (config_is_reproducible(config) ? 1 : 0.5);
}

static void a_faster_atomic_config_is_stored_beside_the_winner(void **state) {
    Fixture *f = *state;
    f->fake->true_us = atomics_win_us;
    add(f, 64, 64, 65536, 1);
    f->options.pins = pins_of("reduction=last,atomic");
    sweep(f, 1, 0);
    Entry entry = stored(f, 0);
    assert_true(entry.best.present && config_is_reproducible(&entry.best.config));
    assert_true(entry.atomic.present && entry.atomic.timing.graph.us < entry.best.timing.graph.us);
    add(f, 32, 32, 65536, 1);
    f->options.pins = pins_of("reduction=atomic");
    sweep(f, 2, 0);
    assert_true(stored(f, 0).best.present && !stored(f, 1).best.present && stored(f, 1).atomic.present);
}

static Outcome planted(const Config *config) {
    return config->swap ? OUTCOME_WRONG : config->pdl == PDL_LATE ? OUTCOME_HANG : OUTCOME_OK;
}

static void a_wrong_result_is_loud_and_its_command_repeats_it(void **state) {
    Fixture *f = *state;
    f->fake->screened = planted;
    add(f, 16, 4096, 4096, 1);
    sweep(f, 1, 0);
    Config winner = stored(f, 0).best.config;
    assert_int_equal(planted(&winner), OUTCOME_OK);
    assert_true(f->result.outcomes[OUTCOME_WRONG] > 0 && f->result.outcomes[OUTCOME_HANG] > 0);

    char *set = strstr(strstr(f->notes, "WRONG RESULT"), "--set '") + strlen("--set '");
    *strchr(set, '\'') = '\0';
    f->options.pins = pins_of(set);
    assert_int_equal(remove(f->path), 0);
    sweep(f, 0, 0);
    assert_int_equal(f->result.states[ROW_FAILED], 1);
    assert_int_equal(f->result.outcomes[OUTCOME_WRONG], 1);
    assert_int_equal(f->result.outcomes[OUTCOME_OK], 0);
}

static void interrupt_second(FakeLab *fake) {
    ((Fixture *)fake->data)->stop = fake->searches == 2;
}

static void an_interrupt_loses_only_the_problem_in_hand(void **state) {
    Fixture *f = *state;
    f->fake->started = interrupt_second;
    for (int i = 1; i <= 3; i++)
        add(f, 16 * i, 1024, 1024, 1);
    sweep(f, 1, 0);
    assert_int_equal(f->result.states[ROW_WAITING], 2);
    f->stop = false;
    sweep(f, 2, 1);
}

static bool no_baseline(Lab *lab, Timing *timing, Error *err) {
    (void)lab, (void)timing;
    return error_set(err, ERR_CUDA, "cuBLASLt crashed");
}

static void one_problems_trouble_spares_the_rest(void **state) {
    Fixture *f = *state;
    f->fake->refuses_counters = true;
    f->fake->lab.screen_baseline = no_baseline;
    add(f, 300000, 300000, 64, 1);
    add(f, 64, 64, 64, 1);
    add(f, 64, 128, 64, 1);
    sweep(f, 2, 0);
    assert_non_null(strstr(f->notes, "300000x300000x64 TN bf16 failed: too large"));
    assert_false(stored(f, 1).best.counters.present);
    assert_null(strstr(strstr(f->notes, "not permitted") + 1, "not permitted"));

    assert_non_null(strstr(f->notes, "absent for 64x128x64 TN bf16: cuBLASLt crashed"));

    int screenings = f->fake->screenings;
    f->fake->lab.gpu.arch = 52;
    sweep(f, 0, 0);
    assert_int_equal(f->result.states[ROW_REFUSED], 3);
    assert_int_equal(f->fake->screenings, screenings);
}

static void a_corrupt_file_is_left_alone(void **state) {
    Fixture *f = *state;
    add(f, 64, 64, 64, 1);
    assert_true(file_write_atomic(f->path, "{\"format\": 1, \"ent", 18, FILE_DISPOSABLE, &f->err));
    assert_false(sweep_in(f, (Lab *[]){&f->fake->lab}, 1));
    assert_int_equal(f->fake->searches, 0);
    size_t size;
    free(file_read(f->path, 100, &size, &f->err));
    assert_int_equal(size, 18);
}

static void a_budget_goes_where_the_calls_are(void **state) {
    Fixture *f = *state;
    add(f, 256, 1024, 1024, 1);
    add(f, 256, 1024, 2048, 1000);
    add(f, 256, 2048, 1024, 1);
    f->options.budget_seconds = 10;
    sweep(f, 3, 0);
    assert_true(fabs(f->fake->seconds - 10) < 0.5);
    assert_true(stored(f, 1).search_seconds > 3 * stored(f, 0).search_seconds);

    f->options.budget_seconds = 0.01;
    sweep(f, 1, 0);
    assert_int_equal(f->result.states[ROW_WAITING], 2);
}

static void shards_and_gpus_divide_the_problems(void **state) {
    Fixture *f = *state;
    for (int i = 1; i <= 7; i++)
        add(f, 8 * i, 512, 512, 1);
    f->options.shard_count = 3;
    f->options.shard = 2;
    sweep(f, 2, 0);
    assert_true(stored(f, 1).best.present && stored(f, 4).best.present && !stored(f, 0).best.present);

    f->options.shard = f->options.shard_count = 0;
    FakeLab *second = fake_lab_create();
    assert_true(sweep_in(f, (Lab *[]){&f->fake->lab, &second->lab}, 2));
    assert_int_equal(f->fake->searches + second->searches, 7);
    assert_int_equal(f->result.states[ROW_TUNED], 5);
    free(second);
}

static void a_prediction_measures_nothing_and_replaces_no_measurement(void **state) {
    Fixture *f = *state;
    add(f, 128, 1024, 1024, 1);
    sweep(f, 1, 0);
    add(f, 64, 64, 65536, 1);
    f->options.predict = true;
    sweep(f, 1, 1);
    Entry entry = stored(f, 1);
    assert_true(entry.source == SOURCE_PREDICTED && entry.predicted_us > 0 && entry.best.present);
    assert_false(time_present(entry.best.timing.graph));
    assert_true(stored(f, 0).source == SOURCE_MEASURED && f->fake->searches == 1);
    assert_table_has(f, "not measured");
    f->options.predict = false;
    sweep(f, 1, 1);
}

static void long_options_and_labels_stay_distinct_and_whole(void **state) {
    Fixture *f = *state;
    char first[40], second[40];
    f->options.pins = pins_of("split_k=1,2,3,4,5,6,7,8,9,10");
    assert_true(describe_options(&f->options, first, sizeof first, &f->err));
    assert_true(pins_add(&f->options.pins, "split_k=11", &f->err));
    assert_true(describe_options(&f->options, second, sizeof second, &f->err));
    assert_string_not_equal(first, second);
    label_copy(first, 4, "ab\xC3\xA9");
    assert_string_equal(first, "ab");
}

#define SWEEP_TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void) {
    const struct CMUnitTest tests[] = {
        SWEEP_TEST(it_records_winners_and_every_trial),
        SWEEP_TEST(it_repeats_a_problem_only_for_other_options_or_another_generator),
        SWEEP_TEST(only_a_race_replaces_a_winner),
        SWEEP_TEST(a_faster_atomic_config_is_stored_beside_the_winner),
        SWEEP_TEST(a_wrong_result_is_loud_and_its_command_repeats_it),
        SWEEP_TEST(an_interrupt_loses_only_the_problem_in_hand),
        SWEEP_TEST(one_problems_trouble_spares_the_rest),
        SWEEP_TEST(a_corrupt_file_is_left_alone),
        SWEEP_TEST(a_budget_goes_where_the_calls_are),
        SWEEP_TEST(shards_and_gpus_divide_the_problems),
        SWEEP_TEST(a_prediction_measures_nothing_and_replaces_no_measurement),
        SWEEP_TEST(long_options_and_labels_stay_distinct_and_whole),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
