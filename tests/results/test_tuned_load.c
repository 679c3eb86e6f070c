/* What the loader accepts, passes over and refuses. */
#include "base/numbers.h"
#include "tests/support/samples.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static char *fixture;
static Error err;

static Tuned *load_text(const char *text) {
    unlink("t.json"); /* replacing a file makes some file systems wait for the disk */
    scratch_write("t.json", text);
    return tuned_load("t.json", &err);
}

/* The fixture with the first `from` replaced. */
static Tuned *load_edited(const char *from, const char *to) {
    char text[8192];
    const char *at = strstr(fixture, from);
    assert_non_null(at);
    snprintf(text, sizeof text, "%.*s%s%s", (int)(at - fixture), fixture, to, at + strlen(from));
    return load_text(text);
}

static const Entry *entry_with_m(const Tuned *tuned, int64_t m) {
    int index = 0;
    while (index + 1 < tuned_count(tuned) && tuned_entry(tuned, index)->problem.m != m)
        index++;
    assert_int_equal(tuned_entry(tuned, index)->problem.m, m);
    return tuned_entry(tuned, index);
}

static void assert_config(const Winner *winner, const char *text) {
    Config expected;
    assert_true(winner->present && config_parse(text, &expected, &err));
    assert_string_equal(config_format(&winner->config).text, config_format(&expected).text);
}

static void assert_is_fixture(Tuned *tuned) {
    if (!tuned) fail_msg("%s", err.text);
    assert_int_equal(tuned_count(tuned), 3);
    const Entry *bare = entry_with_m(tuned, 16), *full = entry_with_m(tuned, 200),
                *fold = entry_with_m(tuned, 16384);
    /* A knob that a file leaves out has its fallback, so changing a fallback would change old files. */
    assert_config(
        &bare->best,
        "family=wgmma tile_m=16 tile_n=128 tile_k=64 stages=4 split_k=2 reduction=cluster cluster_k=1 "
        "smem_epilogue=off smem_swizzle=on smem_reuse=off smem_buffers=1 swap=off consumers=1 teamwork=rows "
        "cluster_m=1 cluster_n=1 warps_m=2 warps_n=2 thread_m=8 thread_n=8 vthreads=2 grid=tiles "
        "blocks_per_sm=1 "
        "tile_group=8 load_a=direct load_b=direct evict_a=normal evict_b=normal evict_d=normal "
        "l2_promotion=128 pdl=early");
    assert_false(bare->best.counters.present || bare->best.accuracy.present ||
                 time_present(bare->best.timing.graph));

    assert_string_equal(problem_label(&full->problem).text,
                        "200x1000x8192 NT fp16 out_dtype=fp32 batch=2 bias+gelu lda=208 align_d=8 beta=0.5");
    assert_config(&full->best,
                  "family=mma tile_m=64 tile_k=32 stages=3 split_k=4 reduction=last smem_epilogue=output "
                  "smem_swizzle=off smem_reuse=on warps_n=4");
    assert_config(&full->atomic, "split_k=8 reduction=atomic");
    assert_true(full->best.timing.graph.us == 20.5 && full->best.timing.alone.spread == 0.01 &&
                full->best.throttled);
    assert_true(full->best.counters.present && full->best.counters.store_conflicts == 512);
    assert_true(full->best.accuracy.error == 2.5e-7 && full->baseline.accuracy.present &&
                full->baseline.timing.alone.us == 27);
    assert_true(full->calls == 24 && full->trial_count == 41 && full->gpu.sm_count == 132 &&
                full->atomic.timing.graph.us == 19);
    assert_string_equal(full->options, "strategy=guided");
    assert_string_equal(full->versions.cublaslt, "13.1.0");
    assert_ptr_equal(tuned_find(tuned, &full->problem, &full->gpu), full);
    assert_null(tuned_find(tuned, &full->problem, &bare->gpu));

    assert_true(fold->source == SOURCE_PREDICTED && fold->problem.fold_count == 2 &&
                fold->problem.initial == -INFINITY);
    tuned_destroy(tuned);
}

static void format_1_loads(void **state) {
    (void)state;
    assert_is_fixture(load_text(fixture));
    assert_is_fixture(load_edited("{", "\xEF\xBB\xBF\r\n\t{"));
    assert_is_fixture(load_edited("\"m\": 200", "\"m\": 2.0E2"));
    assert_is_fixture(
        load_edited("\"source\": \"measured\"}", "\"source\": \"measured\", \"counters\": null}"));
}

