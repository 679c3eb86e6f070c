/* A stream's lines, in constant memory. Lines end with LF, CRLF or CR. */
#pragma once

#include "base/error.h"

#include <stdint.h>
#include <stdio.h>

enum { MAX_LINE_BYTES = 1 << 20 };

typedef struct {
    char *text;     /* the current line without its ending, free to be changed; NULL after the last */
    int64_t number; /* from 1 */

    FILE *file;
    char *buffer;
    size_t start, end; /* what has been read and not yet handed out */
    bool after_cr;
} Lines;

bool lines_open(Lines *lines, FILE *file, Error *err);
bool lines_next(Lines *lines, Error *err);
void lines_close(Lines *lines);
