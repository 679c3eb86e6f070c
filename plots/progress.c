/* Best time against search time. */
#include "plots/figures.h"

#include "results/trials.h"

#include <stdlib.h>
#include <unistd.h>

enum { MAX_SAMPLES = STUDY_MAX_POINTS };

typedef struct {
    double seconds;
    Timing timing;
    Config config;
} Sample;

typedef struct {
    const char *problem, *gpu;
    const Timing *baseline;
    Sample *samples;
    int count;
    Method method;
    const Entry *entry; /* whose trials to gather */
} Progress;

static void feed(Figure *figure, const void *subject) {
    const Progress *progress = subject;
    Method method = progress->method;
    fputs("seconds\tus\tbest_us\tconfig\n", figure->data);
    for (const Sample *sample = progress->samples; sample < progress->samples + progress->count; sample++) {
        Time time = time_by(&sample->timing, method);
        if (!time_present(time)) continue;
        range_include(&figure->x, sample->seconds);
        cell_number(figure, sample->seconds);
        cell_positive(figure, time.us, &figure->y);
        cell_number(figure, figure->y.min);
        cell_label(figure, config_format(&sample->config).text);
    }
    figure_describe(figure, progress->problem, progress->gpu, progress->baseline, method);
}

static const FigureKind figure_search = {
    "search", "search.gp",
    "Each dot is a candidate, placed at the moment it was timed. The line is the best so far. "
    "cuBLASLt is timed in the final race, whose longer runs are slower where the GPU reaches its power "
    "limit.",
    feed};

static void add_sample(Progress *progress, Sample sample) {
    if (timing_sum_us(&sample.timing) > 0 && progress->count < MAX_SAMPLES)
        progress->samples[progress->count++] = sample;
}

static int compare_seconds(const void *a, const void *b) {
    double difference = ((const Sample *)a)->seconds - ((const Sample *)b)->seconds;
    return (difference > 0) - (difference < 0);
}

static bool start(Progress *progress, Error *err) {
    progress->samples = calloc(MAX_SAMPLES, sizeof(Sample));
    return progress->samples || error_set(err, ERR_SYSTEM, "out of memory");
}

static bool draw(Gallery *gallery, Progress *progress, const char *directory, Error *err) {
    qsort(progress->samples, (size_t)progress->count, sizeof(Sample), compare_seconds);
    return progress->count == 0 || gallery_add(gallery, &figure_search, progress, directory, err);
}

bool add_study_progress(Gallery *gallery, const Study *study, Method method, const char *directory,
                        Error *err) {
    Progress progress = {
        .problem = study->problem, .gpu = study->gpu, .baseline = &study->baseline, .method = method};
    if (!start(&progress, err)) return false;
    for (const StudyPoint *point = study->points; point < study->points + study->point_count; point++)
        if (point->seconds > 0 && time_present(time_by(&point->timing, method)))
            add_sample(&progress, (Sample){point->seconds, point->timing, point->config});
    bool ok = draw(gallery, &progress, directory, err);
    free(progress.samples);
    return ok;
}

static bool gather(const Trial *trial, void *context, Error *err) {
    (void)err;
    Progress *progress = context;
    if (trial->outcome != OUTCOME_OK || problem_compare(&trial->problem, &progress->entry->problem) != 0 ||
        gpu_compare(&trial->gpu, &progress->entry->gpu) != 0)
        return true;
    /* Where the clock goes back, a later sweep began. */
    if (progress->count > 0 && trial->seconds < progress->samples[progress->count - 1].seconds)
        progress->count = 0;
    add_sample(progress, (Sample){trial->seconds, trial->timing, trial->config});
    return true;
}

bool add_sweep_progress(Gallery *gallery, const Entry *entry, const char *trials_path, const char *directory,
                        Error *err) {
    if (!trials_path || access(trials_path, F_OK) != 0) return true;
    ProblemText label = problem_label(&entry->problem);
    Progress progress = {
        .problem = label.text, .gpu = entry->gpu.model, .baseline = &entry->baseline.timing, .entry = entry};
    int64_t unread;
    if (!start(&progress, err)) return false;
    bool ok = trials_read(trials_path, gather, &progress, &unread, err);
    int lead = 0; /* of the graph's times over the others */
    for (const Sample *sample = progress.samples; sample < progress.samples + progress.count; sample++)
        lead += time_present(sample->timing.graph) - time_present(sample->timing.alone);
    progress.method = lead >= 0 ? METHOD_GRAPH : METHOD_ALONE;
    ok = ok && draw(gallery, &progress, directory, err);
    free(progress.samples);
    return ok;
}
