/* Living in the caller's CUDA context, and beside its graph captures. */
#pragma once

#include "engine/cuda/driver.h"

typedef struct {
    CUcontext handle;
    unsigned long long id; /* never reused, unlike the handle */
    CUdevice device;
} Context;

/* The calling thread's; fails if it has none. */
static inline bool context_peek(Context *context, Error *err) {
    return DRIVER_CALL(err, cuCtxGetCurrent, &context->handle) &&
           DRIVER_CALL(err, cuCtxGetDevice, &context->device) &&
           DRIVER_CALL(err, cuCtxGetId, context->handle, &context->id);
}

/* The same, but a thread without one gets device 0's primary context, as in the runtime API. */
static inline bool context_current(Context *context, Error *err) {
    if (!driver_load(err) || !DRIVER_CALL(err, cuCtxGetCurrent, &context->handle)) return false;
    if (!context->handle && !(DRIVER_CALL(err, cuDevicePrimaryCtxRetain, &context->handle, 0) &&
                              DRIVER_CALL(err, cuCtxSetCurrent, context->handle)))
        return false;
    return context_peek(context, err);
}

/* Between these two, this thread may allocate and load without breaking a capture, its own or another's. */
static inline CUstreamCaptureMode capture_relax(void) {
    CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_RELAXED;
    driver.cuThreadExchangeStreamCaptureMode(&mode);
    return mode;
}

static inline void capture_restore(CUstreamCaptureMode mode) {
    driver.cuThreadExchangeStreamCaptureMode(&mode);
}
