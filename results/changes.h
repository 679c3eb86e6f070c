/* How an entry changed between two tuned files. */
#pragma once

#include "results/entry.h"

typedef enum {
    CHANGE_NONE, /* within the noise */
    CHANGE_FASTER,
    CHANGE_SLOWER,
    CHANGE_UNTIMED, /* one of the two is predicted, or lacks times */
    CHANGE_ADDED,
    CHANGE_REMOVED,
    CHANGE_COUNT
} ChangeKind;

typedef struct {
    ChangeKind kind;
    double before_us, after_us; /* the mean of the methods that timed both; 0 where there is none */
    double noise;               /* the largest change, as a fraction, that would not count */
} Change;

/* Either may be NULL. */
Change entry_change(const Entry *before, const Entry *after);
