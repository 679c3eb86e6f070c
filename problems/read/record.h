/* One row of a table, split into trimmed cells by libcsv. */
#pragma once

#include "base/error.h"

#include <csv.h>

enum { MAX_COLUMNS = 1024 };

typedef struct {
    struct csv_parser parser;
    char *cells[MAX_COLUMNS];
    int count;
    size_t bytes; /* taken in since the last record_clear */
    bool complete, overflowed;
} Record;

void record_open(Record *record, char delimiter);
/* A quoted line break spreads a row over several lines, so add lines until it is `complete`. */
bool record_add_line(Record *record, const char *line, Error *err);
void record_clear(Record *record);
void record_close(Record *record);
