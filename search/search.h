/* One problem's search: what has been tried, and how to try more. The strategies decide what. */
#pragma once

#include "engine/model/shortlist.h"
#include "search/lab.h"

#include <stdatomic.h>

enum { SEARCH_MAX_POINTS = 1 << 20, SEARCH_BATCH = 64 };

typedef struct {
    Config config;
    double sum_us; /* in a graph plus alone; INFINITY if it failed */
} Point;

/* Figures that a search goes on without. */
typedef enum { GAP_BASELINE, GAP_COUNTERS, GAP_COUNT } Gap;

extern const char *const gap_names[GAP_COUNT];

/* Hears of every trial. Returning false ends the search with that error. */
typedef bool TrialSink(void *context, const Trial *trials, int count, Error *err);

typedef struct {
    Goal goal;
    Lab *lab;
    double seconds_allowed;  /* by the budget; INFINITY where there is none */
    bool count_all;          /* counters for every candidate */
    const atomic_bool *stop; /* set to abandon the search */
    TrialSink *sink;
    void *context;

    /* The rest starts zeroed. */
    double started, compile_wait_seconds;
    int64_t trial_count;
    int count, capacity;
    Point *points;
    int *slots;                         /* a hash table of indices into `points`, plus one */
    Shortlist leaders;                  /* by measured time */
    Pick fastest, fastest_reproducible; /* `us` is the measured sum, or 0 while there is none */
    Error last_failure;                 /* of a candidate */
    Error gaps[GAP_COUNT];              /* why each is absent, or ERR_NONE */
} Search;

void search_destroy(Search *search);

double search_seconds(const Search *search);
/* Out of time with a candidate in hand, out of room, or told to stop. */
bool search_is_over(const Search *search);

/* NULL if this config has not been tried. */
Point *search_find(const Search *search, const Config *config);

/* Starts the compiles that search_try will wait for. */
void search_order(const Search *search, const Pick *picks, int count);
/* Builds, checks and times those that are new, until the search is over. */
bool search_try(Search *search, const Pick *picks, int count, const char *stage, Error *err);

Trial search_trial(const Search *search, const Pick *pick, const char *stage);
/* Waits for the trial's kernels. Where they cannot be had it sets the trial's outcome, and succeeds. */
bool search_build(Search *search, Trial *trial, Error *err);
/* Sets the counters of the trials that are ok. A failure leaves a gap. */
void search_count_conflicts(Search *search, Trial *trials, int count);
/* Stamps finished trials with the time, and passes them to the sink. */
bool search_report(Search *search, Trial *trials, int count, Error *err);
