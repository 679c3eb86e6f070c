#include "problems/read/record.h"

#include "base/words.h"
#include "problems/read/lines.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

/* Control characters and no-break spaces become spaces. */
static char *trim_cell(char *cell) {
    char *to = cell;
    for (const char *from = cell; *from; from++, to++) {
        bool no_break = string_after(from, "\xC2\xA0") != NULL;
        from += no_break;
        *to = *from;
        if (no_break || iscntrl((unsigned char)*to)) *to = ' ';
    }
    *to = '\0';
    return string_trim(cell);
}

static void on_cell(void *text, size_t length, void *context) {
    Record *record = context;
    char *cell = NULL;
    if (record->count < MAX_COLUMNS) cell = strdup(length ? trim_cell(text) : "");
    if (cell) record->cells[record->count++] = cell;
    record->overflowed |= !cell && length > 0;
}

static void on_row_end(int ending, void *context) {
    (void)ending;
    ((Record *)context)->complete = true;
}

void record_open(Record *record, char delimiter) {
    *record = (Record){0};
    csv_init(&record->parser, 0);
    csv_set_delim(&record->parser, (unsigned char)delimiter);
    csv_set_blk_size(&record->parser, 4096);
}

void record_clear(Record *record) {
    while (record->count > 0)
        free(record->cells[--record->count]);
    record->bytes = 0;
    record->complete = record->overflowed = false;
}

void record_close(Record *record) {
    record_clear(record);
    csv_free(&record->parser);
}

bool record_add_line(Record *record, const char *line, Error *err) {
    size_t length = strlen(line);
    /* A stray quote is only text within a line, but across lines it would swallow rows. */
    csv_set_opts(&record->parser, CSV_APPEND_NULL | CSV_REPALL_NL | (record->bytes > 0 ? CSV_STRICT : 0));
    if ((record->bytes += length + 1) > MAX_LINE_BYTES + 1)
        return error_set(err, ERR_INPUT, "a quoted cell runs on past the limit of %d bytes", MAX_LINE_BYTES);
    if (csv_parse(&record->parser, line, length, on_cell, on_row_end, record) != length ||
        csv_parse(&record->parser, "\n", 1, on_cell, on_row_end, record) != 1)
        return csv_error(&record->parser) == CSV_EPARSE
                   ? error_set(err, ERR_INPUT, "a quoted cell is never closed")
                   : error_set(err, ERR_SYSTEM, "out of memory for a cell");
    return !record->overflowed || error_set(err, ERR_INPUT, "more than the limit of %d columns", MAX_COLUMNS);
}
