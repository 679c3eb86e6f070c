/* The count of a program's cuBLAS calls, in memory that `mmtune record` or `mmtune run` shares with every
 * process of that program. Nothing is saved at exit, so a process that is killed loses no count. */
#pragma once

#include "problems/problem.h"

#include <stdatomic.h>

/* How the command speaks to the preload library. With no tuned file, the library only counts. */
#define TALLY_VARIABLE "MMTUNE_PRELOAD_TALLY"
#define TUNED_VARIABLE "MMTUNE_PRELOAD_TUNED"

enum { TALLY_MAX_ROWS = 1 << 20 };

/* Why a call was not even read as a problem. */
typedef enum {
    UNREAD_NONE,
    UNREAD_TYPES,
    UNREAD_MATH,
    UNREAD_SCALARS,
    UNREAD_SHAPE,
    UNREAD_EPILOGUE,
    UNREAD_SETTING,
    UNREAD_OVERFLOW,
    UNREAD_COUNT
} Unread;

extern const char *const unread_reasons[UNREAD_COUNT];

/* One problem in one CUDA context of one process. */
typedef struct {
    atomic_bool ready;
    atomic_llong taken, passed;
    Problem problem;
    char reason[256]; /* why calls were passed on */
} TallyRow;

typedef struct {
    atomic_llong unread[UNREAD_COUNT];
    atomic_llong row_count; /* may run past the limit */
    TallyRow rows[TALLY_MAX_ROWS];
} Tally;

/* Only the pages in use take memory. `path` lets other processes attach for as long as this one lives. */
Tally *tally_create(char path[64], Error *err);
/* NULL on failure. */
Tally *tally_attach(const char *path);

/* NULL once the tally is full. */
TallyRow *tally_add(Tally *tally, const Problem *problem);
/* A copy with one row for each problem, the most called first, for the caller to free. */
TallyRow *tally_merge(const Tally *tally, int *count, Error *err);
