/* Each CUDA context has a lock of its own, so that a thread waiting for one GPU never holds up another GPU.
 * Nothing here is ever freed: graphs may use it until the process ends. */
#include "deploy/preload/dispatch.h"

#include "deploy/library.h"
#include "deploy/preload/workspaces.h"
#include "deploy/takeover.h"

#include <search.h>
#include <stdio.h>
#include <stdlib.h>

/* What was decided for one problem. */
typedef struct {
    Problem problem; /* first, so that a Problem can be looked up as a Decision */
    TallyRow *row;
    mmtune_plan *plan; /* NULL where cuBLAS keeps the call */
} Decision;

typedef struct ContextState {
    struct ContextState *next;
    Context context; /* zero when there is only counting to do */
    pthread_mutex_t lock;
    void *decisions;
    Workspaces workspaces;
} ContextState;

static struct {
    Tally *tally;            /* NULL where there is nothing to do */
    mmtune_library *library; /* or NULL, and then the error says why */
    Error open_error;
    pthread_mutex_t lock;
    ContextState *contexts;
} process = {.lock = PTHREAD_MUTEX_INITIALIZER};

static void start(void) {
    const char *tally = getenv(TALLY_VARIABLE), *tuned = getenv(TUNED_VARIABLE);
    if (tally) process.tally = tally_attach(tally);
    /* A program that has left the command behind, as a daemon does, still gets its kernels. */
    if (tuned && !process.tally) process.tally = tally_create((char[64]){0}, &process.open_error);
    if (process.tally && tuned && driver_load(&process.open_error))
        process.library = library_open(tuned, NULL, &process.open_error);
}

static ContextState *current_state(void) {
    Context context = {0};
    Error ignored;
    if (process.library && !context_peek(&context, &ignored)) context = (Context){0};
    pthread_mutex_lock(&process.lock);
    ContextState *state = process.contexts;
    while (state && (state->context.handle != context.handle || state->context.id != context.id))
        state = state->next;
    if (!state && (state = malloc(sizeof *state))) {
        *state = (ContextState){process.contexts, context, .lock = PTHREAD_MUTEX_INITIALIZER};
        process.contexts = state;
    }
    pthread_mutex_unlock(&process.lock);
    return state;
}

static void explain(TallyRow *row, const Error *why) {
    snprintf(row->reason, sizeof row->reason, "%.*s", (int)sizeof row->reason - 1, why->text);
}

static mmtune_plan *plan_if_justified(const Context *context, const Problem *problem, Error *err) {
    if (!process.library) return *err = process.open_error, NULL;
    if (!context->handle) return error_format(err, ERR_CUDA, "the thread has no CUDA context"), NULL;
    Gpu gpu;
    if (!gpu_query(context->device, &gpu, err) ||
        !takeover_is_justified(process.library->tuned, problem, &gpu, err))
        return NULL;
    mmtune_plan *plan = library_plan(process.library, problem, err);
    const Entry *own = tuned_find(process.library->tuned, problem, &gpu);
    if (!plan || !own || own->source != SOURCE_MEASURED || plan->info.match == MMTUNE_EXACT) return plan;
    error_format(err, ERR_UNSUPPORTED, "%s", plan->info.note); /* what was measured is not what would run */
    mmtune_plan_destroy(plan);
    return NULL;
}

static int compare_problems(const void *a, const void *b) {
    return problem_compare(a, b);
}

static const Decision *decide(ContextState *state, const Problem *problem) {
    Decision **known = tfind(problem, &state->decisions, compare_problems);
    if (known) return *known;
    Decision *decision = malloc(sizeof *decision);
    if (decision) *decision = (Decision){*problem, tally_add(process.tally, problem), NULL};
    if (!decision || !decision->row || !tsearch(decision, &state->decisions, compare_problems)) {
        free(decision);
        return NULL;
    }
    Error why;
    decision->plan = plan_if_justified(&state->context, problem, &why);
    if (!decision->plan) explain(decision->row, &why);
    return decision;
}

static bool run(ContextState *state, const Decision *decision, Call *call, CUstream stream,
                cublasStatus_t *status) {
    Error err;
    size_t bytes = decision->plan->info.workspace_bytes;
    CUdeviceptr workspace = 0;
    if (bytes > 0 && !workspaces_get(&state->workspaces, stream, bytes, &workspace, &err)) {
        explain(decision->row, &err);
        return false;
    }
    call->pointers[PTR_WORKSPACE] = workspace;
    *status = CUBLAS_STATUS_SUCCESS;
    if (plan_run(decision->plan->loaded, call, stream, &err)) return true;
    explain(decision->row, &err);
    *status = CUBLAS_STATUS_EXECUTION_FAILED;
    /* Once part of a plan is enqueued, cuBLAS could add to a C that has already changed. */
    return err.kind == ERR_CUDA && decision->plan->info.launches > 1;
}

bool dispatch(const Gemm *gemm, Unread unread, cublasStatus_t *status) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start);
    if (!process.tally) return false;
    Problem problem;
    Call call;
    if (!unread) unread = gemm_to_problem(gemm, &problem, &call);
    ContextState *state = unread ? NULL : current_state();
    const Decision *decision = NULL;
    bool taken = false;
    if (state) {
        /* Held over the launches too: two threads on one stream must not interleave in its workspace. */
        pthread_mutex_lock(&state->lock);
        decision = decide(state, &problem);
        taken = decision && decision->plan && run(state, decision, &call, gemm->stream, status);
        pthread_mutex_unlock(&state->lock);
    }
    if (!decision)
        process.tally->unread[unread ? unread : UNREAD_OVERFLOW]++;
    else if (taken)
        decision->row->taken++;
    else
        decision->row->passed++;
    return taken;
}
