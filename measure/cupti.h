/* CUPTI, loaded at run time. */
#pragma once

#include "base/dynlib.h"

#include <cupti_activity.h>
#include <cupti_profiler_host.h>
#include <cupti_profiler_target.h>
#include <cupti_range_profiler.h>
#include <cupti_target.h>

/* clang-format off */
#define CUPTI_FUNCTIONS(X)                                                                                   \
    X(cuptiGetResultString) X(cuptiActivityRegisterCallbacks) X(cuptiActivityEnable) X(cuptiActivityDisable) \
    X(cuptiActivityFlushAll) X(cuptiActivityGetNextRecord) X(cuptiActivityGetNumDroppedRecords)              \
    X(cuptiProfilerInitialize) X(cuptiDeviceGetChipName) X(cuptiProfilerGetCounterAvailability)              \
    X(cuptiProfilerHostInitialize) X(cuptiProfilerHostDeinitialize) X(cuptiProfilerHostConfigAddMetrics)     \
    X(cuptiProfilerHostGetConfigImageSize) X(cuptiProfilerHostGetConfigImage)                                \
    X(cuptiProfilerHostEvaluateToGpuValues) X(cuptiRangeProfilerEnable) X(cuptiRangeProfilerDisable)         \
    X(cuptiRangeProfilerGetCounterDataSize) X(cuptiRangeProfilerCounterDataImageInitialize)                  \
    X(cuptiRangeProfilerSetConfig) X(cuptiRangeProfilerStart) X(cuptiRangeProfilerStop)                      \
    X(cuptiRangeProfilerPushRange) X(cuptiRangeProfilerPopRange) X(cuptiRangeProfilerDecodeData)
/* clang-format on */

typedef struct {
    CUPTI_FUNCTIONS(DYNLIB_FIELD)
} Cupti;

/* Filled by cupti_load. */
extern Cupti cupti;

bool cupti_load(Error *err);

/* Sets ERR_CUDA, naming the call and the cause. */
bool cupti_check(CUptiResult result, const char *call, Error *err);

#define CUPTI_CALL(err, function, ...) cupti_check(cupti.function(__VA_ARGS__), #function, err)
