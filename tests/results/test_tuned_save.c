/* The journal, compaction and merging: nothing finished is lost, whatever happens to a writer. */
#include "results/changes.h"
#include "results/trials.h"
#include "tests/support/samples.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

static Error err;

static int count_in(const char *path) {
    Tuned *tuned = tuned_load(path, &err);
    if (!tuned) fail_msg("%s", err.text);
    int count = tuned_count(tuned);
    tuned_destroy(tuned);
    return count;
}

static bool append_sample(int index, Source source) {
    Entry entry = sample_entry(index, source);
    return tuned_append("t.json", &entry, NULL, &err);
}

static Entry timed(double us) {
    Entry entry = sample_entry(1, SOURCE_MEASURED);
    entry.best.timing = (Timing){{us, 0.004}, {us, 0.004}};
    entry.baseline.timing = (Timing){{100, 0.004}, {100, 0.004}};
    return entry;
}

/* Appends it, and gives the entry that the file then holds. */
static Entry after_append(Entry entry, const Entry *raced) {
    assert_true(tuned_append("t.json", &entry, raced, &err));
    Tuned *tuned = tuned_load("t.json", &err);
    Entry held = *tuned_find(tuned, &entry.problem, &entry.gpu);
    tuned_destroy(tuned);
    return held;
}

static void the_better_entry_stays(void **state) {
    (void)state;
    Entry predicted = sample_entry(1, SOURCE_PREDICTED);
    after_append(predicted, NULL);
    predicted.predicted_us = 3;
    assert_true(after_append(predicted, NULL).predicted_us == 3);
    Entry held = after_append(timed(10), NULL);
    assert_int_equal(after_append(predicted, &held).source, SOURCE_MEASURED);
    assert_true(after_append(timed(11), NULL).best.timing.graph.us == 10);
    assert_true(after_append(timed(12), &held).best.timing.graph.us == 12);
    /* This one raced an entry that has since been replaced. */
    assert_true(after_append(timed(13), &held).best.timing.graph.us == 12);

    Entry stale = timed(1);
    snprintf(stale.versions.generator, sizeof stale.versions.generator, "old");
    assert_true(after_append(stale, NULL).best.timing.graph.us == 12);

    Entry atomic = timed(9);
    atomic.best.config.reduction = REDUCTION_ATOMIC;
    held = after_append(atomic, NULL);
    assert_true(held.best.timing.graph.us == 12 && held.atomic.timing.graph.us == 9);

    Entry elsewhere = timed(20);
    assert_true(gpu_named("h200", &elsewhere.gpu, &err));
    assert_true(after_append(elsewhere, NULL).best.timing.graph.us == 20);
    assert_int_equal(count_in("t.json"), 2);
}

static void the_order_of_writing_does_not_show(void **state) {
    (void)state;
    enum { COUNT = 1000 }; /* several times the loader's window */
    Tuned *backward = tuned_create(&err);
    for (int i = 0; i < COUNT; i++) {
        Entry entry = sample_entry(COUNT - 1 - i, SOURCE_PREDICTED);
        assert_true(append_sample(i, SOURCE_PREDICTED) && tuned_add(backward, &entry, &err));
    }
    assert_true(tuned_compact("t.json", NULL, &err) && tuned_compact("t.json", backward, &err));
    assert_true(tuned_save(backward, "b.json", &err));
    char *one = scratch_read("t.json"), *other = scratch_read("b.json");
    assert_string_equal(one, other);
    assert_int_not_equal(access("t.json.journal", F_OK), 0);
    free(one);
    free(other);
    tuned_destroy(backward);
}

enum { WRITERS = 4, EACH = 60 };

static void a_brief_file_keeps_what_chooses_a_kernel(void **state) {
    (void)state;
    Entry full = after_append(timed(10), NULL);
    Tuned *tuned = tuned_load("t.json", &err);
    assert_true(tuned_save_brief(tuned, "brief.json", &err));
    tuned_destroy(tuned);
    tuned = tuned_load("brief.json", &err);
    const Entry *brief = tuned_find(tuned, &full.problem, &full.gpu);
    assert_true(brief && brief->source == SOURCE_MEASURED && !brief->best.counters.present);
    assert_memory_equal(&brief->best.config, &full.best.config, sizeof(Config));
    assert_int_equal(brief->atomic.present, full.atomic.present);
    assert_true(timing_sum_us(&brief->best.timing) == 20 && timing_sum_us(&brief->baseline.timing) == 200);
    tuned_destroy(tuned);
}

static void compaction_clears_what_a_killed_one_left(void **state) {
    (void)state;
    assert_true(append_sample(1, SOURCE_MEASURED));
    scratch_write("t.json.tmp", "someone's own");
    scratch_write("other.json.unfinished-host-1.tmp", "another file's");
    if (fork() == 0) { /* SIGXFSZ kills it in mid-write */
        setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
        setrlimit(RLIMIT_FSIZE, &(struct rlimit){100, 100});
        signal(SIGXFSZ, SIG_DFL);
        _exit(tuned_compact("t.json", NULL, &err));
    }
    wait(NULL);
    assert_contains(shell("ls").output, "t.json.unfinished-");
    assert_true(tuned_compact("t.json", NULL, &err));
    assert_string_equal(shell("LC_ALL=C ls").output,
                        "other.json.unfinished-host-1.tmp\nt.json\nt.json.tmp\n");
    assert_int_equal(count_in("t.json"), 1);
}

