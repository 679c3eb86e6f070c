#include "measure/counters.h"

#include "measure/cupti.h"
#include "measure/trace.h"

#include <math.h>
#include <pthread.h>
#include <stdlib.h>

/* Declares the parameter block of a CUPTI call. */
#define PARAMS(type, name, ...) type name = {.structSize = type##_STRUCT_SIZE, __VA_ARGS__}

enum { METRIC_COUNT = 2, MAX_PASSES = 8 };

static const char *metrics[METRIC_COUNT] = {"l1tex__data_bank_conflicts_pipe_lsu_mem_shared_op_ld.sum",
                                            "l1tex__data_bank_conflicts_pipe_lsu_mem_shared_op_st.sum"};

typedef struct {
    uint8_t *bytes;
    size_t size;
} Image;

struct Profiler {
    const char *chip;
    Image availability, config;
    CUpti_Profiler_Host_Object *host;
    CUpti_RangeProfiler_Object *object; /* while enabled: its first start takes 150 ms, and later ones 2 */
    pthread_t thread;
    bool thread_runs;
    bool usable;
    Error failure;
};

static bool image_allocate(Image *image, size_t size, Error *err) {
    *image = (Image){calloc(1, size), size};
    return image->bytes || error_set(err, ERR_SYSTEM, "out of memory");
}

static bool query_device(Profiler *profiler, const Rig *rig, Error *err) {
    PARAMS(CUpti_Profiler_Initialize_Params, initialize, .pPriv = NULL);
    PARAMS(CUpti_Device_GetChipName_Params, chip, .deviceIndex = (size_t)rig->device);
    PARAMS(CUpti_Profiler_GetCounterAvailability_Params, availability, .ctx = rig->context);
    /* CUPTI looks for this on the system's path alone, unless it is already loaded. */
    if (!dynlib_load("libnvperf_host.so", (const char *const[]){NULL}, NULL, err) || !cupti_load(err) ||
        !CUPTI_CALL(err, cuptiProfilerInitialize, &initialize) ||
        !CUPTI_CALL(err, cuptiDeviceGetChipName, &chip) ||
        !CUPTI_CALL(err, cuptiProfilerGetCounterAvailability, &availability) ||
        !image_allocate(&profiler->availability, availability.counterAvailabilityImageSize, err))
        return false;
    profiler->chip = chip.pChipName;
    availability.pCounterAvailabilityImage = profiler->availability.bytes;
    return CUPTI_CALL(err, cuptiProfilerGetCounterAvailability, &availability);
}

/* Works out which counters the metrics need. It does not touch the GPU, so measuring goes on meanwhile. */
static bool schedule_metrics(Profiler *profiler, Error *err) {
    PARAMS(CUpti_Profiler_Host_Initialize_Params, host, .profilerType = CUPTI_PROFILER_TYPE_RANGE_PROFILER,
           .pChipName = profiler->chip, .pCounterAvailabilityImage = profiler->availability.bytes);
    if (!CUPTI_CALL(err, cuptiProfilerHostInitialize, &host)) return false;
    profiler->host = host.pHostObject;
    PARAMS(CUpti_Profiler_Host_ConfigAddMetrics_Params, add, .pHostObject = profiler->host,
           .ppMetricNames = metrics, .numMetrics = METRIC_COUNT);
    PARAMS(CUpti_Profiler_Host_GetConfigImageSize_Params, size, .pHostObject = profiler->host);
    if (!CUPTI_CALL(err, cuptiProfilerHostConfigAddMetrics, &add) ||
        !CUPTI_CALL(err, cuptiProfilerHostGetConfigImageSize, &size) ||
        !image_allocate(&profiler->config, size.configImageSize, err))
        return false;
    PARAMS(CUpti_Profiler_Host_GetConfigImage_Params, image, .pHostObject = profiler->host,
           .configImageSize = profiler->config.size, .pConfigImage = profiler->config.bytes);
    return CUPTI_CALL(err, cuptiProfilerHostGetConfigImage, &image);
}

static void *prepare(void *argument) {
    Profiler *profiler = argument;
    profiler->usable = schedule_metrics(profiler, &profiler->failure);
    return NULL;
}

static void finish_preparing(Profiler *profiler) {
    if (profiler->thread_runs) pthread_join(profiler->thread, NULL);
    profiler->thread_runs = false;
}

Profiler *profiler_create(const Rig *rig, Error *err) {
    Profiler *profiler = calloc(1, sizeof *profiler);
    if (!profiler) {
        error_format(err, ERR_SYSTEM, "out of memory");
    } else if (query_device(profiler, rig, &profiler->failure)) {
        profiler->thread_runs = pthread_create(&profiler->thread, NULL, prepare, profiler) == 0;
        if (!profiler->thread_runs) prepare(profiler);
    }
    return profiler;
}

void profiler_rest(Profiler *profiler) {
    if (!profiler || !profiler->object) return;
    PARAMS(CUpti_RangeProfiler_Disable_Params, disable, .pRangeProfilerObject = profiler->object);
    cupti.cuptiRangeProfilerDisable(&disable);
    profiler->object = NULL;
}

void profiler_destroy(Profiler *profiler) {
    if (!profiler) return;
    finish_preparing(profiler);
    profiler_rest(profiler);
    PARAMS(CUpti_Profiler_Host_Deinitialize_Params, host, .pHostObject = profiler->host);
    if (profiler->host) cupti.cuptiProfilerHostDeinitialize(&host);
    free(profiler->availability.bytes);
    free(profiler->config.bytes);
    free(profiler);
}

typedef struct {
    Profiler *profiler;
    Operands *operands;
    const Runner *runner;
    Image data;
} Session;

