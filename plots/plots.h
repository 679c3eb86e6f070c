/* Figures and a page that explain tuned files and studies. */
#pragma once

#include "results/study.h"
#include "results/tuned.h"

typedef struct {
    const Tuned *tuned;      /* or NULL */
    const char *trials_path; /* its trial log, which need not exist; or NULL */
    const Study *studies;
    int study_count;
} Report;

/* Creates the folder and writes index.html and, for each figure, NAME.gp, .dat, .vars, .png and .svg.
 * Without gnuplot it writes all but the images, and fails with ERR_MISSING and what to install. */
bool plots_draw(const Report *report, const char *directory, Error *err);
