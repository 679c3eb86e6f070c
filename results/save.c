/* Writes tuned files and their journals. */
#include "base/text.h"
#include "results/log.h"
#include "results/schema.h"
#include "results/store.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Compact JSON with a space after each separator, and each of the object's own members on a line. */
static void print_spaced(FILE *out, const char *compact, const char *line_break) {
    int depth = 0;
    bool quoted = false;
    for (const char *c = compact; *c; c++) {
        putc_unlocked(*c, out);
        if (*c == '\\')
            putc_unlocked(*++c, out);
        else if (*c == '"')
            quoted = !quoted;
        if (quoted) continue;
        depth += (*c == '{' || *c == '[') - (*c == '}' || *c == ']');
        if (*c == ',' || *c == ':') fputs(*c == ',' && depth == 1 ? line_break : " ", out);
    }
}

static bool print_entry(FILE *out, const char *text, bool first) {
    cJSON *object = cJSON_Parse(text);
    char *compact = cJSON_PrintUnformatted(object);
    bool ok = compact != NULL;
    fputs(first ? "\n  " : ",\n\n  ", out);
    if (ok) print_spaced(out, compact, "\n   ");
    free(compact);
    cJSON_Delete(object);
    return ok;
}

static int compare_skipped(const void *a, const void *b) {
    return strcmp((*(const Skipped *const *)a)->text, (*(const Skipped *const *)b)->text);
}

/* Sorted and without repeats, so that merging a file twice changes nothing. */
static bool print_skipped(FILE *out, const List *list, bool first) {
    const Skipped **sorted = calloc((size_t)list->count + 1, sizeof(Skipped *));
    if (!sorted) return false;
    for (int i = 0; i < list->count; i++)
        sorted[i] = list->items[i];
    qsort(sorted, (size_t)list->count, sizeof(Skipped *), compare_skipped);
    bool ok = true;
    for (int i = 0; ok && i < list->count; i++)
        if (i == 0 || compare_skipped(&sorted[i - 1], &sorted[i]) != 0)
            ok = print_entry(out, sorted[i]->text, first && i == 0);
    free(sorted);
    return ok;
}

static bool print_other_members(FILE *out, const cJSON *members) {
    if (!members->child) return true;
    char *compact = cJSON_PrintUnformatted(members);
    if (!compact) return false;
    compact[strlen(compact) - 1] = ','; /* in place of the closing brace */
    fputs("\n ", out);
    print_spaced(out, compact + 1, " ");
    free(compact);
    return true;
}

static bool print_document(FILE *out, const Tuned *tuned) {
    fprintf(out, "{\"format\": %d,", TUNED_FORMAT);
    bool ok = print_other_members(out, tuned->other_members);
    fputs("\n \"entries\": [", out);
    for (int i = 0; ok && i < tuned->records.count; i++)
        ok = print_entry(out, ((const Record *)tuned->records.items[i])->text, i == 0);
    ok = ok && print_skipped(out, &tuned->skipped, tuned->records.count == 0);
    fputs("\n ]}\n", out);
    return ok;
}

static bool print_brief_document(FILE *out, const Tuned *tuned) {
    fprintf(out, "{\"format\":%d,\"entries\":[", TUNED_FORMAT);
    for (int i = 0; i < tuned_count(tuned); i++) {
        char *text = json_encode(brief_entry_members, tuned_entry(tuned, i), &(Error){0});
        if (!text) return false;
        fprintf(out, "%s\n%s", i ? "," : "", text);
        free(text);
    }
    fputs("\n]}\n", out);
    return true;
}

static bool save(const Tuned *tuned, bool print(FILE *, const Tuned *), const char *path, Error *err) {
    Text text;
    if (!text_open(&text, err)) return false;
    bool ok = (print(text.out, tuned) || error_set(err, ERR_SYSTEM, "out of memory")) &&
              text_finish(&text, err) &&
              (text.size <= TUNED_MAX_BYTES ||
               error_set(err, ERR_INPUT, "%s would pass the limit of %d bytes", path, TUNED_MAX_BYTES)) &&
              file_write_atomic(path, text.data, text.size, FILE_DURABLE, err);
    text_close(&text);
    return ok;
}

bool tuned_save(const Tuned *tuned, const char *path, Error *err) {
    return save(tuned, print_document, path, err);
}

bool tuned_save_brief(const Tuned *tuned, const char *path, Error *err) {
    return save(tuned, print_brief_document, path, err);
}

bool tuned_append(const char *path, const Entry *entry, const Entry *raced, Error *err) {
    Entry saved;
    char *text = entry_encode(entry, &saved, err);
    if (!text) return false;
    char line[LOG_MAX_LINE_BYTES];
    snprintf(line, sizeof line, "{\"raced_us\":%.9g,\"entry\":%s}\n", raced ? raced_mark(raced) : 0, text);
    free(text);
    /* A prediction costs less to make again than to wait for the disk. */
    Durability durability = entry->source == SOURCE_MEASURED ? FILE_DURABLE : FILE_DISPOSABLE;
    return log_append(journal_path(path).text, line, durability, err);
}

/* A kill between the save and the unlink leaves entries in both places, and replaying them changes nothing.
 */
bool tuned_compact(const char *path, const Tuned *extra, Error *err) {
    JournalPath journal = journal_path(path);
    int lock = log_lock(journal.text, err);
    if (lock < 0) return false;
    Tuned *tuned = tuned_load_or_empty(path, err);
    bool ok = tuned && (!extra || tuned_merge(tuned, extra, err)) && tuned_save(tuned, path, err);
    if (ok) file_remove_unfinished(path);
    if (ok || lseek(lock, 0, SEEK_END) == 0) unlink(journal.text);
    close(lock);
    tuned_destroy(tuned);
    return ok;
}
