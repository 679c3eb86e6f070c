#include "tests/support/samples.h"

#include "base/files.h"
#include "engine/generate.h"

#include <assert.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

static double uniform(unsigned *seed) {
    return rand_r(seed) / (double)RAND_MAX;
}

static Timing timing_of(double us) {
    return (Timing){{us, 0.004}, {us + 1.5, 0.006}};
}

Entry sample_entry(int index, Source source) {
    static const char *const groups[] = {"decode", "deep-k", "fp32",   "fp8",
                                         "large",  "mid",    "ragged", "thin-k"};
    unsigned seed = 2654435761U * (unsigned)index;
    int group = index % 8;
    Entry entry = {
        .source = source, .calls = 1 + index % 3, .versions = {"", "0.1.0", "13.0", "13.0", "13.1.0"}};
    int64_t m = 1 << rand_r(&seed) % 14, n = 256 << rand_r(&seed) % 7;
    entry.problem = problem_matmul(m, n, 512 + 8 * index, "TN",
                                   group == 2   ? DTYPE_FP32
                                   : group == 3 ? DTYPE_E4M3
                                                : DTYPE_BF16);
    snprintf(entry.name, sizeof entry.name, "layer_%d.proj", index);
    snprintf(entry.group, sizeof entry.group, "%s", groups[group]);
    snprintf(entry.versions.generator, sizeof entry.versions.generator, "%s", generator_version);
    Error err;
    bool known = gpu_named("h100", &entry.gpu, &err);
    assert(known);
    entry.best = (Winner){.present = true, .config = config_default(FAMILY_WGMMA)};
    entry.best.config.split_k = 1 + index % 4;
    entry.best.config.consumers = 2;
    entry.best.config.grid = GRID_PERSISTENT;
    double us = gpu_floor_us(&entry.gpu, &entry.problem) * (1.1 + 0.5 * uniform(&seed));
    entry.predicted_us = us * 1.05;
    if (source == SOURCE_PREDICTED) return entry;
    entry.best.timing = timing_of(us);
    entry.best.counters = (Counters){true, 0, index % 5 * 128};
    entry.best.accuracy = entry.baseline.accuracy = (Accuracy){true, 0.0017};
    entry.baseline.timing =
        timing_of(us * (group == 6 ? 2 + 3 * uniform(&seed) : 0.93 + 0.45 * uniform(&seed)));
    snprintf(entry.options, sizeof entry.options, "strategy=guided workspace=128");
    entry.search_seconds = 0.5 + uniform(&seed);
    entry.trial_count = 40;
    return entry;
}

static int usual_value(const Knob *knob, int index) {
    if (knob->values) return index < 16 ? knob->values[index] : -1;
    return knob->min + index <= knob->max ? knob->min + index : -1;
}

Study sample_study(const char *first_knob, const char *second_knob) {
    Error err;
    Study study = {
        .problem = "16x4096x4096 TN bf16", .gpu = "Made-up GPU", .knob_count = second_knob ? 2 : 1};
    const Knob *first = study.varied[0] = knob_find(first_knob, &err);
    const Knob *second = study.varied[1] = knob_find(second_knob ? second_knob : "family", &err);
    study.baseline = timing_of(14);
    study.points = calloc(1024, sizeof(StudyPoint));
    assert(first && second && study.points);
    unsigned seed = 1;
    for (int i = 0; usual_value(first, i) >= 0; i++)
        for (int j = 0; usual_value(second, j) >= 0 && (second_knob || j == 0); j++) {
            StudyPoint *point = &study.points[study.point_count++];
            *point =
                (StudyPoint){.config = config_default(FAMILY_WGMMA), .seconds = 0.03 * study.point_count};
            knob_set(first, &point->config, usual_value(first, i));
            knob_set(second, &point->config, usual_value(second, j));
            if (study.point_count % 11 == 4) {
                snprintf(point->reason, sizeof point->reason, "needs 300000 B shared, \"limit\" 232448");
                continue;
            }
            point->timing = timing_of(12 + 0.12 * pow(i - 4, 2) + 0.8 * fabs(j - 2.0) + uniform(&seed) / 2);
            point->counters = (Counters){true, j ? 0 : 8192 * i, j ? 0 : 28672 * i};
            point->predicted_counters = (Counters){true, 0, j ? 0 : 32768 * i};
            point->blocks_per_sm = 1;
        }
    return study;
}

char *scratch_read(const char *path) {
    size_t size;
    Error err;
    char *text = file_read(path, TUNED_MAX_BYTES, &size, &err);
    if (!text) fail_msg("%s", err.text);
    return text;
}

void scratch_write(const char *path, const char *text) {
    Error err;
    if (!file_write_atomic(path, text, strlen(text), FILE_DISPOSABLE, &err)) fail_msg("%s", err.text);
}
