/* A sweep: every problem of a workload tuned and recorded in the tuned file, a thread for each lab. */
#pragma once

#include "problems/workload.h"
#include "search/strategy.h"

typedef enum { COUNT_WINNER, COUNT_ALL, COUNT_NONE, COUNT_MODES } CounterMode;

extern const char *const counter_mode_names[COUNT_MODES];

typedef struct {
    int done, total;
    double seconds_left; /* negative while unknown */
    const Problem *problem;
} Progress;

/* Called from the labs' threads, one at a time. */
typedef struct {
    void (*note)(void *context, const char *text); /* something that the user must see */
    void (*progress)(void *context, const Progress *progress);
    void *context;
} Observer;

typedef struct {
    const char *path;
    Strategy strategy;
    Pins pins;
    PlanOptions plan;
    CounterMode counters;
    bool predict;
    double budget_seconds;  /* for the whole sweep; 0 for none */
    double started;         /* when the budget began, on the labs' clock */
    int shard, shard_count; /* from 1; both 0 for the whole workload */
    const atomic_bool *stop;
    Observer observer;
} SweepOptions;

typedef enum {
    ROW_WAITING, /* not reached before a stop or the budget's end */
    ROW_TUNED,
    ROW_KEPT,    /* the file had it already */
    ROW_REFUSED, /* nothing here can run it */
    ROW_FAILED,
    ROW_STATES
} RowState;

/* What became of one problem. The rest is set where it is tuned or kept. */
typedef struct {
    const WorkloadItem *item;
    RowState state;
    Source source;
    Config config;
    double predicted_us;
    Timing timing, baseline;
} SweepRow;

typedef struct {
    int count;
    SweepRow *rows; /* for the caller to free, after a failure too */
    int states[ROW_STATES];
    int64_t outcomes[OUTCOME_COUNT]; /* of all trials */
    double compile_wait_seconds;
} SweepResult;

/* Fails only where the sweep cannot go on: what one problem or candidate suffers is in `result`. */
bool sweep_run(const SweepOptions *options, const Workload *workload, Lab *const *labs, int lab_count,
               SweepResult *result, Error *err);