static void every_field_survives_being_written(void **state) {
    (void)state;
    Tuned *loaded = load_text(fixture), *copy = tuned_create(&err);
    for (int i = tuned_count(loaded) - 1; i >= 0; i--)
        assert_true(tuned_add(copy, tuned_entry(loaded, i), &err));
    assert_true(tuned_save(copy, "copy.json", &err));
    assert_is_fixture(tuned_load("copy.json", &err));
    tuned_destroy(loaded);
    tuned_destroy(copy);
}

static void errors_name_the_entry_and_field(void **state) {
    (void)state;
    static const char *const cases[][3] = {
        {"\"m\": 16,", "\"m\": \"16\",", "entry 1: problem: m: expected an integer"},
        {"\"m\": 16,", "\"m\": 16.5,", "entry 1: problem: m: expected an integer"},
        {"\"m\": 16,", "\"m\": 0,", "entry 1: problem: m: "},
        {"\"m\": 16,", "\"m\": 1e300,", "entry 1: problem: m: "},
        {"\"m\": 16,", "\"m\": 16, \"m\": 17,", "entry 1: problem: m: given twice"},
        {"\"m\": 16,", "", "entry 1: problem: m is missing"},
        {"\"lda\": 208", "\"lda\": 8", "entry 2: problem: "},
        {"\"layout\": \"TN\"", "\"layout\": 1", "entry 1: problem: layout: expected a word"},
        {"\"tile_m\": 16", "\"tile_m\": \"16); evil(\"", "entry 1: config: tile_m: expected an integer"},
        {"\"tile_m\": 16", "\"tile_m\": -1", "entry 1: config: tile_m: expected an integer from 1 to"},
        {"\"tile_m\": 16", "\"new_knob\": 1, \"tile_m\": 0", "entry 1: config: tile_m: "},
        {"\"family\": \"mma\"", "\"family\": 1", "entry 2: config: family: expected a string"},
        {"\"config\": {\"family\": \"simt\"},", "", "entry 3: config: missing"},
        {"\"source\": \"predicted\",", "", "entry 3: source: missing"},
        {"\"graph_us\": 20.5", "\"graph_us\": -1", "entry 2: time: graph_us: "},
        {"\"throttled\": true", "\"throttled\": 1", "entry 2: throttled: expected true or false"},
        {"\"13.1.0\"", "\"13.1.0.0.0.0.0.0.0.0.0.0.0\"", "entry 2: versions: cublaslt: longer than"},
        {"\"calls\": 24,", "\"calls\": 24", "entry 2: line 12: not valid JSON"},
        {"\"entries\": [", "\"entries\": [3, ", "entry 1: expected an object"},
        {"\"entries\"", "\"entires\"", "\"entries\" is missing"},
        {"\"format\": 1", "\"format\": 2", "reads format 1, not 2"},
        {"\n ]}", "]}{}", "use mmtune merge"},
    };
    for (int i = 0; i < COUNT_OF(cases); i++) {
        assert_null(load_edited(cases[i][0], cases[i][1]));
        assert_int_equal(err.kind, ERR_INPUT);
        if (!strstr(err.text, cases[i][2])) fail_msg("wanted '%s', got '%s'", cases[i][2], err.text);
    }
}

static void the_unknown_is_passed_over_and_kept(void **state) {
    (void)state;
    static const char *const cases[][3] = {
        {"\"tile_m\": 16", "\"tile_q\": 16", "t.json: entry 1: config: tile_q: "},
        {"\"family\": \"mma\"", "\"family\": \"tcgen05\"", "t.json: entry 2: config: family: "},
        {"\"dtype\": \"fp16\"", "\"dtype\": \"fp12\"", "t.json: entry 2: problem: dtype: "},
        {"\"lda\": 208", "\"sparsity\": 2", "t.json: entry 2: problem: sparsity: "},
    };
    for (int i = 0; i < COUNT_OF(cases); i++) {
        Tuned *tuned = load_edited(cases[i][0], cases[i][1]);
        assert_true(tuned && tuned_count(tuned) == 2 && tuned_skipped_count(tuned) == 1);
        assert_non_null(strstr(tuned_skipped_reason(tuned, 0), cases[i][2]));
        assert_true(tuned_compact("t.json", tuned, &err));
        char *text = scratch_read("t.json"), *kept = strstr(text, cases[i][1]);
        assert_true(kept && !strstr(kept + 1, cases[i][1]));
        assert_non_null(strstr(text, "\"note\": [\"a user's own key\", {\"a,b\": \"c: \\\"d\\\"\"}]"));
        assert_non_null(strstr(text, "\"comment\": \"Made-up"));
        free(text);
        tuned_destroy(tuned);
    }
}

