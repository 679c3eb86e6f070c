/* The essential cases, made for compute-sanitizer: one process, one call a case, no watchdog, and each buffer
 * in an allocation of exactly its size, since memcheck sees only the ends of allocations.
 *
 *     test_gpu_bounds [EVERY_NTH [FIRST]]
 *
 * A case's line comes before whatever the tool reports about it. */
#include "base/clock.h"
#include "base/numbers.h"
#include "measure/check.h"
#include "measure/formula.h"
#include "tests/support/gpu_test.h"

#include <stdio.h>
#include <stdlib.h>

static const PlanOptions unwatched = {.workspace_limit = DEFAULT_WORKSPACE_BYTES};

/* memcheck counts a cp.async that reads a few bytes and fills the rest with zeros as reading them all, so A
 * and B end on a whole copy. The CPU executor checks those reads to the byte. */
enum { ASYNC_COPY_BYTES = 16 };

typedef struct {
    Testbed *bed;
    CUdeviceptr allocations[PTR_COUNT];
} Apart;

static size_t buffer_bytes(const Testbed *bed, Pointer pointer) {
    if (pointer == PTR_WORKSPACE) return (size_t)bed->candidate.plan.workspace_bytes;
    return (size_t)matrix_bytes(&bed->operands.formula.operands[pointer]);
}

/* Copies each buffer to its own allocation, just as aligned, and brings back those that the call writes. The
 * wait is here because a tool may take longer than the rig's patience. */
static bool enqueue_apart(void *self, const Call *call, CUstream stream, Error *err) {
    Apart *apart = self;
    const Runner *runner = &apart->bed->candidate.runner;
    Call moved = *call;
    for (Pointer i = PTR_A; i < PTR_COUNT; i++) {
        size_t bytes = buffer_bytes(apart->bed, i), shift = call->pointers[i] % MAX_ALIGN;
        if (bytes == 0) continue;
        size_t unit = i == PTR_A || i == PTR_B ? ASYNC_COPY_BYTES : 1;
        if (!DRIVER_CALL(err, cuMemAlloc, &apart->allocations[i], ROUND_UP(shift + bytes, unit)))
            return false;
        moved.pointers[i] = apart->allocations[i] + shift;
        if (!DRIVER_CALL(err, cuMemcpyDtoDAsync, moved.pointers[i], call->pointers[i], bytes, stream))
            return false;
    }
    if (!runner->enqueue(runner->self, &moved, stream, err)) return false;
    for (Pointer i = PTR_A; i < PTR_COUNT; i++)
        if ((i == PTR_D || i == PTR_WORKSPACE) && apart->allocations[i] &&
            !DRIVER_CALL(err, cuMemcpyDtoDAsync, call->pointers[i], moved.pointers[i],
                         buffer_bytes(apart->bed, i), stream))
            return false;
    return DRIVER_CALL(err, cuStreamSynchronize, stream);
}

static bool run_case(Testbed *bed, const Case *test, Error *err) {
    if (!testbed_open(bed, test, &unwatched, err)) return false;
    Apart apart = {.bed = bed};
    Runner runner = {enqueue_apart, &apart, bed->candidate.plan.workspace_bytes, NO_SUSPECT};
    Verdict verdict;
    bool ok = check_exact(&bed->operands, &runner, &verdict, err) &&
              (!verdict.wrong || error_set(err, ERR_INTERNAL, "%s", verdict.reason));
    for (int i = 0; i < PTR_COUNT; i++)
        if (apart.allocations[i]) driver.cuMemFree(apart.allocations[i]);
    return ok;
}

static int run_all(Testbed *bed, const Case *cases, int count) {
    double start = clock_seconds();
    int ran = 0, failures = 0;
    Error err = {0};
    for (; ran < count && err.kind != ERR_CUDA; ran++) {
        printf("%5.1f s %s\n", clock_seconds() - start, case_arguments(&cases[ran]).text);
        if (!run_case(bed, &cases[ran], &err)) failures++, printf("FAIL %s\n", err.text);
    }
    printf("%d of %d cases ran in %.1f s: %d failed\n", ran, count, clock_seconds() - start, failures);
    return failures == 0 && ran > 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}

static int gather(const Gpu *gpu, long every, long first, Case *cases) {
    int count = 0;
    for (int i = 0, seen = 0; i < case_fixed_count(); i++) {
        cases[count] = case_fixed(i, gpu);
        if (!case_is_essential(i) || !case_is_supported(&cases[count], gpu)) continue;
        count += seen >= first && (seen - first) % every == 0;
        seen++;
    }
    return count;
}

int main(int argc, char **argv) {
    static Testbed bed;
    long every = argc > 1 ? strtol(argv[1], NULL, 10) : 1, first = argc > 2 ? strtol(argv[2], NULL, 10) : 0;
    if (every < 1) return 2;
    setvbuf(stdout, NULL, _IOLBF, 0);
    Error err;
    if (!testbed_create(&bed, &err)) return gpu_test_unavailable(&err);
    Case *cases = calloc((size_t)case_fixed_count(), sizeof(Case));
    if (!cases) return EXIT_FAILURE;
    int count = gather(&bed.rig.gpu, every, first, cases);
    int status = gpu_test_compile(cases, count, &bed.rig.gpu, &unwatched, &err) ? run_all(&bed, cases, count)
                                                                                : gpu_test_unavailable(&err);
    free(cases);
    return status;
}
