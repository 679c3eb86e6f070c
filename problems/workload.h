/* The distinct problems that a user asked for, in the order first seen. A zeroed Workload is empty. */
#pragma once

#include "problems/fields.h"

#include <stdio.h>

enum { MAX_WORKLOAD_PROBLEMS = 1000000, MAX_LABEL_BYTES = 256, MAX_SKIP_REASONS = 64 };
#define MAX_CALLS (INT64_C(1) << 53) /* exact in a double, and so in JSON */

typedef struct {
    Problem problem;
    char *name, *group; /* the user's text, never NULL; the first that is not "" is kept */
    int64_t calls;      /* repeats add up */
} WorkloadItem;

/* Well-formed rows that nothing here can run, by cause. */
typedef struct {
    char reason[512];
    char first[384]; /* where the first one is: "shapes.csv:12" */
    int64_t rows;
} WorkloadSkip;

typedef struct {
    WorkloadItem *items;
    int count;
    WorkloadSkip *skips;
    int skip_count;
    char notes[2048];               /* lines on what the readers had to assume or leave aside */
    bool default_used[FIELD_COUNT]; /* which of the options' fields filled in some problem */
    bool read_model;                /* whether the options for a model's config had any effect */

    int *slots; /* a hash table of indices into `items`, plus one */
    int slot_count;
} Workload;

typedef struct {
    FieldValues defaults; /* for the fields that a problem leaves open */
    const char *tokens;   /* a model's values of M, such as "1,16,2048" */
    int tp;               /* its tensor-parallel ranks; 0 means 1 */
    bool unfused;         /* its Q, K, V, gate and up projections each on their own */
} WorkloadOptions;

/* Adds the problems of one PROBLEM argument: a shape, a built-in suite, a file, or "-" for standard input. */
bool workload_read(Workload *workload, const char *argument, const WorkloadOptions *options, Error *err);

/* Adds the item, or its calls to the one with the same problem. The labels are copied, and may be NULL. */
bool workload_add(Workload *workload, const Problem *problem, const char *name, const char *group,
                  int64_t calls, Error *err);
/* NULL where the problem is not there. */
WorkloadItem *workload_find(const Workload *workload, const Problem *problem);
void workload_free(Workload *workload);

/* CSV that workload_read turns back into the same workload. */
void workload_write_csv(const Workload *workload, FILE *out);
/* One CSV cell of a user's text: quoted where needed, and after a ' where a spreadsheet would evaluate it. */
void csv_write_text(const char *text, FILE *out);
bool csv_needs_guard(const char *text);
