#include "results/trials.h"

#include "base/text.h"
#include "results/log.h"
#include "results/schema.h"

#include <stdio.h>
#include <stdlib.h>

TrialsPath trials_path(const char *tuned_path) {
    TrialsPath path;
    snprintf(path.text, sizeof path.text, "%s.trials", tuned_path);
    return path;
}

bool trials_append(const char *path, const Trial *trials, int count, Error *err) {
    Text lines;
    if (!text_open(&lines, err)) return false;
    bool ok = true;
    for (int i = 0; ok && i < count; i++) {
        char *line = json_encode(trial_members, &trials[i], err);
        ok = line != NULL;
        if (ok) fprintf(lines.out, "%s\n", line);
        free(line);
    }
    ok = ok && text_finish(&lines, err) && log_append(path, lines.data, FILE_DISPOSABLE, err);
    text_close(&lines);
    return ok;
}

typedef struct {
    TrialVisitor *visit;
    void *context;
    int64_t unread;
} Reading;

static bool visit_line(const char *line, void *context, Error *err) {
    Reading *reading = context;
    Trial trial = {0};
    Error ignored;
    cJSON *object = cJSON_Parse(line);
    bool readable = json_decode(trial_members, object, &trial, &ignored);
    cJSON_Delete(object);
    reading->unread += !readable;
    return !readable || reading->visit(&trial, reading->context, err);
}

bool trials_read(const char *path, TrialVisitor *visit, void *context, int64_t *unread, Error *err) {
    Reading reading = {visit, context, 0};
    FILE *file = fopen(path, "re");
    if (!file) return file_failed(err, "read", path);
    bool ok = log_read(file, path, visit_line, &reading, err);
    fclose(file);
    *unread = reading.unread;
    return ok;
}
