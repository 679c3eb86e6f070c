#include "tests/support/fake_lab.h"

#include <assert.h>
#include <math.h>
#include <stdlib.h>
#include <xxhash.h>

static const double compile_seconds = 0.3, screen_seconds = 0.001, race_seconds = 0.1;

static FakeLab *fake_of(Lab *lab) {
    return (FakeLab *)lab;
}

double modelled_us(const Gpu *gpu, const Problem *problem, const Config *config) {
    Goal goal = {problem, gpu, {DEFAULT_WORKSPACE_BYTES, false}, NULL, true};
    Pick pick;
    Error err;
    return model_price(&goal, config, &pick, &err) ? pick.us : INFINITY;
}

double uneven_us(const FakeLab *fake, const Problem *problem, const Config *config) {
    double us = modelled_us(&fake->lab.gpu, problem, config);
    for (int i = 0; i < KNOB_COUNT; i++) {
        const int64_t key[] = {i, knob_get(&knobs[i], config), problem->m, problem->n, problem->k};
        double unit = (double)(XXH3_64bits(key, sizeof key) % 1000) / 1000;
        bool major = knobs[i].offset <= offsetof(Config, smem_epilogue);
        us *= 1 + unit * (major ? 0.03 : 0.006);
    }
    return us;
}

static double now(Lab *lab) {
    return fake_of(lab)->seconds;
}

/* When the config's kernel is ready; 0 if nobody has asked for it. */
static double *ready_at(FakeLab *fake, const Goal *goal, const Config *config) {
    Outline outline;
    Error err;
    outline_compute(goal->problem, config, goal->gpu, &goal->options, &outline, &err);
    uint64_t hash = XXH3_64bits(&outline.spec, sizeof outline.spec), at = hash % FAKE_MAX_KERNELS;
    assert(fake->compiles < FAKE_MAX_KERNELS - 1);
    while (fake->kernels[at].ready_at > 0 && fake->kernels[at].hash != hash)
        at = (at + 1) % FAKE_MAX_KERNELS;
    fake->kernels[at].hash = hash;
    return &fake->kernels[at].ready_at;
}

static bool is_built(Lab *lab, const Goal *goal, const Config *config) {
    double at = *ready_at(fake_of(lab), goal, config);
    return at > 0 && at <= now(lab);
}

static void order(Lab *lab, const Goal *goal, const Config *config, double rank) {
    (void)rank;
    FakeLab *fake = fake_of(lab);
    double *at = ready_at(fake, goal, config), *compiler = fake->compiler_free_at;
    if (*at > 0) return;
    for (int i = 1; i < FAKE_COMPILERS; i++)
        if (fake->compiler_free_at[i] < *compiler) compiler = &fake->compiler_free_at[i];
    *at = *compiler = fmax(*compiler, fake->seconds) + compile_seconds;
    fake->compiles++;
}

static bool build(Lab *lab, const Goal *goal, const Config *config, Error *err) {
    FakeLab *fake = fake_of(lab);
    order(lab, goal, config, 0);
    fake->seconds = fmax(fake->seconds, *ready_at(fake, goal, config));
    return !fake->screened || fake->screened(config) != OUTCOME_ILLEGAL ||
           error_set(err, ERR_ILLEGAL, "it spills");
}

static bool open_problem(Lab *lab, const Problem *problem, Error *err) {
    FakeLab *fake = fake_of(lab);
    fake->problem = *problem;
    return problem_bytes(problem) < (double)lab->gpu.memory_bytes ||
           error_set(err, ERR_UNSUPPORTED, "too large for the GPU");
}

static Timing timing_of(double us) {
    return (Timing){{us, 0.01}, {us, 0.01}};
}

static void time_trial(FakeLab *fake, Trial *trial, Outcome (*verdict)(const Config *), double noise) {
    trial->outcome = verdict ? verdict(&trial->config) : OUTCOME_OK;
    if (trial->outcome != OUTCOME_OK) {
        snprintf(trial->reason, sizeof trial->reason, "planted");
        return;
    }
    double jitter = 1 + noise * (2.0 * rand_r(&fake->seed) / RAND_MAX - 1);
    trial->timing = timing_of(fake->true_us(fake, &fake->problem, &trial->config) * jitter);
    trial->samples = 1;
}

static bool screen(Lab *lab, Trial *trials, int count, double best_sum_us, Error *err) {
    (void)best_sum_us, (void)err;
    FakeLab *fake = fake_of(lab);
    for (int i = 0; i < count; i++)
        time_trial(fake, &trials[i], fake->screened, fake->noise);
    fake->screenings += count;
    fake->seconds += count * screen_seconds;
    return true;
}

static Timing baseline_timing(Lab *lab) {
    return timing_of(2 * gpu_floor_us(&lab->gpu, &fake_of(lab)->problem));
}

static bool screen_baseline(Lab *lab, Timing *timing, Error *err) {
    (void)err;
    FakeLab *fake = fake_of(lab);
    fake->searches++; /* each starts with this */
    if (fake->started) fake->started(fake);
    *timing = baseline_timing(lab);
    return true;
}

static bool race(Lab *lab, Race *finalists, Error *err) {
    (void)err;
    FakeLab *fake = fake_of(lab);
    for (int i = 0; i < finalists->count; i++) {
        time_trial(fake, &finalists->trials[i], fake->raced, 0);
        finalists->accuracy[i] = (Accuracy){true, 1e-3};
    }
    fake->seconds += race_seconds;
    fake->last_race = *finalists;
    finalists->baseline.timing = baseline_timing(lab);
    return true;
}

static bool count_conflicts(Lab *lab, Trial *trials, int count, Error *err) {
    if (fake_of(lab)->refuses_counters) return error_set(err, ERR_MISSING, "counters are not permitted");
    for (int i = 0; i < count; i++)
        trials[i].counters = (Counters){true, 0, trials[i].config.smem_swizzle ? 0 : 100};
    fake_of(lab)->countings += count;
    return true;
}

FakeLab *fake_lab_create(void) {
    FakeLab *fake = calloc(1, sizeof *fake);
    assert(fake);
    fake->lab = (Lab){.versions.generator = "first",
                      .now = now,
                      .is_built = is_built,
                      .order = order,
                      .build = build,
                      .open = open_problem,
                      .screen = screen,
                      .screen_baseline = screen_baseline,
                      .race = race,
                      .count_conflicts = count_conflicts};
    fake->true_us = uneven_us;
    Error err;
    bool known = gpu_named("h100", &fake->lab.gpu, &err);
    assert(known);
    return fake;
}
