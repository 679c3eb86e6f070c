/* A study: configs of one problem that differ in a few knobs, all measured alike. Saved as CSV, a row a
 * point.
 */
#pragma once

#include "results/entry.h"

enum { STUDY_MAX_KNOBS = 4, STUDY_MAX_POINTS = 100000 };

typedef struct {
    Config config;    /* with the varied knobs as they were asked for, not normalised */
    char reason[256]; /* why it has no time (illegal, wrong, ...), or empty */
    Timing timing;
    Counters counters;
    Counters predicted_counters; /* the compiler's count of conflicts */
    double predicted_us;         /* 0 where absent */
    int blocks_per_sm;           /* that fit; 0 where unknown */
    double seconds;              /* since the study began, when this point was done */
} StudyPoint;

typedef struct {
    char problem[320]; /* problem_label's text */
    char gpu[64];      /* the model */
    int knob_count;
    const Knob *varied[STUDY_MAX_KNOBS];
    Timing baseline;
    int point_count;
    StudyPoint *points;
} Study;

bool study_write(const Study *study, const char *path, Error *err);
/* On success the caller frees `study->points`. */
bool study_read(const char *path, Study *study, Error *err);
