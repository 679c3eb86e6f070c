#include "measure/rig.h"

#include "base/clock.h"
#include "base/numbers.h"

#include <pthread.h>

enum { BLOCKS_PER_SM = 8, FINDINGS_BYTES = 4096 };
static const double spare_bytes = 768 << 20; /* left to modules, graphs, CUPTI and cuBLASLt */
static const double default_patience_s = 10;
static const double earliest_watchdog_s = 0.9; /* its second may begin a little before our wait does */

typedef struct {
    int arch;
    bool ok;
    Cubin cubin;
    Error err;
} CompileJob;

static void *compile_helpers(void *argument) {
    CompileJob *job = argument;
    job->ok = helpers_compile(job->arch, &job->cubin, &job->err);
    return NULL;
}

static bool create_context(Rig *rig, Error *err) {
    return DRIVER_CALL(err, cuDevicePrimaryCtxRetain, &rig->context, rig->device) &&
           DRIVER_CALL(err, cuCtxSetCurrent, rig->context) &&
           DRIVER_CALL(err, cuStreamCreate, &rig->stream, CU_STREAM_NON_BLOCKING) &&
           DRIVER_CALL(err, cuEventCreate, &rig->start, CU_EVENT_DEFAULT) &&
           DRIVER_CALL(err, cuEventCreate, &rig->end, CU_EVENT_DEFAULT);
}

static bool allocate(Rig *rig, int64_t workspace_bytes, Error *err) {
    if (!DRIVER_CALL(err, cuMemHostAlloc, (void **)&rig->pinned, sizeof(Pinned), CU_MEMHOSTALLOC_DEVICEMAP) ||
        !DRIVER_CALL(err, cuMemHostGetDevicePointer, &rig->gate_word, rig->pinned, 0))
        return false;
    rig->pinned->gate_ticket = 0;
    rig->gate_word += offsetof(Pinned, gate_ticket);

    /* cuBLASLt's workspace is the scratch part of ours. */
    int64_t scratch_bytes = ROUND_UP(MAX(workspace_bytes, DEFAULT_WORKSPACE_BYTES), WORKSPACE_ALIGN);
    rig->flush.bytes = ROUND_UP(2 * rig->gpu.l2_bytes, WORKSPACE_ALIGN);
    int64_t before = rig->flush.bytes + FINDINGS_BYTES + GUARD_BYTES;
    int64_t bytes = before + WORKSPACE_COUNTER_BYTES + scratch_bytes + GUARD_BYTES;
    if (!DRIVER_CALL(err, cuMemAlloc, &rig->fixed, (size_t)bytes)) return false;
    rig->flush.address = rig->fixed;
    rig->findings = rig->fixed + (uint64_t)rig->flush.bytes;
    rig->workspace = rig->fixed + (uint64_t)before;
    return rig_set(rig, (Span){rig->fixed, bytes}, 0, err) &&
           rig_set(rig, (Span){rig->workspace - GUARD_BYTES, GUARD_BYTES}, POISON_BYTE, err);
}

static bool load_helpers(Rig *rig, const Cubin *cubin, Error *err) {
    if (!DRIVER_CALL(err, cuModuleLoadData, &rig->module, cubin->image)) return false;
    for (int i = 0; i < HELPER_COUNT; i++)
        if (!DRIVER_CALL(err, cuModuleGetFunction, &rig->helpers[i], rig->module, helper_names[i]))
            return error_context(err, "%s", helper_names[i]);
    return true;
}

bool rig_create(Rig *rig, CUdevice device, int64_t workspace_bytes, Health *health, Error *err) {
    *rig = (Rig){.device = device, .health = health, .patience_s = default_patience_s};
    *health = (Health){.suspect = NO_SUSPECT};
    if (!gpu_query(device, &rig->gpu, err)) return false;

    /* Compiling takes about as long as making the context, so the two overlap. */
    CompileJob job = {.arch = rig->gpu.arch};
    pthread_t compiler;
    if (pthread_create(&compiler, NULL, compile_helpers, &job) != 0)
        return error_set(err, ERR_SYSTEM, "cannot start a thread");
    bool ok = create_context(rig, err) && allocate(rig, workspace_bytes, err);
    pthread_join(compiler, NULL);
    if (ok && !job.ok) *err = job.err;
    ok = ok && job.ok && load_helpers(rig, &job.cubin, err);
    if (job.ok) cubin_free(&job.cubin);
    return ok;
}

