/* Tables with a header, as spreadsheets and scripts save them. */
#include "problems/read/reader.h"

#include "base/numbers.h"
#include "base/text.h"
#include "base/words.h"
#include "problems/read/record.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

/* What a column holds: a Field, or one of these. */
enum {
    COLUMN_NAME = FIELD_COUNT,
    COLUMN_GROUP,
    COLUMN_CALLS,
    COLUMN_MAYBE_DTYPE,
    COLUMN_TRANSPOSE,
    COLUMN_OTHER
};

static const struct {
    const char *heading;
    int column;
} other_headings[] = {
    {"name", COLUMN_NAME},         {"group", COLUMN_GROUP},
    {"calls", COLUMN_CALLS},       {"count", COLUMN_CALLS},
    {"batch_count", FIELD_BATCH},  {"data_type", FIELD_DTYPE},
    {"a_dtype", FIELD_DTYPE},      {"in_dtype", FIELD_DTYPE},
    {"input_dtype", FIELD_DTYPE},  {"output_dtype", FIELD_OUT_DTYPE},
    {"type", COLUMN_MAYBE_DTYPE},  {"precision", COLUMN_MAYBE_DTYPE},
    {"trans_a", COLUMN_TRANSPOSE}, {"transpose_a", COLUMN_TRANSPOSE},
    {"trans_b", COLUMN_TRANSPOSE}, {"transpose_b", COLUMN_TRANSPOSE},
};

/* "Out Dtype" is out_dtype: case, spaces and punctuation do not count. */
static bool same_heading(const char *cell, const char *heading) {
    for (;; cell++, heading++) {
        cell += strspn(cell, " \t\n_-#*:.'");
        heading += *heading == '_';
        if (tolower((unsigned char)*cell) != *heading) return false;
        if (!*cell) return true;
    }
}

static int column_headed(const char *cell) {
    for (int field = 0; field < FIELD_COUNT; field++)
        if (same_heading(cell, field_table[field].name)) return field;
    for (int i = 0; i < COUNT_OF(other_headings); i++)
        if (same_heading(cell, other_headings[i].heading)) return other_headings[i].column;
    return COLUMN_OTHER;
}

static bool is_header(const Record *record) {
    bool has[COLUMN_OTHER + 1] = {0};
    for (int i = 0; i < record->count; i++)
        if (!isdigit((unsigned char)record->cells[i][0])) has[column_headed(record->cells[i])] = true;
    return has[FIELD_M] && has[FIELD_N] && (has[FIELD_K] || has[FIELD_REDUCE]);
}

/* The delimiter that makes the line a header, or 0. */
static char header_delimiter(const char *line) {
    for (const char *delimiter = ",;\t|"; *delimiter; delimiter++) {
        if (!strchr(line, *delimiter)) continue;
        Record record;
        Error ignored; /* reading the header reports it */
        record_open(&record, *delimiter);
        record_add_line(&record, line, &ignored);
        bool found = is_header(&record);
        record_close(&record);
        if (found) return *delimiter;
    }
    return 0;
}

bool csv_is_header(const char *line) {
    return header_delimiter(line) != 0;
}

typedef struct {
    int position[COLUMN_OTHER]; /* of each kind of column, or -1 */
    int width;                  /* up to the last heading */
    int needed;                 /* up to the last column that describes the problem */
    bool decimal_comma;
} Header;

static bool read_header(Reader *reader, const Record *record, Header *header, Error *err) {
    char ignored[256] = "";
    header->width = header->needed = 0;
    for (int column = 0; column < COLUMN_OTHER; column++)
        header->position[column] = -1;
    for (int i = 0; i < record->count; i++) {
        const char *cell = record->cells[i];
        int column = column_headed(cell);
        if (cell[0]) header->width = i + 1;
        if (column < FIELD_COUNT) header->needed = i + 1;
        if (column == COLUMN_OTHER && cell[0])
            string_append(ignored, sizeof ignored, "%s'%.40s'", ignored[0] ? ", " : "", cell);
        if (column == COLUMN_OTHER) continue;
        if (column < COLUMN_MAYBE_DTYPE && header->position[column] >= 0)
            return error_set(err, ERR_INPUT, "the columns '%.40s' and '%.40s' mean the same; remove one",
                             record->cells[header->position[column]], cell);
        header->position[column] = i;
    }
    if (header->position[COLUMN_TRANSPOSE] >= 0 && header->position[FIELD_LAYOUT] < 0)
        return error_set(
            err, ERR_INPUT,
            "'%.40s' means one thing for row-major matrices and another for column-major ones; add a "
            "layout column (A's letter then B's: T row-major, N column-major)",
            record->cells[header->position[COLUMN_TRANSPOSE]]);
    if (ignored[0]) reader_note(reader, "columns not read: %s", ignored);
    return true;
}

/* Without the ' that keeps a spreadsheet from evaluating it. NULL where it is empty or not there. */
static char *cell_of(const Record *record, const Header *header, int column) {
    int position = header->position[column];
    if (position < 0 || position >= record->count) return NULL;
    char *cell = record->cells[position];
    cell += cell[0] == '\'' && (column < FIELD_COUNT || csv_needs_guard(cell + 1));
    return cell[0] ? cell : NULL;
}

