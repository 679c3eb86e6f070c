/* The plot, merge and compare commands, as a user runs them. */
#include "base/numbers.h"
#include "results/trials.h"
#include "tests/support/samples.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static Error err;

/* Gives the exit status, and leaves what was printed in the file "said". */
static int mmtune(const char *arguments) {
    return shell("mmtune %s >said 2>&1", arguments).status;
}

static bool holds(const char *path, const char *part) {
    char *text = scratch_read(path);
    bool found = strstr(text, part);
    free(text);
    return found;
}

static bool exists(const char *path) {
    return access(path, F_OK) == 0;
}

static void save_entry(const char *path, Entry entry) {
    assert_true(tuned_append(path, &entry, NULL, &err));
}

static void save_samples(const char *path, int first, int end, Source source) {
    Tuned *tuned = tuned_create(&err);
    for (int i = first; i < end; i++) {
        Entry entry = sample_entry(i, source);
        assert_true(tuned_add(tuned, &entry, &err));
    }
    assert_true(tuned_save(tuned, path, &err));
    tuned_destroy(tuned);
}

static void save_study(const char *path, const char *first_knob, const char *second_knob) {
    Study study = sample_study(first_knob, second_knob);
    assert_true(study_write(&study, path, &err));
    free(study.points);
}

static void one_problem_and_its_search(void **state) {
    (void)state;
    Entry entry = sample_entry(0, SOURCE_MEASURED);
    save_entry("t.json", entry);
    Trial trial = {.problem = entry.problem, .gpu = entry.gpu, .config = entry.best.config};
    const double steps[][2] = {
        {0.9, 5}, {0.1, 30}, {0.2, 20}, {0.3, 25}}; /* the first is an earlier sweep's */
    for (int i = 0; i < COUNT_OF(steps); i++) {
        trial.seconds = steps[i][0];
        trial.timing.alone.us = steps[i][1];
        assert_true(trials_append(trials_path("t.json").text, &trial, 1, &err));
    }
    assert_int_equal(mmtune("plot t.json -o a/b"), 0);
    assert_true(exists("a/b/speedup.png") && exists("a/b/throughput.svg") && exists("a/b/roofline.dat"));
    assert_true(holds("a/b/search.dat", "0.3\t25\t20\t") && !holds("a/b/search.dat", "0.9\t"));
    assert_true(holds("a/b/index.html", config_format(&entry.best.config).text));
    assert_true(holds("a/b/index.html", "--vary tile_m,tile_n") &&
                holds("a/b/index.html", "src=\"data:image/svg"));
}

static void many_problems_are_ranked(void **state) {
    (void)state;
    save_samples("t.json", 0, 200, SOURCE_MEASURED);
    assert_int_equal(mmtune("plot t.json"), 0);
    assert_true(holds("plots/speedup.svg", "from the lowest to the highest") &&
                holds("plots/speedup-groups.svg", "ragged"));
}

static void predictions_are_not_drawn_as_measurements(void **state) {
    (void)state;
    save_samples("t.json", 0, 3, SOURCE_PREDICTED);
    assert_int_equal(mmtune("plot t.json"), 0);
    assert_false(exists("plots/speedup.png") || holds("plots/throughput.svg", ">mmtune<"));
    assert_true(holds("plots/throughput.svg", "predicted only") &&
                holds("plots/index.html", "no speed-up to show"));
}

static void sparse_entries_still_plot(void **state) {
    (void)state;
    scratch_write("t.json", "{\"format\": 1, \"entries\": [{\"problem\": {\"m\": 1, \"n\": 8, \"k\": 8}, "
                            "\"config\": {}, \"source\": \"measured\", \"time\": {\"alone_us\": 3}}]}");
    assert_int_equal(mmtune("plot t.json"), 0);
    assert_true(exists("plots/roofline.png") && holds("plots/index.html", "measured with no baseline"));
}

