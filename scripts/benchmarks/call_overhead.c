/* What libmmtune costs the host: from opening a file to its first launch, and each call beside a bare launch.
 *
 *     call_overhead TUNED_FILE_OR_BUNDLE [PROBLEMS]
 *
 * It runs the file's first few problems, on whatever its buffers hold. */
#include "base/clock.h"
#include "base/numbers.h"
#include "deploy/convert.h"
#include "deploy/library.h"

#include <stdio.h>
#include <stdlib.h>

enum { ROUNDS = 31, LAUNCHES = 64, SHIFT_BYTES = 256 }; /* too few launches to fill the queue */

static const char EMPTY_KERNEL[] = ".version 7.0\n.target sm_80\n.address_size 64\n.entry empty() { ret; }";

static Error err;

#define CUDA(function, ...) check(DRIVER_CALL(&err, function, __VA_ARGS__), err.text)
#define MMTUNE(call) check((call) == MMTUNE_OK, NULL)

static void check(bool ok, const char *cause) {
    if (ok) return;
    fprintf(stderr, "call_overhead: %s\n", cause ? cause : mmtune_last_error());
    exit(1);
}

static int compare_doubles(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static double median(double values[ROUNDS]) {
    qsort(values, ROUNDS, sizeof *values, compare_doubles);
    return values[ROUNDS / 2];
}

/* Every pointer gets room for the largest operand, and for being shifted. */
static Call allocate(const Problem *problem, CUstream stream) {
    const Storage *storages[] = {&problem->a, &problem->b, &problem->c, &problem->d};
    int64_t elements = MAX(problem->m, problem->n);
    for (int i = 0; i < COUNT_OF(storages); i++)
        elements = MAX(elements, (problem->batch - 1) * storages[i]->batch_stride +
                                     problem_stored_shape(problem, "abcd"[i]).lines * storages[i]->ld);
    Call call = {.alpha = 1, .beta = problem->beta};
    CUdeviceptr inputs, output, workspace;
    size_t bytes = (size_t)elements * sizeof(float) + (size_t)LAUNCHES * SHIFT_BYTES;
    CUDA(cuMemAlloc, &inputs, bytes);
    CUDA(cuMemAlloc, &output, bytes);
    CUDA(cuMemAlloc, &workspace, DEFAULT_WORKSPACE_BYTES);
    MMTUNE(mmtune_workspace_init((void *)workspace, DEFAULT_WORKSPACE_BYTES, stream));
    CUDA(cuStreamSynchronize, stream);
    for (int i = 0; i < PTR_COUNT; i++)
        call.pointers[i] = i == PTR_WORKSPACE ? workspace : i == PTR_D ? output : inputs;
    return call;
}

static void release(const Call *call) {
    CUDA(cuMemFree, call->pointers[PTR_A]);
    CUDA(cuMemFree, call->pointers[PTR_D]);
    CUDA(cuMemFree, call->pointers[PTR_WORKSPACE]);
}

static double bare_us(CUfunction empty, CUstream stream) {
    double start = clock_seconds();
    for (int i = 0; i < LAUNCHES; i++)
        CUDA(cuLaunchKernel, empty, 1, 1, 1, 32, 1, 1, 0, stream, NULL, NULL);
    return (clock_seconds() - start) * 1e6 / LAUNCHES;
}

/* Each call has pointers that the one before did not. */
static double call_us(const mmtune_plan *plan, mmtune_args args, CUstream stream) {
    int calls = MAX(1, LAUNCHES / plan->info.launches);
    double start = clock_seconds();
    for (int i = 0; i < calls; i++) {
        args.a = args.b = (const char *)args.a + SHIFT_BYTES;
        args.d = (char *)args.d + SHIFT_BYTES;
        MMTUNE(mmtune_run(plan, &args, stream));
    }
    return (clock_seconds() - start) * 1e6 / calls;
}

static void measure(const char *path, const Problem *problem, CUstream stream) {
    Call call = allocate(problem, stream);
    mmtune_args args = call_to_public(&call, DEFAULT_WORKSPACE_BYTES);
    mmtune_problem wanted = problem_to_public(problem);
    mmtune_library *library;
    mmtune_plan *plan;
    double start = clock_seconds();
    MMTUNE(mmtune_open(path, NULL, &library));
    double opened = clock_seconds();
    MMTUNE(mmtune_plan_create(library, &wanted, &plan));
    MMTUNE(mmtune_run(plan, &args, stream));
    double launched = clock_seconds();

    CUmodule module;
    CUfunction empty;
    CUDA(cuModuleLoadData, &module, EMPTY_KERNEL);
    CUDA(cuModuleGetFunction, &empty, module, "empty");
    double bare[ROUNDS], ours[ROUNDS];
    for (int round = 0; round < ROUNDS; round++) {
        CUDA(cuStreamSynchronize, stream);
        bare[round] = bare_us(empty, stream);
        CUDA(cuStreamSynchronize, stream);
        ours[round] = call_us(plan, args, stream);
    }
    CUDA(cuStreamSynchronize, stream);
    printf("%7.2f %15.2f %8d %8.2f %8.2f %13.2f  %s\n", (opened - start) * 1e3, (launched - start) * 1e3,
           plan->info.launches, median(ours), median(bare), median(ours) / plan->info.launches - median(bare),
           problem_label(problem).text);
    CUDA(cuModuleUnload, module);
    mmtune_plan_destroy(plan);
    mmtune_close(library);
    release(&call);
}

int main(int argc, char **argv) {
    check(argc == 2 || argc == 3, "usage: call_overhead TUNED_FILE_OR_BUNDLE [PROBLEMS]");
    long limit = argc == 3 ? strtol(argv[2], NULL, 10) : 5;
    Context context;
    CUstream stream;
    check(context_current(&context, &err), err.text);
    CUDA(cuStreamCreate, &stream, CU_STREAM_NON_BLOCKING);
    mmtune_library *index;
    MMTUNE(mmtune_open(argv[1], NULL, &index));
    printf("%d entries\nopen ms first launch ms launches  call us  bare us over a launch  problem\n",
           tuned_count(index->tuned));
    for (int i = 0; i < MIN(limit, tuned_count(index->tuned)); i++)
        measure(argv[1], &tuned_entry(index->tuned, i)->problem, stream);
    mmtune_close(index);
    return 0;
}