/* Tells `progress` of each finished entry. The first writer goes on until it is killed. */
static void write_and_exit(int writer, int progress) {
    for (int i = 0; i < EACH || writer == 0; i++) {
        int index = i * WRITERS + writer;
        if (!append_sample(index, SOURCE_PREDICTED) || write(progress, &index, sizeof index) < 0) _exit(1);
        if ((writer == 0 || i % 7 == 0) && !tuned_compact("t.json", NULL, &err)) _exit(1);
    }
    _exit(0);
}

static void four_writers_and_a_kill_lose_nothing(void **state) {
    (void)state;
    int progress[2];
    pid_t writers[WRITERS];
    assert_int_equal(pipe(progress), 0);
    for (int i = 0; i < WRITERS; i++)
        if ((writers[i] = fork()) == 0) write_and_exit(i, progress[1]);
    close(progress[1]);

    int finished = 0, by_first = 0;
    for (int index; read(progress[0], &index, sizeof index) > 0; finished++) {
        if (index % WRITERS == 0 && ++by_first == 5) kill(writers[0], SIGKILL);
        /* A reader, which takes no lock, sees it too. */
        Entry entry = sample_entry(index, SOURCE_PREDICTED);
        Tuned *tuned = tuned_load("t.json", &err);
        assert_true(tuned && tuned_find(tuned, &entry.problem, &entry.gpu));
        tuned_destroy(tuned);
    }
    close(progress[0]);
    for (int i = 0, status; i < WRITERS; i++)
        assert_true(waitpid(writers[i], &status, 0) > 0 && (i == 0 ? WIFSIGNALED(status) : status == 0));
    assert_true(tuned_compact("t.json", NULL, &err));
    assert_in_range(count_in("t.json"), finished, finished + 1);
}

static void limit_files(rlim_t bytes) {
    struct rlimit limit;
    getrlimit(RLIMIT_FSIZE, &limit);
    limit.rlim_cur = bytes ? bytes : limit.rlim_max;
    setrlimit(RLIMIT_FSIZE, &limit);
}

/* A write past the limit on file size ends the process there and then. */
static void die_writing(rlim_t at_byte, bool compact) {
    int status;
    pid_t child = fork();
    if (child == 0) {
        setrlimit(RLIMIT_CORE, &(struct rlimit){0});
        signal(SIGXFSZ, SIG_DFL);
        limit_files(at_byte);
        _exit(compact ? tuned_compact("t.json", NULL, &err) : append_sample(9, SOURCE_MEASURED));
    }
    assert_true(waitpid(child, &status, 0) == child && WIFSIGNALED(status));
}

static void death_in_mid_write_loses_only_that_entry(void **state) {
    (void)state;
    assert_true(append_sample(0, SOURCE_MEASURED));
    die_writing(1700, false);
    assert_int_equal(count_in("t.json"), 1);
    assert_true(append_sample(1, SOURCE_MEASURED));
    die_writing(500, true);
    assert_int_equal(count_in("t.json"), 2);
    assert_true(tuned_compact("t.json", NULL, &err));
    assert_int_equal(count_in("t.json"), 2);
}

static void a_full_disk_changes_nothing(void **state) {
    (void)state;
    assert_true(append_sample(0, SOURCE_MEASURED) && tuned_compact("t.json", NULL, &err) &&
                append_sample(1, SOURCE_MEASURED));
    signal(SIGXFSZ, SIG_IGN);
    limit_files(1500);
    bool appended = append_sample(2, SOURCE_MEASURED), compacted = tuned_compact("t.json", NULL, &err);
    limit_files(0);
    assert_false(appended || compacted);
    assert_non_null(strstr(err.text, "cannot write t.json"));
    assert_int_equal(count_in("t.json"), 2);
}

static void a_corrupt_file_is_never_overwritten(void **state) {
    (void)state;
    scratch_write("t.json", "{\"format\": 1, \"entries\": [{\"prob");
    assert_true(append_sample(0, SOURCE_MEASURED));
    assert_false(tuned_compact("t.json", NULL, &err));
    char *text = scratch_read("t.json");
    assert_string_equal(text, "{\"format\": 1, \"entries\": [{\"prob");
    free(text);
    unlink("t.json");
    assert_int_equal(count_in("t.json"), 1);
    scratch_write("t.json.journal", "damaged\n");
    assert_false(tuned_compact("t.json", NULL, &err));
    assert_non_null(strstr(err.text, "t.json.journal: line 1"));
}

static void a_link_shares_the_journal(void **state) {
    (void)state;
    assert_true(tuned_compact("t.json", NULL, &err) && symlink("t.json", "link.json") == 0 &&
                append_sample(0, SOURCE_MEASURED));
    assert_int_equal(count_in("link.json"), 1);
}