static void names_stay_text(void **state) {
    (void)state;
    static const char *const names[] = {"=1+a_b^c", "\"';`touch ran`", "<script>alert(1)</script>",
                                        "%s\t@x #12\n\xff größe"};
    for (int i = 0; i < COUNT_OF(names); i++) {
        Entry entry = sample_entry(i, SOURCE_MEASURED);
        snprintf(entry.name, sizeof entry.name, "%s", names[i]);
        snprintf(entry.group, sizeof entry.group, "%s", names[i]);
        snprintf(entry.gpu.model, sizeof entry.gpu.model, "%s", names[1]);
        save_entry("t.json", entry);
    }
    assert_int_equal(mmtune("plot t.json"), 0);
    assert_false(exists("plots/ran") || holds("plots/index.html", "<script") ||
                 holds("plots/speedup.svg", "<script>alert"));
    assert_false(holds("plots/speedup.dat", "\t\"=") || holds("plots/speedup.svg", "\xff"));
    assert_true(holds("plots/speedup.svg", ">=1+a_b^c<") &&
                holds("plots/speedup.svg", "\"';`touch ran`: 4 measured"));
    assert_true(holds("plots/speedup.svg", "%s @x #12 ? größe") &&
                holds("plots/index.html", "&#60;script&#62;"));
}

static void studies_get_their_figures(void **state) {
    (void)state;
    save_study("1.csv", "tile_m", "tile_n");
    save_study("2.csv", "reduction", "split_k");
    save_study("3.csv", "smem_epilogue", "smem_swizzle");
    save_study("4.csv", "stages", NULL);
    assert_int_equal(mmtune("plot 1.csv 2.csv 3.csv 4.csv"), 0);
    assert_true(exists("plots/study1-tiles.png") && exists("plots/study1-search.png") &&
                exists("plots/study4-curve.png"));
    assert_true(holds("plots/study2-split-k.svg", ">cluster<") &&
                holds("plots/study3-smem-epilogue.svg", ">36864<"));
    assert_false(holds("plots/index.html", "--vary"));
}

static void a_predicted_study_says_so(void **state) {
    (void)state;
    assert_int_equal(
        mmtune("study 128x128x4096 --predict --gpu h100 --vary split_k,smem_epilogue --set split_k=1,2 -o s"),
        0);
    assert_true(holds("s/split-k.svg", "Predicted time against") &&
                holds("s/smem-epilogue.svg", "not measured"));
}

static void scripts_work_without_gnuplot_and_keep_edits(void **state) {
    (void)state;
    save_samples("t.json", 0, 1, SOURCE_MEASURED);
    assert_int_equal(shell("PATH=$MMTUNE_BUILD mmtune plot t.json 2>said").status, 1);
    assert_true(holds("said", "apt install gnuplot") && exists("plots/speedup.dat") &&
                exists("plots/index.html"));
    char *script = scratch_read("plots/speedup.gp");
    strstr(script, "Speed-up over")[0] = 'Z';
    scratch_write("plots/speedup.gp", script);
    free(script);
    assert_int_equal(mmtune("plot t.json"), 0);
    assert_true(holds("plots/speedup.svg", "Zpeed-up over"));
}

static void merge_then_compare(void **state) {
    (void)state;
    save_samples("a.json", 0, 4, SOURCE_MEASURED);
    save_samples("b.json", 2, 6, SOURCE_PREDICTED);
    save_samples("all.json", 6, 7, SOURCE_MEASURED);
    assert_int_equal(mmtune("merge a.json b.json"), 2);
    assert_int_equal(mmtune("merge a.json absent.json -o all.json"), 1);
    assert_int_equal(mmtune("merge a.json b.json -o all.json"), 0);
    assert_int_equal(mmtune("compare a.json all.json"), 0);
    assert_true(holds("said", "4 same, 0 faster, 0 slower, 0 untimed, 3 added, 0 removed"));

    Entry slower = sample_entry(0, SOURCE_MEASURED);
    slower.best.timing.graph.us *= 1.2;
    save_entry("c.json", slower);
    assert_int_equal(mmtune("compare a.json c.json"), 1);
    assert_true(holds("said", "1 slower") && holds("said", problem_label(&slower.problem).text));
    assert_int_equal(mmtune("compare c.json a.json"), 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SCRATCH_TEST(one_problem_and_its_search),
        SCRATCH_TEST(many_problems_are_ranked),
        SCRATCH_TEST(predictions_are_not_drawn_as_measurements),
        SCRATCH_TEST(sparse_entries_still_plot),
        SCRATCH_TEST(names_stay_text),
        SCRATCH_TEST(studies_get_their_figures),
        SCRATCH_TEST(a_predicted_study_says_so),
        SCRATCH_TEST(scripts_work_without_gnuplot_and_keep_edits),
        SCRATCH_TEST(merge_then_compare),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
