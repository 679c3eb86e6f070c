/* What fit_model.py calls: trial logs, and the cost model with constants that it can vary. */
#define FITTING_COSTS 1

#include "engine/model/correction.h"
#include "engine/model/costs.h"
#include "results/trials.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#pragma GCC visibility push(default)

enum { MAX_SAMPLES = 1 << 20 };

typedef struct {
    Problem problem;
    Gpu gpu;
    Outline outline;
    Timing timing;
} Sample;

Costs costs;
const int feature_count = FEATURE_COUNT;
static Sample *samples;
static int sample_count;

/* Screenings only: a race's times are not comparable with theirs. */
static bool add_sample(const Trial *trial, void *context, Error *err) {
    (void)context;
    if (trial->outcome != OUTCOME_OK || trial->config.family != FAMILY_WGMMA || !strcmp(trial->stage, "race"))
        return true;
    if (sample_count == MAX_SAMPLES) return error_set(err, ERR_INPUT, "over %d trials", MAX_SAMPLES);
    Sample *s = &samples[sample_count];
    *s = (Sample){.problem = trial->problem, .gpu = trial->gpu, .timing = trial->timing};
    if (!gpu_restore_limits(&s->gpu, err)) return false;
    PlanOptions options = {.workspace_limit = DEFAULT_WORKSPACE_BYTES};
    sample_count += outline_compute(&s->problem, &trial->config, &s->gpu, &options, &s->outline, err) &&
                    s->outline.units > 0;
    return true;
}

/* Returns the samples so far, or -1. */
int fit_read(const char *path) {
    if (!samples) samples = calloc(MAX_SAMPLES, sizeof *samples);
    Error err = {ERR_SYSTEM, "out of memory"};
    int64_t unread;
    if (samples && trials_read(path, add_sample, NULL, &unread, &err)) return sample_count;
    fprintf(stderr, "%s\n", err.text);
    return -1;
}

void fit_measured(double (*us)[2], uint64_t *problems) {
    for (int i = 0; i < sample_count; i++) {
        us[i][0] = samples[i].timing.graph.us, us[i][1] = samples[i].timing.alone.us;
        problems[i] = problem_hash(&samples[i].problem);
    }
}

/* `features` may be NULL. */
void fit_analyse(const Costs *values, const int64_t *chosen, int count, double (*us)[2], Features *features) {
    costs = *values;
    for (int i = 0; i < count; i++) {
        const Sample *s = &samples[chosen[i]];
        Prediction p = model_analyse(&s->problem, &s->outline, &s->gpu);
        us[i][0] = p.graph_us, us[i][1] = p.alone_us;
        if (features) features[i] = correction_features(&s->problem, &s->outline, &s->gpu, &p);
    }
}
