/* What a PROBLEM argument is: a built-in suite, a file, or a shape. */
#include "problems/read/reader.h"

#include "base/embedded.h"
#include "base/words.h"

#include <errno.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>

extern const EmbeddedFile suite_files[];

static bool read_and_close(Reader *reader, FILE *file, Error *err) {
    if (!file) return error_set(err, ERR_INPUT, "cannot read %s: %s", reader->source, strerror(errno));
    bool ok = read_stream(reader, file, err);
    fclose(file);
    return ok;
}

static bool read_suite_file(Reader *reader, const EmbeddedFile *suite, Error *err) {
    return read_and_close(reader, fmemopen((void *)suite->text, suite->size, "r"), err);
}

/* A suite is a file of problems/suites, or one group of the first file that has it. Where `name` is neither,
 * the reader gets no rows. */
static bool read_suite(Reader *reader, const char *name, Error *err) {
    char file_name[64];
    snprintf(file_name, sizeof file_name, "%s.csv", strcmp(name, "matmul") == 0 ? "scoreboard" : name);
    const EmbeddedFile *suite = embedded_find(suite_files, file_name);
    if (suite) return read_suite_file(reader, suite, err);
    bool ok = true;
    reader->only_group = name;
    for (suite = suite_files; ok && suite->name && reader->rows == 0; suite++)
        ok = read_suite_file(reader, suite, err);
    reader->only_group = NULL;
    reader->line = 0;
    return ok;
}

static void list_once(char *list, size_t size, const char *name, size_t length) {
    char word[64];
    snprintf(word, sizeof word, " %.*s,", (int)length, name);
    if (!strstr(list, word)) string_append(list, size, "%s", word);
}

static bool refuse_argument(const char *argument, Error *err) {
    char names[320] = "";
    Workload all = {0};
    const WorkloadOptions options = {0};
    Reader reader = {.workload = &all, .options = &options, .source = "a built-in suite"};
    for (const EmbeddedFile *suite = suite_files; suite->name && read_suite_file(&reader, suite, err);
         suite++)
        list_once(names, sizeof names, suite->name, strcspn(suite->name, "."));
    for (int i = 0; i < all.count; i++)
        list_once(names, sizeof names, all.items[i].group, strlen(all.items[i].group));
    workload_free(&all);
    return error_set(err, ERR_USAGE,
                     "'%.100s' is not a shape such as 16x4096x4096, a file, or one of the suites%s matmul",
                     argument, names);
}

static bool read_argument(Reader *reader, const char *argument, Error *err) {
    if (strcmp(argument, "-") == 0) {
        reader->source = "standard input";
        return read_stream(reader, stdin, err);
    }
    struct stat status;
    bool exists = stat(argument, &status) == 0;
    if (!exists && looks_like_shape(argument))
        return read_shape(reader, argument, err) ||
               error_set(err, ERR_USAGE, "%.100s: %s", argument, err->text);
    bool is_word = !strpbrk(argument, "./");
    if (is_word && !read_suite(reader, argument, err)) return false;
    if (reader->rows > 0) return true;
    if (is_word && !exists) return refuse_argument(argument, err);
    if (!exists || !S_ISDIR(status.st_mode)) return read_and_close(reader, fopen(argument, "re"), err);

    char config[PATH_MAX + sizeof "/config.json"]; /* a model's folder */
    snprintf(config, sizeof config, "%s/config.json", argument);
    Reader inside = *reader;
    inside.source = config;
    bool ok = read_and_close(&inside, fopen(config, "re"), err);
    reader->rows = inside.rows;
    return ok;
}

bool workload_read(Workload *workload, const char *argument, const WorkloadOptions *options, Error *err) {
    Reader reader = {.workload = workload, .options = options, .source = argument};
    if (!read_argument(&reader, argument, err)) return false;
    return reader.rows > 0 || error_set(err, ERR_INPUT, "%s holds no problems", reader.source);
}