static ChangeKind change_to(Entry after) {
    Entry before = timed(10);
    return entry_change(&before, &after).kind;
}

static void only_changes_beyond_noise_count(void **state) {
    (void)state;
    assert_int_equal(change_to(timed(10.1)), CHANGE_NONE);
    assert_int_equal(change_to(timed(10.5)), CHANGE_SLOWER);
    assert_int_equal(change_to(timed(9.5)), CHANGE_FASTER);
    assert_int_equal(change_to(sample_entry(1, SOURCE_PREDICTED)), CHANGE_UNTIMED);
    Entry noisy = timed(10.5), drifted = timed(11);
    noisy.best.timing.graph.spread = 0.1;
    assert_int_equal(change_to(noisy), CHANGE_NONE);
    drifted.baseline.timing = timed(110).best.timing;
    assert_int_equal(change_to(drifted), CHANGE_NONE);
    drifted.best.timing = timed(15).best.timing;
    drifted.baseline.timing = timed(150).best.timing;
    assert_int_equal(change_to(drifted), CHANGE_SLOWER);
}

static bool keep_trial(const Trial *trial, void *next, Error *unused) {
    (void)unused;
    *(*(Trial **)next)++ = *trial;
    return true;
}

static void trials_read_back(void **state) {
    (void)state;
    Entry entry = timed(10);
    Trial written[2] = {{.problem = entry.problem,
                         .gpu = entry.gpu,
                         .config = entry.best.config,
                         .stage = "seed",
                         .timing.alone = {12.5, 0.01},
                         .samples = 5,
                         .counters = {true, 0, 0},
                         .seconds = 0.25},
                        {.problem = entry.problem,
                         .config = entry.best.config,
                         .outcome = OUTCOME_HANG,
                         .reason = "a\n\"b\""}};
    scratch_write("log", "{\"from\": \"another version\"}\n{\"problem\": {\"m\"");
    assert_true(trials_append("log", written, 2, &err));
    Trial read[4] = {0}, *next = read;
    int64_t unread = 0;
    assert_true(trials_read("log", keep_trial, &next, &unread, &err) && next == read + 2 && unread == 1);
    assert_true(problem_compare(&read[0].problem, &entry.problem) == 0 &&
                gpu_compare(&read[0].gpu, &entry.gpu) == 0);
    assert_memory_equal(&read[0].config, &entry.best.config, sizeof(Config));
    assert_true(read[0].timing.alone.us == 12.5 && !time_present(read[0].timing.graph) &&
                read[0].seconds == 0.25);
    assert_true(read[0].counters.present && !read[1].counters.present && read[1].outcome == OUTCOME_HANG);
    assert_string_equal(read[1].reason, written[1].reason);
}

static void a_study_reads_back(void **state) {
    (void)state;
    Study written = sample_study("split_k", "reduction"), read = {0};
    snprintf(written.gpu, sizeof written.gpu, "=A1, \"x\"");
    assert_true(study_write(&written, "s.csv", &err) && study_read("s.csv", &read, &err));
    assert_true(read.point_count == written.point_count && read.knob_count == 2 &&
                read.varied[1] == written.varied[1]);
    assert_string_equal(read.gpu, written.gpu);
    for (int i = 0; i < read.point_count; i++) {
        const StudyPoint *a = &written.points[i], *b = &read.points[i];
        assert_memory_equal(&a->config, &b->config, sizeof(Config));
        assert_float_equal(a->timing.graph.us, b->timing.graph.us, 1e-3);
        assert_true(a->counters.present == b->counters.present &&
                    a->counters.store_conflicts == b->counters.store_conflicts);
        assert_string_equal(a->reason, b->reason);
    }
    free(written.points);
    free(read.points);
    scratch_write("s.csv", "stages,graph_us,config\n2,1,stages=2\n3,fast,stages=3\n");
    assert_false(study_read("s.csv", &read, &err));
    assert_non_null(strstr(err.text, "s.csv: row 3: graph_us"));
    scratch_write("s.csv", "m,n,k\n1,2,3\n");
    assert_false(study_read("s.csv", &read, &err));
    assert_non_null(strstr(err.text, "not a study"));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SCRATCH_TEST(the_better_entry_stays),
        SCRATCH_TEST(the_order_of_writing_does_not_show),
        SCRATCH_TEST(a_brief_file_keeps_what_chooses_a_kernel),
        SCRATCH_TEST(compaction_clears_what_a_killed_one_left),
        SCRATCH_TEST(four_writers_and_a_kill_lose_nothing),
        SCRATCH_TEST(death_in_mid_write_loses_only_that_entry),
        SCRATCH_TEST(a_full_disk_changes_nothing),
        SCRATCH_TEST(a_corrupt_file_is_never_overwritten),
        SCRATCH_TEST(a_link_shares_the_journal),
        cmocka_unit_test(only_changes_beyond_noise_count),
        SCRATCH_TEST(trials_read_back),
        SCRATCH_TEST(a_study_reads_back),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
