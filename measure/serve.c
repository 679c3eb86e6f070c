/* The worker process: it serves its parent's requests until the socket closes. */
#include "measure/mailbox.h"

#include "base/clock.h"
#include "measure/baseline.h"
#include "measure/candidate.h"
#include "measure/check.h"
#include "measure/counters.h"
#include "measure/throttle.h"
#include "measure/trace.h"
#include "measure/versions.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

typedef struct {
    Mailbox *box;
    Rig rig;
    Operands operands;
    Shelf shelf;
    Rival *rival;
    bool rival_is_screened;
    Profiler *profiler;
    double phase_start;

    /* Of the request in hand. */
    Candidate candidates[MAX_CONTENDERS];
    Contender contenders[MAX_CONTENDERS]; /* the trials that are still ok */
    int contender_count;
} Server;

/* Lays the time since the last phase on this one, and passes `ok` on. */
static bool end_phase(Server *s, Phase phase, bool ok) {
    double now = clock_seconds();
    s->box->seconds[phase] += now - s->phase_start;
    s->phase_start = now;
    return ok;
}

static void reject(Trial *trial, Outcome outcome, const char *reason) {
    trial->outcome = outcome;
    snprintf(trial->reason, sizeof trial->reason, "%.255s", reason);
}

static void load_trial(Server *s, int index) {
    Trial *trial = &s->box->trials[index];
    Error err;
    s->box->health.suspect = index; /* should the generator crash */
    if (!candidate_load(&s->candidates[index], &s->shelf, &s->operands.problem, &trial->config, &s->rig.gpu,
                        &s->box->options.plan, &err))
        reject(trial,
               err.kind == ERR_ILLEGAL || err.kind == ERR_UNSUPPORTED ? OUTCOME_ILLEGAL : OUTCOME_FAULT,
               err.text);
    s->box->health.suspect = NO_SUSPECT;
    s->candidates[index].runner.id = index;
    end_phase(s, PHASE_LOAD, true);
}

static bool check_trial(Server *s, int index, Error *err) {
    Mailbox *box = s->box;
    if (box->checked[index] || box->request == REQUEST_COUNT) return true;
    bool is_quick = box->request == REQUEST_SCREEN;
    Verdict verdict;
    bool ok = (is_quick ? check_exact : check_thoroughly)(&s->operands, &s->candidates[index].runner,
                                                          &verdict, err);
    if (!end_phase(s, is_quick ? PHASE_CHECK : PHASE_VERIFY, ok)) return false;
    if (verdict.wrong) reject(&box->trials[index], OUTCOME_WRONG, verdict.reason);
    box->accuracy[index] = (Accuracy){!is_quick && !verdict.wrong, verdict.error};
    box->checked[index] = true;
    return true;
}

static bool admit_trials(Server *s, Error *err) {
    shelf_make_room(&s->shelf, s->box->count);
    s->contender_count = 0;
    for (int i = 0; i < s->box->count; i++) {
        const Trial *trial = &s->box->trials[i];
        if (trial->outcome == OUTCOME_OK) load_trial(s, i);
        if (trial->outcome == OUTCOME_OK && !check_trial(s, i, err)) return false;
        if (trial->outcome != OUTCOME_OK) continue;
        Side side = config_is_reproducible(&s->candidates[i].plan.config) ? SIDE_REPRODUCIBLE : SIDE_ATOMIC;
        s->contenders[s->contender_count++] = (Contender){.runner = &s->candidates[i].runner, .side = side};
    }
    return true;
}

static void record_timings(Server *s) {
    for (int i = 0; i < s->contender_count; i++) {
        Trial *trial = &s->box->trials[s->contenders[i].runner->id];
        trial->timing = contender_timing(&s->contenders[i]);
        trial->samples = s->contenders[i].graph.count;
    }
}

/* Tracing starts before the checks, so that what CUPTI does at a kernel's first launch is not timed. */
static bool screen(Server *s, Error *err) {
    if (!end_phase(s, PHASE_SCREEN, trace_switch(true, err)) || !admit_trials(s, err)) return false;
    bool ok = timing_screen(&s->operands, s->contenders, s->contender_count, s->box->best_sum_us, err);
    if (ok) record_timings(s);
    return end_phase(s, PHASE_SCREEN, ok);
}

static bool screen_baseline(Server *s, Error *err) {
    if (!s->rival) s->rival = rival_create(err);
    s->rival_is_screened = s->rival && rival_screen(s->rival, &s->operands, &s->box->baseline.timing, err);
    return end_phase(s, PHASE_BASELINE, s->rival_is_screened);
}

static bool race(Server *s, Error *err) {
    Mailbox *box = s->box;
    if ((box->with_baseline && !s->rival_is_screened && !screen_baseline(s, err)) || !admit_trials(s, err))
        return false;
    bool ok =
        rival_race(box->with_baseline ? s->rival : NULL, &s->operands, s->contenders, s->contender_count,
                   box->equal_samples ? &rule_equal : &rule_race, &box->baseline, &box->throttled, err);
    if (ok) record_timings(s);
    return end_phase(s, PHASE_RACE, ok);
}

