/* The trial log: one line of JSON for every candidate that a sweep tried, for replay and for plots. */
#pragma once

#include "results/entry.h"

#include <limits.h>

typedef enum {
    OUTCOME_OK,
    OUTCOME_ILLEGAL,
    OUTCOME_WRONG,
    OUTCOME_FAULT,
    OUTCOME_HANG,
    OUTCOME_COUNT
} Outcome;

extern const char *const outcome_names[OUTCOME_COUNT + 1]; /* ended by NULL */

typedef struct {
    Problem problem;
    Gpu gpu; /* the log keeps the model, arch and sm_count */
    Config config;
    Outcome outcome;
    char reason[256]; /* why it was not ok */
    char stage[24];   /* the search's word for its step: "seed", "climb", "race" */
    Timing timing;
    int64_t samples;
    Counters counters;
    double predicted_us; /* 0 where absent */
    double seconds;      /* since this problem's search began */
} Trial;

typedef struct {
    char text[PATH_MAX];
} TrialsPath;

/* "tuned.json" gives "tuned.json.trials". */
TrialsPath trials_path(const char *tuned_path);

/* One write, so several processes may share a log; pass a problem's trials together where you can. */
bool trials_append(const char *path, const Trial *trials, int count, Error *err);

/* Returning false stops the read, which then fails with the visitor's error. */
typedef bool TrialVisitor(const Trial *trial, void *context, Error *err);

/* Visits the trials in order, in constant memory. Lines that cannot be read (cut short by a kill, or naming
 * another version's knob) are counted in `unread`. */
bool trials_read(const char *path, TrialVisitor *visit, void *context, int64_t *unread, Error *err);