/* Labels go on into JSON and HTML, which must be UTF-8. */
static bool check_label(const char *label, Error *err) {
    return !label || label[utf8_valid_length(label)] == '\0' ||
           error_set(err, ERR_INPUT, "a name or group is not UTF-8; save the file as CSV UTF-8");
}

/* 4,096 and 4 096, but only with whole groups of three. */
static void remove_grouping(char *cell, const char *separators) {
    static const char digits[] = "0123456789";
    const char *end = cell + strspn(cell, digits);
    if (end == cell || end - cell > 3) return;
    while (*end && strchr(separators, *end) && strspn(end + 1, digits) == 3)
        end += 4;
    if (*end) return;
    for (const char *from = cell; from <= end; from++)
        if (from == end || isdigit((unsigned char)*from)) *cell++ = *from;
}

/* 4.096e+03, but not 4.10E+03, which may have been rounded. */
static void remove_exponent(char *cell) {
    size_t mantissa = strspn(cell, "0123456789.");
    double value;
    if (tolower((unsigned char)cell[mantissa]) != 'e' || !parse_real(cell, &value, &(Error){0})) return;
    if (value == floor(value) && value < pow(10, (double)mantissa - 1))
        snprintf(cell, mantissa + 1, "%.0f", value);
}

/* Undoes a spreadsheet's number format, where it can have only one meaning. */
static const char *plain_cell(const Record *record, const Header *header, int column, FieldType type) {
    char *cell = cell_of(record, header, column);
    if (cell && type == FIELD_IS_INTEGER) {
        remove_grouping(cell, header->decimal_comma ? " " : ", ");
        remove_exponent(cell);
    }
    char *comma = cell && type == FIELD_IS_REAL && header->decimal_comma ? strchr(cell, ',') : NULL;
    if (comma) *comma = '.';
    return cell;
}

static bool read_row(Reader *reader, const Record *record, const Header *header, Error *err) {
    Row row = {.calls = 1};
    for (int field = 0; field < FIELD_COUNT; field++)
        row.fields.text[field] = plain_cell(record, header, field, field_table[field].type);
    /* A column called "type" may just as well hold the kind of layer. */
    const char *type = cell_of(record, header, COLUMN_MAYBE_DTYPE);
    if (type && !row.fields.text[FIELD_DTYPE]) {
        if (dtype_parse(type, &(DType){0}, err) || err->kind == ERR_UNSUPPORTED)
            row.fields.text[FIELD_DTYPE] = type;
        else
            reader_note(reader, "a type or precision that is not a data type's name was not read");
    }
    const char *calls = plain_cell(record, header, COLUMN_CALLS, FIELD_IS_INTEGER);
    if (calls && !parse_integer(calls, 1, MAX_CALLS, &row.calls, err)) return error_context(err, "calls");
    char *name = cell_of(record, header, COLUMN_NAME), *group = cell_of(record, header, COLUMN_GROUP);
    row.name = name;
    row.group = group ? group : "";
    return check_label(name, err) && check_label(group, err) && reader_add_row(reader, &row, err);
}

/* #REF!, #N/A and #### are what a spreadsheet leaves of a value, and #2 may be a name. */
static bool is_comment(const char *first_cell, const char *m, int width) {
    if (first_cell[0] != '#') return false;
    if (width == 1 || first_cell[1] == ' ') return true;
    return m == first_cell && isdigit((unsigned char)first_cell[1]);
}

static bool read_record(Reader *reader, const Record *record, Header *header, Error *err) {
    int width = record->count;
    while (width > 0 && !record->cells[width - 1][0])
        width--;
    if (width == 0) return true;
    /* Joined files repeat their headers. */
    const char *m = cell_of(record, header, FIELD_M);
    bool has_size = m && isdigit((unsigned char)m[0]);
    if (!has_size && is_header(record)) return read_header(reader, record, header, err);
    if (!has_size && is_comment(record->cells[0], m, width)) return true;
    if (same_heading(record->cells[0], "total") || same_heading(record->cells[0], "grand_total"))
        return error_set(err, ERR_INPUT, "a row of totals is not a problem; remove or rename it");
    if (width > header->width || record->count < header->needed)
        return error_set(err, ERR_INPUT, "the row has %d cells and the header has %d",
                         width > header->width ? width : record->count, header->width);
    return read_row(reader, record, header, err);
}

static bool read_records(Reader *reader, Lines *lines, Record *record, Header *header, Error *err) {
    for (bool first = true; lines->text;) {
        if (record->bytes == 0) reader->line = lines->number;
        if (!record_add_line(record, lines->text, err)) return false;
        if (record->complete) {
            if (!(first ? read_header : read_record)(reader, record, header, err)) return false;
            record_clear(record);
            first = false;
        }
        if (!lines_next(lines, err)) {
            reader->line = lines->number;
            return false;
        }
    }
    return record->bytes == 0 || error_set(err, ERR_INPUT, "a quoted cell is never closed");
}

bool read_csv(Reader *reader, Lines *lines, Error *err) {
    char delimiter = header_delimiter(lines->text);
    Header header = {.decimal_comma = delimiter != ','};
    Record record;
    record_open(&record, delimiter);
    bool ok = read_records(reader, lines, &record, &header, err);
    record_close(&record);
    return ok;
}
