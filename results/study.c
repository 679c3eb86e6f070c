#include "results/study.h"

#include "base/files.h"
#include "base/numbers.h"
#include "base/text.h"

#include <csv.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_FILE_BYTES = 128 << 20, MAX_COLUMNS = 64 };

/* Every row repeats what holds for the whole study, so that the file is one plain table. */
typedef struct {
    StudyPoint point;
    Study study;
} Row;

typedef enum { CELL_REAL, CELL_SPREAD, CELL_INT, CELL_LOADS, CELL_STORES, CELL_TEXT, CELL_CONFIG } CellKind;

typedef struct {
    const char *name;
    size_t offset, size;
    CellKind kind; /* a spread's field is its Time, and a count of conflicts' is its Counters */
} Column;

#define FIELD(field) offsetof(Row, field), sizeof(((Row *)0)->field)

/* They follow a column for each varied knob. An absent figure is an empty cell. */
static const Column columns[] = {
    {"graph_us", FIELD(point.timing.graph.us), CELL_REAL},
    {"graph_spread", FIELD(point.timing.graph), CELL_SPREAD},
    {"alone_us", FIELD(point.timing.alone.us), CELL_REAL},
    {"alone_spread", FIELD(point.timing.alone), CELL_SPREAD},
    {"load_bank_conflicts", FIELD(point.counters), CELL_LOADS},
    {"store_bank_conflicts", FIELD(point.counters), CELL_STORES},
    {"predicted_load_bank_conflicts", FIELD(point.predicted_counters), CELL_LOADS},
    {"predicted_store_bank_conflicts", FIELD(point.predicted_counters), CELL_STORES},
    {"predicted_us", FIELD(point.predicted_us), CELL_REAL},
    {"resident_blocks_per_sm", FIELD(point.blocks_per_sm), CELL_INT},
    {"baseline_graph_us", FIELD(study.baseline.graph.us), CELL_REAL},
    {"baseline_alone_us", FIELD(study.baseline.alone.us), CELL_REAL},
    {"seconds", FIELD(point.seconds), CELL_REAL},
    {"reason", FIELD(point.reason), CELL_TEXT},
    {"config", FIELD(point.config), CELL_CONFIG},
    {"problem", FIELD(study.problem), CELL_TEXT},
    {"gpu", FIELD(study.gpu), CELL_TEXT},
};

static void write_cell(FILE *out, CellKind kind, const void *field) {
    const Time *time = field;
    const Counters *counters = field;
    if (kind == CELL_REAL && *(const double *)field > 0) fprintf(out, "%.6g", *(const double *)field);
    if (kind == CELL_SPREAD && time_present(*time)) fprintf(out, "%.3g", time->spread);
    if (kind == CELL_INT && *(const int *)field > 0) fprintf(out, "%d", *(const int *)field);
    if (kind == CELL_LOADS && counters->present) fprintf(out, "%lld", (long long)counters->load_conflicts);
    if (kind == CELL_STORES && counters->present) fprintf(out, "%lld", (long long)counters->store_conflicts);
    if (kind == CELL_TEXT) csv_write_text(field, out);
    if (kind == CELL_CONFIG) fputs(config_format(field).text, out);
}

bool study_write(const Study *study, const char *path, Error *err) {
    Text text;
    if (!text_open(&text, err)) return false;
    for (int k = 0; k < study->knob_count; k++)
        fprintf(text.out, "%s,", study->varied[k]->name);
    for (int c = 0; c < COUNT_OF(columns); c++)
        fprintf(text.out, "%s%c", columns[c].name, c + 1 < COUNT_OF(columns) ? ',' : '\n');
    for (int i = 0; i < study->point_count; i++) {
        Row row = {study->points[i], *study};
        for (int k = 0; k < study->knob_count; k++)
            fprintf(text.out, "%s,",
                    knob_format(study->varied[k], knob_get(study->varied[k], &row.point.config)).text);
        for (int c = 0; c < COUNT_OF(columns); c++) {
            write_cell(text.out, columns[c].kind, (const char *)&row + columns[c].offset);
            fputc(c + 1 < COUNT_OF(columns) ? ',' : '\n', text.out);
        }
    }
    return text_save(&text, path, FILE_DURABLE, err);
}

typedef struct {
    Study *study;
    Row row;
    const Column *column_at[MAX_COLUMNS]; /* NULL for a varied knob, whose value `config` has too */
    int width, cell, rows_done;
    bool has_config, ok;
    Error *err;
} Reader;

