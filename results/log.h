/* Files of lines that several processes append to, any of which may be killed in mid-write. A line counts
 * once its newline is there. */
#pragma once

#include "base/error.h"
#include "base/files.h"

#include <stdio.h>

enum { LOG_MAX_LINE_BYTES = 1 << 16 };

/* Opens or creates the log and waits for its lock; -1 on failure. Closing the descriptor, or dying, unlocks.
 * The holder may unlink the log. */
int log_lock(const char *path, Error *err);

/* Adds whole lines, or on failure nothing. */
bool log_append(const char *path, const char *lines, Durability durability, Error *err);

typedef bool LineVisitor(const char *line, void *context, Error *err);

/* Visits each whole line, without locking. `path` is for errors. */
bool log_read(FILE *file, const char *path, LineVisitor *visit, void *context, Error *err);
