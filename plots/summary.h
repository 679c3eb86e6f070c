/* A tuned file's entries as the page and the figures show them: by GPU, then group, then speed-up. */
#pragma once

#include "results/tuned.h"

typedef struct {
    const Entry *entry;
    const char *group;   /* the user's; the type where there is none, or where there are too many to show */
    double graph, alone; /* cuBLASLt's time / ours; 0 where there is no ratio */
} Row;

typedef struct {
    Row *rows;
    int count;
    bool several_gpus;
} Summary;

/* On success the caller frees `summary->rows`. */
bool summary_create(const Tuned *tuned, Summary *summary, Error *err);

/* Figures for a run of rows. */
typedef struct {
    const Row *rows;
    int count, measured, compared, faster;
    double graph, alone; /* geometric means; 0 where there is no ratio */
    double lowest;
    double ours_us, baseline_us; /* the workload's: each compared problem's time, times its calls */
} Totals;

Totals totals_of_all(const Summary *summary);
/* For the rows from `first` on that share its GPU; that share its group too. */
Totals totals_of_gpu(const Summary *summary, int first);
Totals totals_of_group(const Summary *summary, int first);

/* In a graph, which is the headline figure; alone, for an entry that has only that. */
static inline double headline_us(const Timing *timing) {
    return time_present(timing->graph) ? timing->graph.us : timing->alone.us;
}

static inline double row_speedup(const Row *row) {
    return row->graph > 0 ? row->graph : row->alone;
}

/* 0 where the entry lacks its GPU's rates. */
double entry_floor_us(const Entry *entry);

typedef struct {
    char text[1024];
} Label;

/* The problem, then its name if it has one. */
Label row_label(const Row *row);
/* With the GPU where there are several. */
Label group_label(const Summary *summary, const Row *row);
