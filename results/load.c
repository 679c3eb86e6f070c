/* Reads a tuned file and its journal. Parsing one entry at a time bounds the memory that a hostile file can
 * claim, and lets a syntax error name its entry. */
#include "base/files.h"
#include "base/numbers.h"
#include "base/text.h"
#include "results/log.h"
#include "results/store.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

enum { MAX_VALUE_BYTES = 1 << 16, WINDOW_BYTES = 4 * MAX_VALUE_BYTES };

/* The file passes through a small window: touching fresh memory for all of it would slow a load. */
typedef struct {
    Tuned *tuned;
    const char *path;
    FILE *file;
    size_t bytes_read;
    int lines_passed; /* before the window */
    bool has_format, has_entries;
    const char *at, *end; /* there is a NUL at `end` */
    char window[WINDOW_BYTES + 1];
} Reader;

static int current_line(const Reader *r) {
    int line = r->lines_passed + 1;
    for (const char *c = r->window; (c = memchr(c, '\n', (size_t)(r->at - c))); c++)
        line++;
    return line;
}

/* Leaves the next value whole in the window, unless it is too long. */
static void skip_space(Reader *r) {
    for (;;) {
        r->at += strspn(r->at, " \t\r\n");
        size_t left = (size_t)(r->end - r->at);
        if (left >= MAX_VALUE_BYTES || feof(r->file) || ferror(r->file) || r->bytes_read > TUNED_MAX_BYTES)
            return;
        r->lines_passed = current_line(r) - 1;
        r->at = memmove(r->window, r->at, left);
        size_t got = fread(r->window + left, 1, WINDOW_BYTES - left, r->file);
        r->bytes_read += got;
        r->window[left + got] = '\0';
        r->end = r->window + left + got;
    }
}

static bool syntax_error(const Reader *r, const char *cause, Error *err) {
    return error_set(err, ERR_INPUT, "line %d: %s", current_line(r),
                     r->at == r->end ? "the file is cut short" : cause);
}

static bool take(Reader *r, char symbol) {
    skip_space(r);
    if (*r->at != symbol) return false;
    r->at++;
    return true;
}

static bool parse_value(Reader *r, Parsed *value, Error *err) {
    skip_space(r);
    size_t length = MIN((size_t)(r->end - r->at), (size_t)MAX_VALUE_BYTES);
    *value = (Parsed){.text = r->at};
    value->json = cJSON_ParseWithLengthOpts(r->at, length, &r->at, false);
    value->length = (size_t)(r->at - value->text);
    return value->json || syntax_error(r, "not valid JSON, cut short, or a value over 64 KiB", err);
}

static bool read_entries(Reader *r, Error *err) {
    r->has_entries = true;
    if (!take(r, '[')) return error_set(err, ERR_INPUT, "entries: expected an array");
    if (take(r, ']')) return true;
    for (int number = 1;; number++) {
        Parsed entry;
        bool ok = parse_value(r, &entry, err) && store_parsed(r->tuned, &entry, 0, r->path, number, err);
        cJSON_Delete(entry.json);
        if (!ok) return error_context(err, "entry %d", number);
        if (take(r, ']')) return true;
        if (!take(r, ','))
            return syntax_error(r, "expected , or ]", err) || error_context(err, "after entry %d", number);
    }
}

static bool check_format(Reader *r, const cJSON *value, Error *err) {
    r->has_format = true;
    if (!cJSON_IsNumber(value)) return error_set(err, ERR_INPUT, "format: expected a number");
    return value->valuedouble == TUNED_FORMAT ||
           error_set(err, ERR_INPUT, "format: this version of mmtune reads format %d, not %g", TUNED_FORMAT,
                     value->valuedouble);
}

static bool read_member(Reader *r, const char *key, Error *err) {
    if (!key || !take(r, ':')) return syntax_error(r, "expected a key and a colon", err);
    if (strcmp(key, "entries") == 0) return read_entries(r, err);
    Parsed value;
    bool ok = parse_value(r, &value, err) &&
              (strcmp(key, "format") == 0 ? check_format(r, value.json, err)
                                          : store_other_member(r->tuned, key, value.json, err));
    cJSON_Delete(value.json);
    return ok;
}

