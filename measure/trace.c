#include "measure/trace.h"

#include "base/numbers.h"
#include "measure/cupti.h"
#include "measure/kernels.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

enum { BUFFER_BYTES = 256 << 10, MAX_RECORDS = 1 << 18 };

typedef struct {
    Interval interval;
    enum { RECORD_WORK, RECORD_FLUSH, RECORD_GATE } role;
} Record;

/* CUPTI's callbacks take no context, and may come from a thread of its own. */
static struct {
    bool registered, on, lost;
    int count;
    Record records[MAX_RECORDS];
    Interval intervals[MAX_RECORDS];
} trace;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

/* cuBLASLt clears some of its semaphores with memsets. */
static const CUpti_ActivityKind kinds[] = {CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL, CUPTI_ACTIVITY_KIND_MEMSET};

static void CUPTIAPI lend_buffer(uint8_t **buffer, size_t *size, size_t *max_records) {
    *buffer = malloc(BUFFER_BYTES);
    *size = *buffer ? BUFFER_BYTES : 0;
    *max_records = 0;
}

static Record record_of(const CUpti_Activity *activity) {
    if (activity->kind == CUPTI_ACTIVITY_KIND_MEMSET) {
        const CUpti_ActivityMemset4 *fill = (const void *)activity;
        return (Record){{fill->start, fill->end}, RECORD_WORK};
    }
    const CUpti_ActivityKernel10 *kernel = (const void *)activity;
    Record record = {{kernel->start, kernel->end}, RECORD_WORK};
    if (kernel->name && strcmp(kernel->name, helper_names[HELPER_FLUSH]) == 0) record.role = RECORD_FLUSH;
    if (kernel->name && strcmp(kernel->name, helper_names[HELPER_GATE]) == 0) record.role = RECORD_GATE;
    return record;
}

static void CUPTIAPI read_buffer(CUcontext context, uint32_t stream, uint8_t *buffer, size_t size,
                                 size_t used) {
    (void)size;
    pthread_mutex_lock(&lock);
    CUpti_Activity *activity = NULL;
    while (used > 0 && cupti.cuptiActivityGetNextRecord(buffer, used, &activity) == CUPTI_SUCCESS) {
        if (activity->kind != kinds[0] && activity->kind != kinds[1]) continue;
        Record record = record_of(activity);
        if (trace.count == MAX_RECORDS || record.interval.start == 0 || record.interval.end == 0)
            trace.lost = true;
        else
            trace.records[trace.count++] = record;
    }
    size_t dropped = 0;
    cupti.cuptiActivityGetNumDroppedRecords(context, stream, &dropped);
    trace.lost |= dropped > 0;
    pthread_mutex_unlock(&lock);
    free(buffer);
}

bool trace_switch(bool on, Error *err) {
    if (on == trace.on) return true;
    trace.registered = trace.registered || (cupti_load(err) && CUPTI_CALL(err, cuptiActivityRegisterCallbacks,
                                                                          lend_buffer, read_buffer));
    if (!trace.registered) return false;
    for (int i = 0; i < COUNT_OF(kinds); i++)
        if (!(on ? CUPTI_CALL(err, cuptiActivityEnable, kinds[i])
                 : CUPTI_CALL(err, cuptiActivityDisable, kinds[i])))
            return error_context(err, "timing needs CUPTI, which cannot be shared with another profiler");
    trace.on = on;
    return true;
}

static int compare_starts(const void *left, const void *right) {
    uint64_t a = ((const Record *)left)->interval.start, b = ((const Record *)right)->interval.start;
    return (a > b) - (a < b);
}

static bool split_into_runs(TracedRun *runs, int count) {
    qsort(trace.records, (size_t)trace.count, sizeof(Record), compare_starts);
    int found = 0;
    bool in_run = false;
    for (int i = 0; i < trace.count; i++) {
        const Record *record = &trace.records[i];
        trace.intervals[i] = record->interval;
        if (record->role != RECORD_WORK) in_run = record->role == RECORD_FLUSH;
        if (record->role == RECORD_FLUSH && found == count) return false;
        if (record->role == RECORD_FLUSH) runs[found++] = (TracedRun){&trace.intervals[i + 1], 0};
        if (record->role == RECORD_WORK && in_run) runs[found - 1].count++;
    }
    return found == count;
}

bool trace_take(TracedRun *runs, int count, bool *complete, Error *err) {
    if (!CUPTI_CALL(err, cuptiActivityFlushAll, CUPTI_ACTIVITY_FLAG_FLUSH_FORCED)) return false;
    pthread_mutex_lock(&lock);
    *complete = !trace.lost && split_into_runs(runs, count);
    trace.count = 0;
    trace.lost = false;
    pthread_mutex_unlock(&lock);
    return true;
}