void rig_destroy(Rig *rig) {
    /* After a hang, each of these calls would wait for the kernel. */
    if (!rig->context || rig->health->lost) return;
    if (rig->pool.address) driver.cuMemFree(rig->pool.address);
    if (rig->fixed) driver.cuMemFree(rig->fixed);
    if (rig->pinned) driver.cuMemFreeHost(rig->pinned);
    if (rig->module) driver.cuModuleUnload(rig->module);
    if (rig->start) driver.cuEventDestroy(rig->start);
    if (rig->end) driver.cuEventDestroy(rig->end);
    if (rig->stream) driver.cuStreamDestroy(rig->stream);
    driver.cuDevicePrimaryCtxRelease(rig->device);
    *rig = (Rig){0};
}

bool rig_reserve(Rig *rig, double needed, double wanted, Error *err) {
    double held = (double)rig->pool.bytes;
    if (held >= wanted) return true;
    size_t free_bytes = 0, total_bytes = 0;
    if (!DRIVER_CALL(err, cuMemGetInfo, &free_bytes, &total_bytes)) return false;
    double available = MAX(held, held + (double)free_bytes - spare_bytes);
    if (needed > available)
        return error_set(err, ERR_UNSUPPORTED,
                         "too large for the GPU: measuring it takes %.1f GB, and %.1f GB is free",
                         needed * 1e-9, available * 1e-9);
    if (available == held) return true;

    /* With room to spare, so that a run of growing problems allocates only a few times. */
    int64_t bytes = (int64_t)MIN(available, wanted + MIN(wanted, 4e9));
    if (rig->pool.address && !DRIVER_CALL(err, cuMemFree, rig->pool.address)) return false;
    rig->pool = (Span){0};
    CUdeviceptr address = 0;
    if (!DRIVER_CALL(err, cuMemAlloc, &address, (size_t)bytes)) return false;
    rig->pool = (Span){address, bytes};
    return true;
}

bool rig_launch(Rig *rig, Helper helper, int64_t items, const void *args, Error *err) {
    if (items == 0) return true;
    int64_t blocks = MIN(CEIL_DIV(items, HELPER_THREADS), (int64_t)rig->gpu.sm_count * BLOCKS_PER_SM);
    void *parameters[] = {(void *)args};
    return DRIVER_CALL(err, cuLaunchKernel, rig->helpers[helper], (unsigned)blocks, 1, 1, HELPER_THREADS, 1,
                       1, 0, rig->stream, parameters, NULL) ||
           error_context(err, "%s", helper_names[helper]);
}

bool rig_set(Rig *rig, Span span, unsigned char byte, Error *err) {
    return span.bytes == 0 || DRIVER_CALL(err, cuMemsetD32Async, span.address, byte * 0x01010101U,
                                          (size_t)span.bytes / 4, rig->stream);
}

bool rig_run(Rig *rig, const Runner *runner, const Call *call, Error *err) {
    rig->health->suspect = runner->id;
    return runner->enqueue(runner->self, call, rig->stream, err);
}

/* The event also keeps a programmatic dependent launch from starting under the flush. */
bool rig_hold_cold(Rig *rig, Error *err) {
    GateArgs gate = {rig->gate_word, rig->pinned->gate_ticket + 1};
    return rig_launch(rig, HELPER_GATE, 1, &gate, err) &&
           rig_launch(rig, HELPER_FLUSH, rig->flush.bytes / 16, &rig->flush, err) &&
           DRIVER_CALL(err, cuEventRecord, rig->start, rig->stream);
}

bool rig_wait(Rig *rig, Error *err) {
    rig->pinned->gate_ticket++;
    double start = clock_seconds(), waited = 0;
    CUresult result = CUDA_ERROR_NOT_READY;
    while (result == CUDA_ERROR_NOT_READY && waited < rig->patience_s) {
        waited = clock_seconds() - start;
        result = driver.cuStreamQuery(rig->stream);
    }
    if (result == CUDA_SUCCESS) {
        rig->health->suspect = NO_SUSPECT;
        return true;
    }
    rig->health->lost = true;
    rig->health->hung = result == CUDA_ERROR_NOT_READY;
    if (rig->health->hung) return error_set(err, ERR_CUDA, "still running after %.1f s", waited);
    waited = clock_seconds() - start;
    rig->health->trapped_late = result == CUDA_ERROR_LAUNCH_FAILED && waited > earliest_watchdog_s;
    driver_error_format(result, "a kernel", err);
    return error_context(err, "after %.2f s", waited);
}
