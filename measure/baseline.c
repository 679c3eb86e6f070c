#include "measure/baseline.h"

#include "base/numbers.h"
#include "measure/check.h"
#include "measure/library_call.h"
#include "measure/trace.h"

#include <assert.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const double finalist_margin = 1.05;
/* cuBLASLt may round partial sums to 16 bits, which our own checks would refuse. This limit is only to show
 * that it was asked for the right product. */
static const double max_error = 0.1;

typedef struct {
    LibraryCall *library;
    int index;
    Runner runner;
    double error;
} Algorithm;

struct Rival {
    cublasLtHandle_t handle;
    LibraryCall library;
    Algorithm algorithms[MAX_ALGORITHMS];
    Algorithm *finalists[MAX_BASELINE_FINALISTS];
    int finalist_count;
};

bool rival_version(char *text, size_t size, Error *err) {
    if (!cublaslt_load(err)) return false;
    size_t version = cublaslt.cublasLtGetVersion();
    snprintf(text, size, "%zu.%zu.%zu", version / 10000, version / 100 % 100, version % 100);
    return true;
}

Rival *rival_create(Error *err) {
    Rival *rival = calloc(1, sizeof *rival);
    if (!rival) error_format(err, ERR_SYSTEM, "out of memory");
    if (rival && cublaslt_load(err) && CUBLASLT_CALL(err, cublasLtCreate, &rival->handle)) return rival;
    free(rival);
    return NULL;
}

void rival_destroy(Rival *rival) {
    if (!rival) return;
    library_call_destroy(&rival->library);
    cublaslt.cublasLtDestroy(rival->handle);
    free(rival);
}

static bool enqueue(void *self, const Call *call, CUstream stream, Error *err) {
    const Algorithm *algorithm = self;
    return library_call_run(algorithm->library, algorithm->index, call, stream, err);
}

/* Runs each candidate once, which loads its kernel, and keeps those that cuBLASLt does not then refuse. */
static bool try_fusion(Rival *rival, Operands *operands, const Fusion *fusion, Contender *contenders,
                       int *count, Error *err) {
    library_call_destroy(&rival->library);
    if (!library_call_create(&rival->library, rival->handle, operands, fusion, err))
        return err->kind == ERR_UNSUPPORTED;
    Call call = operands_call(operands, SET_NORMAL);
    for (int i = 0; i < rival->library.algorithm_count; i++) {
        Algorithm *algorithm = &rival->algorithms[i];
        *algorithm = (Algorithm){&rival->library, i, {enqueue, algorithm, 0, NO_SUSPECT}, 0};
        if (rival->library.algorithms[i].state != CUBLAS_STATUS_SUCCESS) continue;
        if (rig_run(operands->rig, &algorithm->runner, &call, err))
            contenders[(*count)++] = (Contender){.runner = &algorithm->runner, .side = SIDE_BASELINE};
        else if (err->kind != ERR_UNSUPPORTED)
            return false;
    }
    return rig_wait(operands->rig, err);
}

/* Fuses as many steps as cuBLASLt has a kernel for. */
static bool find_candidates(Rival *rival, Operands *operands, Contender *contenders, int *count, Error *err) {
    const Problem *p = &operands->problem;
    if (p->kind == PROBLEM_REDUCTION || p->m == 0 || p->n == 0 || p->k == 0) return true;
    for (int fused = p->epilogue.count; fused >= 0 && *count == 0; fused--) {
        Fusion fusion;
        if (fusion_of(p, fused, &fusion) && !try_fusion(rival, operands, &fusion, contenders, count, err))
            return false;
    }
    return true;
}

static double sum_of(const Contender *contender) {
    Timing timing = contender_timing(contender);
    return timing_sum_us(&timing);
}

static int compare_sums(const void *left, const void *right) {
    double a = sum_of(left), b = sum_of(right);
    return (a > b) - (a < b);
}

static bool admit(Rival *rival, Operands *operands, Algorithm *algorithm, Error *err) {
    Verdict verdict;
    if (!check_probes(operands, &algorithm->runner, SET_NORMAL, &verdict, err)) return false;
    if (!(verdict.error < max_error))
        return error_set(err, ERR_INTERNAL, "its result is off by %.3g: %s", verdict.error, verdict.reason);
    algorithm->error = verdict.error;
    rival->finalists[rival->finalist_count++] = algorithm;
    return true;
}

static bool screen(Rival *rival, Operands *operands, Timing *timing, Error *err) {
    Contender contenders[MAX_ALGORITHMS];
    int count = 0;
    if (!trace_switch(true, err) || !find_candidates(rival, operands, contenders, &count, err) ||
        !timing_screen(operands, contenders, count, 0, err))
        return false;
    if (count == 0) return true;
    qsort(contenders, (size_t)count, sizeof(Contender), compare_sums);
    *timing = contender_timing(&contenders[0]);
    for (int i = 0; i < count && rival->finalist_count < MAX_BASELINE_FINALISTS; i++) {
        bool is_close = sum_of(&contenders[i]) <= finalist_margin * timing_sum_us(timing) ||
                        contender_timing(&contenders[i]).graph.us <= finalist_margin * timing->graph.us;
        if (is_close && !admit(rival, operands, contenders[i].runner->self, err)) return false;
    }
    return true;
}

bool rival_screen(Rival *rival, Operands *operands, Timing *timing, Error *err) {
    *timing = (Timing){0};
    rival->finalist_count = 0;
    if (screen(rival, operands, timing, err)) return true;
    rival->finalist_count = 0;
    return error_context(err, "the cuBLASLt baseline");
}

static bool keep_faster(Time *best, Time time) {
    bool is_faster = !time_present(*best) || time.us < best->us;
    if (is_faster) *best = time;
    return is_faster;
}

bool rival_race(const Rival *rival, Operands *operands, Contender *ours, int count, const StoppingRule *rule,
                Baseline *baseline, bool *throttled, Error *err) {
    int finalists = rival ? rival->finalist_count : 0;
    assert(count + finalists <= MAX_CONTENDERS);
    Contender all[MAX_CONTENDERS];
    memcpy(all, ours, (size_t)count * sizeof(Contender));
    for (int i = 0; i < finalists; i++)
        all[count + i] = (Contender){.runner = &rival->finalists[i]->runner, .side = SIDE_BASELINE};
    if (!timing_race(operands, all, count + finalists, rule, throttled, err)) return false;
    memcpy(ours, all, (size_t)count * sizeof(Contender));

    *baseline = (Baseline){0};
    for (int i = 0; i < finalists; i++) {
        Timing timing = contender_timing(&all[count + i]);
        keep_faster(&baseline->timing.alone, timing.alone);
        if (keep_faster(&baseline->timing.graph, timing.graph))
            baseline->accuracy = (Accuracy){true, rival->finalists[i]->error};
    }
    return true;
}
