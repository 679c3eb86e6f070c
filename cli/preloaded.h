/* Runs a user's program under the preload library, for `record` and `run`. */
#pragma once

#include "cli/options.h"
#include "deploy/tally.h"

typedef struct {
    TallyRow *rows; /* one for each problem, the most called first; the caller frees them */
    int row_count;
    long long taken, passed; /* calls in all; those that were passed include the unread */
    long long unread[UNREAD_COUNT];
} CallCounts;

/* `before` is how many arguments the command takes ahead of the "--". */
bool preloaded_check_usage(const CommandLine *line, int before, Error *err);
/* Runs the arguments after "--" to their end, and sets `line->exit_status` to the program's. `tuned_path` is
 * absolute, or NULL only to count. */
bool preloaded_run(CommandLine *line, const char *tuned_path, CallCounts *counts, Error *err);

/* Says on stderr how many calls could not be read as problems, and why. */
void report_unread(const CallCounts *counts);

#define NO_CALLS_SEEN                                                                                        \
    "the program made no matmul call that mmtune can see (it must link to cuBLAS or cuBLASLt dynamically)"
