/* What the readers of each format share. */
#pragma once

#include "problems/blas.h"
#include "problems/read/lines.h"
#include "problems/workload.h"

typedef struct {
    Workload *workload;
    const WorkloadOptions *options;
    const char *source;     /* the file's name, for messages */
    int64_t line;           /* where the current row starts; 0 where the trouble is with the whole file */
    const char *only_group; /* rows of other groups are left out; NULL keeps all */
    int64_t rows;           /* added or passed over so far */
} Reader;

typedef struct {
    FieldValues fields;
    const char *name, *group;
    int64_t calls;
} Row;

/* Fills the row's open fields from the options. A row that nothing can run is counted and passed over. */
bool reader_add_row(Reader *reader, const Row *row, Error *err);
bool reader_add_call(Reader *reader, const BlasCall *call, Error *err);
/* Where `err` is ERR_UNSUPPORTED, counts the current row as passed over and succeeds. */
bool reader_pass_over(Reader *reader, Error *err);
/* Adds to the workload's notes, unless they already say it. */
void reader_note(Reader *reader, const char *format, ...) PRINTF_LIKE(2);

/* lines_next, keeping `line` in step. */
bool reader_next_line(Reader *reader, Lines *lines, Error *err);

/* Recognises the format by its content. Errors begin with the source and the line. */
bool read_stream(Reader *reader, FILE *file, Error *err);

/* A format is known by one line, and then read from that line on. */
bool csv_is_header(const char *line);
bool read_csv(Reader *reader, Lines *lines, Error *err);
bool tunableop_is_row(const char *line);
bool read_tunableop(Reader *reader, Lines *lines, Error *err);
bool cublaslt_is_entry(const char *line);
bool read_cublaslt_log(Reader *reader, Lines *lines, Error *err);
bool read_model_config(Reader *reader, Lines *lines, Error *err);

bool looks_like_shape(const char *argument);
/* MxNxK or OPS:MxN:AXIS, where each size may be a list. */
bool read_shape(Reader *reader, const char *argument, Error *err);

enum { MAX_SIZES = 1 << 16 };

typedef struct {
    int64_t *values;
    int count;
} Sizes;

/* "1,16,2048", "1..8192" (doubling), "1..4096*4" or "128..1024+128". Free `values` even after a failure. */
bool sizes_parse(const char *text, Sizes *sizes, Error *err);