static bool read_heading(Reader *r, const char *name) {
    if (r->cell == MAX_COLUMNS) return error_set(r->err, ERR_INPUT, "more than %d columns", MAX_COLUMNS);
    for (const Column *column = columns; column < columns + COUNT_OF(columns); column++) {
        if (strcmp(column->name, name) != 0) continue;
        r->column_at[r->cell] = column;
        r->has_config |= column->kind == CELL_CONFIG;
    }
    const Knob *knob = knob_find(name, r->err);
    if (knob && r->study->knob_count == STUDY_MAX_KNOBS)
        return error_set(r->err, ERR_INPUT, "more than %d varied knobs", STUDY_MAX_KNOBS);
    if (knob) r->study->varied[r->study->knob_count++] = knob;
    return true;
}

static bool read_cell(const Column *column, const char *text, void *field, Error *err) {
    if (column->kind == CELL_CONFIG) return config_parse(text, field, err);
    if (column->kind == CELL_TEXT) return snprintf(field, column->size, "%s", text + (*text == '\'')) >= 0;
    if (!*text) return true;
    char *end;
    double number = strtod(text, &end);
    if (*end || !(number >= 0 && number <= 1e15))
        return error_set(err, ERR_INPUT, "'%.40s' is not a number from 0 to 1e15", text);
    Counters *counters = field;
    switch (column->kind) {
    case CELL_SPREAD: ((Time *)field)->spread = number; break;
    case CELL_INT: *(int *)field = (int)MIN(number, 1024); break;
    case CELL_LOADS: counters->load_conflicts = (int64_t)number, counters->present = true; break;
    case CELL_STORES: counters->store_conflicts = (int64_t)number, counters->present = true; break;
    default: *(double *)field = number;
    }
    return true;
}

static void on_cell(void *text, size_t size, void *context) {
    (void)size;
    Reader *r = context;
    if (!r->ok) return;
    const Column *column = r->cell < r->width ? r->column_at[r->cell] : NULL;
    if (r->rows_done == 0)
        r->ok = read_heading(r, text);
    else if (column)
        r->ok = read_cell(column, text, (char *)&r->row + column->offset, r->err) ||
                error_context(r->err, "%s", column->name);
    r->cell++;
}

static bool end_row(Reader *r) {
    Study *study = r->study;
    if (r->rows_done == 0) {
        r->width = r->cell;
        return (r->has_config && study->knob_count > 0) ||
               error_set(r->err, ERR_INPUT, "not a study: no column is named config, or none after a knob");
    }
    if (r->cell != r->width)
        return error_set(r->err, ERR_INPUT, "%d cells under %d headings", r->cell, r->width);
    if (study->point_count == STUDY_MAX_POINTS)
        return error_set(r->err, ERR_INPUT, "past the limit of %d points", STUDY_MAX_POINTS);
    study->points[study->point_count++] = r->row.point;
    study->baseline = r->row.study.baseline;
    memcpy(study->problem, r->row.study.problem, sizeof study->problem);
    memcpy(study->gpu, r->row.study.gpu, sizeof study->gpu);
    return true;
}

static void on_row(int terminator, void *context) {
    (void)terminator;
    Reader *r = context;
    r->ok = r->ok && end_row(r);
    r->rows_done += r->ok;
    r->cell = 0;
    r->row = (Row){0};
}

static bool parse(const char *text, size_t size, Reader *r) {
    struct csv_parser parser;
    csv_init(&parser, CSV_APPEND_NULL | CSV_STRICT | CSV_STRICT_FINI);
    bool parsed = csv_parse(&parser, text, size, on_cell, on_row, r) == size &&
                  csv_fini(&parser, on_cell, on_row, r) == 0;
    csv_free(&parser);
    if (!r->ok) return false;
    if (!parsed) return error_set(r->err, ERR_INPUT, "a quote is out of place");
    return r->study->point_count > 0 || error_set(r->err, ERR_INPUT, "the study has no points");
}

bool study_read(const char *path, Study *study, Error *err) {
    size_t size;
    char *text = file_read(path, MAX_FILE_BYTES, &size, err);
    if (!text) return false;
    /* A row takes at least two bytes, and pages that stay untouched cost nothing. */
    *study = (Study){.points = calloc(MIN(size / 2 + 1, (size_t)STUDY_MAX_POINTS), sizeof(StudyPoint))};
    Reader reader = {.study = study, .ok = true, .err = err};
    size_t mark = bom_length(text);
    bool ok = study->points ? parse(text + mark, size - mark, &reader)
                            : error_set(err, ERR_SYSTEM, "out of memory");
    free(text);
    if (ok) return true;
    free(study->points);
    study->points = NULL;
    err->kind = ERR_INPUT;
    return error_context(err, "%s: row %d", path, reader.rows_done + 1);
}