static void a_file_cannot_pass_off_one_thing_as_another(void **state) {
    (void)state;
    Tuned *tuned = load_edited("\"cluster\"", "\"atomic\"");
    assert_true(!entry_with_m(tuned, 16)->best.present && entry_with_m(tuned, 16)->atomic.present);
    tuned_destroy(tuned);
    tuned = load_edited("\"measured\",\n   \"time\"", "\"predicted\", \"time\"");
    assert_false(time_present(entry_with_m(tuned, 200)->best.timing.graph));
    tuned_destroy(tuned);
}

static void truncated_and_oversized_files_are_refused(void **state) {
    (void)state;
    scratch_write("t.json", fixture);
    for (off_t size = (off_t)strlen(fixture) - 2; size >= 0; size--) {
        assert_int_equal(truncate("t.json", size), 0);
        assert_null(tuned_load("t.json", &err));
    }
    assert_int_equal(truncate("t.json", (off_t)TUNED_MAX_BYTES + 1), 0);
    assert_null(tuned_load("t.json", &err));
    assert_non_null(strstr(err.text, "larger than the limit"));
    assert_null(tuned_load("absent.json", &err));
    assert_null(tuned_load(".", &err));
}

static void mutate(char *text, unsigned *seed) {
    static const char alphabet[] = "{}[]\",:\\-+.eE0123456789 \nuntfa\xff";
    size_t length = strlen(text), at = (size_t)rand_r(seed) % length, from = (size_t)rand_r(seed) % length;
    size_t span = 1 + (size_t)rand_r(seed) % 40;
    span = MIN(span, length - MAX(at, from));
    switch (rand_r(seed) % 4) {
    case 0: memmove(text + at, text + from, span); break;
    case 1: memmove(text + at, text + at + span, length - at - span + 1); break;
    case 2: memmove(text + at + span, text + at, length - at + 1); break;
    default: text[at] = alphabet[(size_t)rand_r(seed) % (sizeof alphabet - 1)];
    }
}

static void mutated_files_fail_cleanly_or_round_trip(void **state) {
    (void)state;
    unsigned seed = 1;
    int loaded = 0;
    for (int round = 0; round < 3000; round++) {
        char text[8192];
        snprintf(text, sizeof text, "%s", fixture);
        for (int i = round % 2; i >= 0; i--)
            mutate(text, &seed);
        Tuned *tuned = load_text(text);
        if (!tuned) assert_int_equal(err.kind, ERR_INPUT);
        if (tuned && loaded++ % 8 == 0) {
            assert_true(tuned_save(tuned, "again.json", &err));
            Tuned *again = tuned_load("again.json", &err);
            assert_true(again && tuned_count(again) == tuned_count(tuned));
            tuned_destroy(again);
        }
        for (int i = 0; tuned && i < tuned_count(tuned); i++)
            assert_true(problem_check(&tuned_entry(tuned, i)->problem, &err));
        tuned_destroy(tuned);
    }
    assert_in_range(loaded, 150, 2850);
}

int main(void) {
    fixture = scratch_read("tests/results/fixtures/format-1.json");
    const struct CMUnitTest tests[] = {
        SCRATCH_TEST(format_1_loads),
        SCRATCH_TEST(every_field_survives_being_written),
        SCRATCH_TEST(errors_name_the_entry_and_field),
        SCRATCH_TEST(the_unknown_is_passed_over_and_kept),
        SCRATCH_TEST(a_file_cannot_pass_off_one_thing_as_another),
        SCRATCH_TEST(truncated_and_oversized_files_are_refused),
        SCRATCH_TEST(mutated_files_fail_cleanly_or_round_trip),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