static bool count_conflicts(Server *s, Error *err) {
    if (!admit_trials(s, err)) return false;
    if (!s->profiler) s->profiler = profiler_create(&s->rig, err);
    bool ok = s->profiler != NULL;
    for (int i = 0; ok && i < s->contender_count; i++) {
        const Runner *runner = s->contenders[i].runner;
        ok = profiler_count(s->profiler, &s->operands, runner, &s->box->trials[runner->id].counters, err);
    }
    return end_phase(s, PHASE_COUNTERS, ok);
}

static bool start_gpu(Server *s, Error *err) {
    const WorkerOptions *options = &s->box->options;
    if (!rig_create(&s->rig, options->device, options->plan.workspace_limit, &s->box->health, err))
        return false;
    if (options->counters) s->profiler = profiler_create(&s->rig, err);
    return true;
}

static bool dispatch(Server *s, Error *err) {
    if (s->box->request != REQUEST_OPEN && s->box->request != REQUEST_COUNT) profiler_rest(s->profiler);
    switch (s->box->request) {
    case REQUEST_OPEN:
        s->rival_is_screened = false;
        return end_phase(s, PHASE_OPEN, operands_create(&s->operands, &s->rig, &s->box->problem, err));
    case REQUEST_SCREEN: return screen(s, err);
    case REQUEST_BASELINE: return screen_baseline(s, err);
    case REQUEST_RACE: return race(s, err);
    case REQUEST_COUNT: return count_conflicts(s, err);
    case REQUEST_CHECK: return admit_trials(s, err);
    }
    return error_set(err, ERR_INTERNAL, "the GPU worker got an unknown request");
}

static bool serve(Server *s, Error *err) {
    s->phase_start = clock_seconds();
    bool ok = dispatch(s, err);
    /* A call may fail because an earlier kernel faulted; then that is the cause to report. */
    int suspect = s->box->health.suspect;
    if (!ok && !s->box->health.lost) rig_wait(&s->rig, err);
    s->box->health.suspect = suspect;
    for (int i = 0; i < MAX_CONTENDERS; i++)
        candidate_unload(&s->candidates[i]);
    return ok;
}

static void *load_cublaslt(void *versions) {
    Error ignored; /* rival_create meets it again */
    rival_version(((Versions *)versions)->cublaslt, sizeof((Versions *)versions)->cublaslt, &ignored);
    return NULL;
}

static void *load_nvml(void *unused) {
    throttle_prepare();
    return unused;
}

static bool describe_gpu(Mailbox *box, Error *err) {
    WorkerInfo info = {0};
    Versions library = {0};
    pthread_t loader;
    bool is_loading = box->options.baseline && pthread_create(&loader, NULL, load_cublaslt, &library) == 0;
    bool ok = gpu_query(box->options.device, &info.gpu, err) && versions_query(&info.versions, err) &&
              DRIVER_CALL(err, cuDeviceGetCount, &info.device_count);
    if (is_loading) pthread_join(loader, NULL);
    memcpy(info.versions.cublaslt, library.cublaslt, sizeof library.cublaslt);
    if (ok) box->info = info;
    return ok;
}

/* The parent may write to the mailbox while the context is made, so a failure waits for its first request. */
static void serve_all(Server *s) {
    Mailbox *box = s->box;
    double start = clock_seconds();
    Error failure;
    bool is_ready = start_gpu(s, &failure);
    double start_seconds = clock_seconds() - start;
    pthread_t loader;
    bool is_loading = box->options.baseline && pthread_create(&loader, NULL, load_nvml, NULL) == 0;
    while (!box->health.lost && turn_await(WORKER_SOCKET_FD)) {
        box->seconds[PHASE_START] += start_seconds;
        start_seconds = 0;
        if (!is_ready) box->err = failure, box->health.lost = true;
        box->ok = is_ready && serve(s, &box->err);
        turn_pass(WORKER_SOCKET_FD);
    }
    if (is_loading) pthread_join(loader, NULL);
    if (box->health.lost) return;
    profiler_destroy(s->profiler);
    rival_destroy(s->rival);
}

bool worker_invoked(int argc, char **argv) {
    return argc == 2 && strcmp(argv[1], WORKER_ARGUMENT) == 0;
}

int worker_main(void) {
    Mailbox *box = mmap(NULL, sizeof(Mailbox), PROT_READ | PROT_WRITE, MAP_SHARED, WORKER_MAILBOX_FD, 0);
    Server *server = box == MAP_FAILED ? NULL : calloc(1, sizeof *server);
    if (!server) return EXIT_FAILURE;
    server->box = box;
    bool has_gpu = box->ok = describe_gpu(box, &box->err);
    box->health.lost = !has_gpu;
    if (turn_pass(WORKER_SOCKET_FD) && has_gpu) serve_all(server);
    free(server);
    return EXIT_SUCCESS;
}