static bool read_document(Reader *r, Error *err) {
    skip_space(r);
    r->at += bom_length(r->at);
    if (!take(r, '{')) return error_set(err, ERR_INPUT, "not a tuned file: expected a JSON object, in UTF-8");
    for (bool first = true; !take(r, '}'); first = false) {
        if (!first && !take(r, ',')) return syntax_error(r, "expected , or }", err);
        Parsed key;
        bool ok = parse_value(r, &key, err) && read_member(r, cJSON_GetStringValue(key.json), err);
        cJSON_Delete(key.json);
        if (!ok) return false;
    }
    skip_space(r);
    if (r->at != r->end)
        return error_set(err, ERR_INPUT, "text follows the closing brace; to join files, use mmtune merge");
    return (r->has_format && r->has_entries) ||
           error_set(err, ERR_INPUT, "not a tuned file: \"%s\" is missing",
                     r->has_format ? "entries" : "format");
}

static bool too_large(const char *path, Error *err) {
    return error_set(err, ERR_INPUT, "%s is larger than the limit of %d MiB", path, TUNED_MAX_BYTES >> 20);
}

static bool read_stream(Tuned *tuned, FILE *file, const char *path, Error *err) {
    Reader *r = calloc(1, sizeof *r);
    if (!r) return error_set(err, ERR_SYSTEM, "out of memory");
    r->tuned = tuned;
    r->path = path;
    r->file = file;
    r->at = r->end = r->window;
    bool ok = read_document(r, err) || error_context(err, "%s", path);
    if (ferror(file)) ok = file_failed(err, "read", path);
    if (r->bytes_read > TUNED_MAX_BYTES) ok = too_large(path, err);
    free(r);
    return ok;
}

static bool read_file(Tuned *tuned, const char *path, Error *err) {
    FILE *file = fopen(path, "re");
    if (!file) return file_failed(err, "read", path);
    struct stat status;
    bool fits = fstat(fileno(file), &status) != 0 || status.st_size <= TUNED_MAX_BYTES;
    bool ok = fits ? read_stream(tuned, file, path, err) : too_large(path, err);
    fclose(file);
    return ok;
}

JournalPath journal_path(const char *tuned_path) {
    /* Every name for one file must lead to one journal, since that is also its lock. */
    char resolved[PATH_MAX];
    JournalPath path;
    snprintf(path.text, sizeof path.text, "%s.journal",
             realpath(tuned_path, resolved) ? resolved : tuned_path);
    return path;
}

typedef struct {
    Tuned *tuned;
    const char *path;
    int count;
} Replay;

/* A line is an entry, after the mark of the one that it beat. */
static bool replay_line(const char *line, void *context, Error *err) {
    Replay *replay = context;
    cJSON *object = cJSON_Parse(line);
    cJSON *entry = cJSON_GetObjectItemCaseSensitive(object, "entry");
    double raced_us = cJSON_GetNumberValue(cJSON_GetObjectItemCaseSensitive(object, "raced_us"));
    char *text = cJSON_PrintUnformatted(entry);
    bool ok =
        text ? store_parsed(replay->tuned, &(Parsed){.json = entry, .text = text, .length = strlen(text)},
                            raced_us, replay->path, ++replay->count, err)
             : error_set(err, ERR_INPUT, "not an entry; delete this line to go on");
    free(text);
    cJSON_Delete(object);
    return ok;
}

/* An empty file, as mktemp leaves, holds nothing that could be lost. */
static bool is_absent(const char *path) {
    struct stat status;
    return stat(path, &status) == 0 ? S_ISREG(status.st_mode) && status.st_size == 0 : errno == ENOENT;
}

/* Takes no lock. The journal is opened first, so what a compaction moves meanwhile is found in one or both.
 */
static bool read_both(Tuned *tuned, const char *path, bool may_be_absent, Error *err) {
    JournalPath journal = journal_path(path);
    FILE *lines = fopen(journal.text, "re");
    if (!lines && errno != ENOENT && errno != ENOTDIR) return file_failed(err, "read", journal.text);
    bool ok = ((may_be_absent || lines) && is_absent(path)) || read_file(tuned, path, err);
    if (!lines) return ok;
    ok = ok && log_read(lines, journal.text, replay_line, &(Replay){tuned, journal.text, 0}, err);
    fclose(lines);
    return ok;
}

static Tuned *load(const char *path, bool may_be_absent, Error *err) {
    Tuned *tuned = tuned_create(err);
    if (!tuned || read_both(tuned, path, may_be_absent, err)) return tuned;
    tuned_destroy(tuned);
    return NULL;
}

Tuned *tuned_load(const char *path, Error *err) {
    return load(path, false, err);
}

Tuned *tuned_load_or_empty(const char *path, Error *err) {
    return load(path, true, err);
}
