#include "problems/read/lines.h"

#include "base/text.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

enum { BLOCK_BYTES = 1 << 16 };

bool lines_open(Lines *lines, FILE *file, Error *err) {
    *lines = (Lines){.file = file, .buffer = malloc(MAX_LINE_BYTES + BLOCK_BYTES + 1)};
    if (!lines->buffer) return error_set(err, ERR_SYSTEM, "out of memory for a line");
    lines->buffer[0] = '\0';
    return true;
}

void lines_close(Lines *lines) {
    free(lines->buffer);
}

static bool read_block(Lines *lines, Error *err) {
    size_t kept = lines->end - lines->start;
    memmove(lines->buffer, lines->buffer + lines->start, kept);
    lines->start = 0;
    lines->end = kept + fread(lines->buffer + kept, 1, BLOCK_BYTES, lines->file);
    lines->buffer[lines->end] = '\0';
    return !ferror(lines->file) || error_set(err, ERR_SYSTEM, "cannot read: %s", strerror(errno));
}

/* Reads on until the buffer holds the whole of the next line. */
static bool measure_line(Lines *lines, size_t *length, Error *err) {
    for (*length = 0;;) {
        if (lines->after_cr && lines->start < lines->end) {
            lines->start += lines->buffer[lines->start] == '\n';
            lines->after_cr = false;
        }
        *length += strcspn(lines->buffer + lines->start + *length, "\r\n");
        if (*length > MAX_LINE_BYTES)
            return error_set(err, ERR_INPUT, "the line is longer than the limit of %d bytes", MAX_LINE_BYTES);
        if (lines->start + *length < lines->end || feof(lines->file)) return true;
        if (!read_block(lines, err)) return false;
    }
}

bool lines_next(Lines *lines, Error *err) {
    size_t length;
    lines->number++;
    lines->text = NULL;
    if (!measure_line(lines, &length, err)) return false;
    if (lines->start == lines->end) return true;
    char *text = lines->buffer + lines->start;
    bool has_ending = lines->start + length < lines->end;
    if (has_ending && text[length] == '\0')
        return error_set(err, ERR_INPUT,
                         "a NUL byte: this is UTF-16, a workbook or compressed; save it as UTF-8 text");
    lines->after_cr = text[length] == '\r';
    lines->start += length + has_ending;
    text[length] = '\0';
    /* Joined files have a byte-order mark on later lines too. */
    lines->text = text + bom_length(text);
    return true;
}