/* We repeat the calls ourselves, since CUPTI's own replay would save and restore the whole pool. */
static bool configure(Session *s, Error *err) {
    PARAMS(CUpti_RangeProfiler_GetCounterDataSize_Params, size, .pRangeProfilerObject = s->profiler->object,
           .pMetricNames = metrics, .numMetrics = METRIC_COUNT, .maxNumOfRanges = 1,
           .maxNumRangeTreeNodes = 1);
    if (!CUPTI_CALL(err, cuptiRangeProfilerGetCounterDataSize, &size) ||
        !image_allocate(&s->data, size.counterDataSize, err))
        return false;
    PARAMS(CUpti_RangeProfiler_CounterDataImage_Initialize_Params, data,
           .pRangeProfilerObject = s->profiler->object, .counterDataSize = s->data.size,
           .pCounterData = s->data.bytes);
    PARAMS(CUpti_RangeProfiler_SetConfig_Params, config, .pRangeProfilerObject = s->profiler->object,
           .configSize = s->profiler->config.size, .pConfig = s->profiler->config.bytes,
           .counterDataImageSize = s->data.size, .pCounterDataImage = s->data.bytes, .range = CUPTI_UserRange,
           .replayMode = CUPTI_UserReplay, .maxRangesPerPass = 1, .numNestingLevels = 1, .minNestingLevel = 1,
           .targetNestingLevel = 1);
    return CUPTI_CALL(err, cuptiRangeProfilerCounterDataImageInitialize, &data) &&
           CUPTI_CALL(err, cuptiRangeProfilerSetConfig, &config);
}

static bool run_range(Session *s, Error *err) {
    PARAMS(CUpti_RangeProfiler_PushRange_Params, push, .pRangeProfilerObject = s->profiler->object,
           .pRangeName = "call");
    PARAMS(CUpti_RangeProfiler_PopRange_Params, pop, .pRangeProfilerObject = s->profiler->object);
    Rig *rig = s->operands->rig;
    Call call = operands_call(s->operands, SET_NORMAL);
    return CUPTI_CALL(err, cuptiRangeProfilerPushRange, &push) &&
           driver_check(driver.cuCtxSynchronize(), "cuCtxSynchronize", err) &&
           rig_run(rig, s->runner, &call, err) && rig_wait(rig, err) &&
           CUPTI_CALL(err, cuptiRangeProfilerPopRange, &pop);
}

static bool run_passes(Session *s, Error *err) {
    for (int pass = 0; pass < MAX_PASSES; pass++) {
        PARAMS(CUpti_RangeProfiler_Start_Params, start, .pRangeProfilerObject = s->profiler->object);
        PARAMS(CUpti_RangeProfiler_Stop_Params, stop, .pRangeProfilerObject = s->profiler->object);
        if (!CUPTI_CALL(err, cuptiRangeProfilerStart, &start) || !run_range(s, err)) return false;
        if (!CUPTI_CALL(err, cuptiRangeProfilerStop, &stop)) return false;
        if (stop.isAllPassSubmitted) return driver_check(driver.cuCtxSynchronize(), "cuCtxSynchronize", err);
    }
    return error_set(err, ERR_CUDA, "the range profiler wants more than %d passes", MAX_PASSES);
}

static bool evaluate(Session *s, Counters *counters, Error *err) {
    PARAMS(CUpti_RangeProfiler_DecodeData_Params, decode, .pRangeProfilerObject = s->profiler->object);
    if (!CUPTI_CALL(err, cuptiRangeProfilerDecodeData, &decode)) return false;
    if (decode.numOfRangeDropped) return error_set(err, ERR_CUDA, "the range profiler dropped a call");
    double values[METRIC_COUNT];
    PARAMS(CUpti_Profiler_Host_EvaluateToGpuValues_Params, range, .pHostObject = s->profiler->host,
           .pCounterDataImage = s->data.bytes, .counterDataImageSize = s->data.size, .ppMetricNames = metrics,
           .numMetrics = METRIC_COUNT, .pMetricValues = values);
    if (!CUPTI_CALL(err, cuptiProfilerHostEvaluateToGpuValues, &range)) return false;
    if (!isfinite(values[0] + values[1])) return error_set(err, ERR_CUDA, "the range profiler gave no value");
    *counters = (Counters){true, llround(values[0]), llround(values[1])};
    return true;
}

static bool run_session(Session *s, Counters *counters, Error *err) {
    PARAMS(CUpti_RangeProfiler_Enable_Params, enable, .ctx = s->operands->rig->context);
    if (!trace_switch(false, err)) return false;
    if (!s->profiler->object) {
        if (!CUPTI_CALL(err, cuptiRangeProfilerEnable, &enable)) return false;
        s->profiler->object = enable.pRangeProfilerObject;
    }
    bool ok = configure(s, err) && run_passes(s, err) && evaluate(s, counters, err);
    free(s->data.bytes);
    return ok;
}

bool profiler_count(Profiler *profiler, Operands *operands, const Runner *runner, Counters *counters,
                    Error *err) {
    finish_preparing(profiler);
    Session session = {.profiler = profiler, .operands = operands, .runner = runner};
    if (profiler->usable && run_session(&session, counters, &profiler->failure)) return true;
    *err = profiler->failure;
    if (operands->rig->health->suspect != NO_SUSPECT) return false; /* the runner failed, not the profiler */
    profiler->usable = false;
    return error_set(
        err, ERR_MISSING,
        "GPU counters cannot be read (%.200s). Run as root (in a container, with CAP_SYS_ADMIN), or load the "
        "nvidia module with NVreg_RestrictProfilingToAdminUsers=0; and pause DCGM or any other profiler",
        profiler->failure.text);
}
