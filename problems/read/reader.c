/* From a reader's rows to the workload, and from a stream to its reader. */
#include "problems/read/reader.h"

#include "base/numbers.h"
#include "base/words.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

void reader_note(Reader *reader, const char *format, ...) {
    char text[384], line[768];
    va_list args;
    va_start(args, format);
    vsnprintf(text, sizeof text, format, args);
    va_end(args);
    snprintf(line, sizeof line, "%.300s: %s\n", reader->source, text);
    static const char overflow[] = "there are more notes like these\n";
    char *notes = reader->workload->notes;
    size_t size = sizeof reader->workload->notes;
    if (strstr(notes, line) || strstr(notes, overflow)) return;
    string_append(notes, size, "%s",
                  strlen(notes) + strlen(line) + sizeof overflow <= size ? line : overflow);
}

bool reader_pass_over(Reader *reader, Error *err) {
    if (err->kind != ERR_UNSUPPORTED) return false;
    Workload *workload = reader->workload;
    if (!workload->skips) workload->skips = calloc(MAX_SKIP_REASONS, sizeof *workload->skips);
    if (!workload->skips) return error_set(err, ERR_SYSTEM, "out of memory");
    const char *reason = err->text;
    int index = 0;
    while (index < workload->skip_count && strcmp(workload->skips[index].reason, reason) != 0)
        index++;
    if (index >= MAX_SKIP_REASONS - 1) {
        index = MAX_SKIP_REASONS - 1;
        reason = "other causes";
    }
    WorkloadSkip *skip = &workload->skips[index];
    if (skip->rows++ == 0) {
        workload->skip_count++;
        string_append(skip->reason, sizeof skip->reason, "%s", reason);
        string_append(skip->first, sizeof skip->first, "%s", reader->source);
        if (reader->line) string_append(skip->first, sizeof skip->first, ":%" PRId64, reader->line);
    }
    reader->rows++;
    return true;
}

/* The options' value for a field, where that field means something for the problem. */
static const char *take_default(Reader *reader, const Problem *problem, Field field) {
    const FieldValues *defaults = &reader->options->defaults;
    if (!field_given(defaults, field) || !field_applies(problem, field)) return NULL;
    reader->workload->default_used[field] = true;
    return defaults->text[field];
}

bool reader_add_row(Reader *reader, const Row *row, Error *err) {
    if (reader->only_group && strcmp(reader->only_group, row->group) != 0) return true;
    FieldValues fields = row->fields;
    Problem problem = {.kind = field_given(&fields, FIELD_REDUCE) ? PROBLEM_REDUCTION : PROBLEM_MATMUL};
    for (Field field = 0; field < FIELD_COUNT; field++) {
        if (!field_given(&fields, field)) fields.text[field] = take_default(reader, &problem, field);
        /* The type decides which later fields apply. A bad one is reported below. */
        if (field == FIELD_DTYPE && fields.text[field]) dtype_parse(fields.text[field], &problem.dtype, err);
    }
    if (!problem_from_fields(&fields, &problem, err)) return reader_pass_over(reader, err);
    reader->rows++;
    return workload_add(reader->workload, &problem, row->name, row->group, row->calls, err);
}

bool reader_add_call(Reader *reader, const BlasCall *call, Error *err) {
    Problem problem;
    if (!problem_from_blas(call, &problem, err)) return reader_pass_over(reader, err);
    /* A recorded call cannot tell what else its program would allow. */
    static const Field permissions[] = {FIELD_MATH, FIELD_FAST_ACCUM, FIELD_CONSTANT_B};
    for (int i = 0; i < COUNT_OF(permissions); i++) {
        const char *text =
            problem_states(&problem, permissions[i]) ? NULL : take_default(reader, &problem, permissions[i]);
        if (text && !field_parse(permissions[i], text, &problem, err)) return false;
    }
    reader->rows++;
    return workload_add(reader->workload, &problem, NULL, NULL, 1, err);
}

static bool opens_json(const char *line) {
    line += strspn(line, " \t");
    return line[0] == '{' && strchr("\"}", line[1 + strspn(line + 1, " \t")]);
}

/* Whether a line above the header holds three numbers or more, each in a cell of its own. */
static bool looks_like_data(const char *line) {
    int numbers = 0;
    for (line += strspn(line, ",;\t|"); *line; line += strspn(line, ",;\t|")) {
        size_t length = strcspn(line, ",;\t|");
        numbers += strspn(line, "0123456789 \"") == length && strspn(line, " \"") < length;
        line += length;
    }
    return numbers >= 3;
}

/* Titles come before a CSV header, and a program's own output before its log. */
static bool read_lines(Reader *reader, Lines *lines, Error *err) {
    int64_t first_data_line = 0;
    for (bool blank_so_far = true; reader_next_line(reader, lines, err);) {
        const char *line = lines->text;
        if (!line) reader->line = 0;
        if (!line && blank_so_far) return error_set(err, ERR_INPUT, "the file is empty");
        if (!line)
            return error_set(
                err, ERR_INPUT,
                "no line is a CSV header with the columns m, n and k, and this is not a TunableOp "
                "file, a cuBLASLt log or a model's config.json");
        if (blank_so_far && opens_json(line)) return read_model_config(reader, lines, err);
        if (cublaslt_is_entry(line)) return read_cublaslt_log(reader, lines, err);
        if (tunableop_is_row(line)) return read_tunableop(reader, lines, err);
        if (csv_is_header(line)) {
            if (!first_data_line) return read_csv(reader, lines, err);
            reader->line = first_data_line;
            return error_set(err, ERR_INPUT, "a row of sizes comes before the header on line %" PRId64,
                             lines->number);
        }
        if (!first_data_line && looks_like_data(line)) first_data_line = lines->number;
        blank_so_far = blank_so_far && line[strspn(line, " \t")] == '\0';
    }
    return false;
}

bool reader_next_line(Reader *reader, Lines *lines, Error *err) {
    bool ok = lines_next(lines, err);
    reader->line = lines->number;
    return ok;
}

bool read_stream(Reader *reader, FILE *file, Error *err) {
    Lines lines;
    if (!lines_open(&lines, file, err)) return false;
    bool ok = read_lines(reader, &lines, err);
    lines_close(&lines);
    if (ok) return true;
    if (reader->line) return error_context(err, "%s:%" PRId64, reader->source, reader->line);
    return error_context(err, "%s", reader->source);
}
