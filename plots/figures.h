/* Which figures there are, and what feeds them. Each function adds those that its data can support. */
#pragma once

#include "plots/figure.h"
#include "plots/summary.h"
#include "results/study.h"

extern const FigureKind figure_tiles, figure_split_k, figure_smem_epilogue;

bool add_tuned_figures(Gallery *gallery, const Summary *summary, const char *directory, Error *err);
bool add_study_figures(Gallery *gallery, const Study *study, const char *directory, Error *err);

/* A figure shows times by one method. */
typedef enum { METHOD_GRAPH, METHOD_ALONE } Method;

static inline Time time_by(const Timing *timing, Method method) {
    return method == METHOD_GRAPH ? timing->graph : timing->alone;
}

/* Sets the variables that every one-problem figure has: subtitle, time_label and baseline_us. */
void figure_describe(Figure *figure, const char *problem, const char *gpu, const Timing *baseline,
                     Method method);

/* Best time against search time: for a study's points, or for the entry's last search in a trial log. */
bool add_study_progress(Gallery *gallery, const Study *study, Method method, const char *directory,
                        Error *err);
bool add_sweep_progress(Gallery *gallery, const Entry *entry, const char *trials_path, const char *directory,
                        Error *err);
