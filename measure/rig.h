/* One GPU set up for measuring: a context, a stream, the measuring kernels, and memory that is allocated once
 * and reused by every problem and candidate. */
#pragma once

#include "engine/cuda/driver.h"
#include "engine/plan/plan.h"
#include "measure/kernels.h"

enum { GUARD_BYTES = 16 << 10, POISON_BYTE = 0xff, NO_SUSPECT = -1 };

/* Anything that computes the open problem: a plan, cuBLASLt, the deploy library. */
typedef struct {
    bool (*enqueue)(void *self, const Call *call, CUstream stream, Error *err);
    void *self;
    int64_t workspace_bytes; /* that it may touch */
    int id;                  /* what Health.suspect calls it */
} Runner;

/* A worker keeps this in memory that its parent can still read after a crash. */
typedef struct {
    volatile int suspect; /* the runner whose work is in flight, or NO_SUSPECT */
    bool lost;            /* a kernel faulted or hung, and the context is of no more use */
    bool hung;
    bool trapped_late; /* it ended as a watchdog kernel does when a wait runs out */
} Health;

/* Host memory that the GPU can reach. */
typedef struct {
    Findings findings;
    volatile unsigned gate_ticket;
} Pinned;

typedef struct {
    Gpu gpu;
    CUdevice device;
    CUcontext context;
    CUstream stream;
    CUevent start, end;
    CUmodule module;
    CUfunction helpers[HELPER_COUNT];
    Pinned *pinned;
    CUdeviceptr gate_word;
    CUdeviceptr fixed;               /* the allocation that holds the next three */
    CUdeviceptr findings, workspace; /* the workspace has a guard band on each side */
    Span flush;
    Span pool;
    double patience_s; /* how long a wait may last before it counts as a hang */
    Health *health;
} Rig;

/* Makes the device's primary context current on this thread. Destroy it after a failure too. */
bool rig_create(Rig *rig, CUdevice device, int64_t workspace_bytes, Health *health, Error *err);
void rig_destroy(Rig *rig);

/* Grows the pool to `wanted` bytes if it can and to `needed` at least, else ERR_UNSUPPORTED. Its contents are
 * lost. */
bool rig_reserve(Rig *rig, double needed, double wanted, Error *err);

/* Enqueues a kernel whose threads share out `items`. */
bool rig_launch(Rig *rig, Helper helper, int64_t items, const void *args, Error *err);
bool rig_set(Rig *rig, Span span, unsigned char byte, Error *err);
bool rig_run(Rig *rig, const Runner *runner, const Call *call, Error *err);

/* Enqueues a gate, a flush of the L2 and the `start` event. What is enqueued next runs with no gaps, once
 * rig_wait opens the gate. */
bool rig_hold_cold(Rig *rig, Error *err);

/* Waits for the stream. A fault or a hang sets `health`. */
bool rig_wait(Rig *rig, Error *err);
