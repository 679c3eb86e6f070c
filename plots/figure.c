#include "plots/figure.h"

#include "base/files.h"
#include "base/text.h"

#include <assert.h>
#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <spawn.h>
#include <stdarg.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>
#include <xxhash.h>

enum { MAX_LABEL_CHARACTERS = 60, MAX_TITLE_CHARACTERS = 130, MAX_SCRIPT_BYTES = 1 << 20 };

PlotPath plot_path(const char *directory, const char *name, const char *extension) {
    PlotPath path;
    snprintf(path.text, sizeof path.text, "%s/%s%s", directory, name, extension);
    return path;
}

/* A gnuplot string, for scripts and data alike. Octal escapes hide what gnuplot would run or expand, and
 * what a spreadsheet would take for a formula. */
static int write_string(FILE *out, const char *text, int max_characters) {
    int count = 0;
    bool escaped = false;
    fputc('"', out);
    for (const char *valid_end = text; *text; text++) {
        if (text >= valid_end) valid_end = text + utf8_valid_length(text);
        bool stray = text == valid_end; /* one would spoil a whole SVG */
        bool starts_character = stray || (*text & 0xC0) != 0x80;
        if (starts_character && count == max_characters) break;
        /* gnuplot 5 would read a digit after an escape as a part of it, and gnuplot 6 would not. */
        escaped = strchr(count == 0 ? "\"\\`@#'=+-" : "\"\\`@#'", *text) ||
                  (escaped && *text >= '0' && *text <= '7');
        if (stray || (unsigned char)*text < ' ' || *text == 0x7F)
            fputc(stray ? '?' : ' ', out);
        else if (escaped)
            fprintf(out, "\\%03o", (unsigned)*text);
        else
            fputc(*text, out);
        count += starts_character;
    }
    fputs(*text ? "…\"\n" : "\"\n", out);
    return count;
}

void figure_number(Figure *figure, const char *variable, double value) {
    fprintf(figure->variables, "%s = %.9g\n", variable, value);
}

void figure_text(Figure *figure, const char *variable, const char *format, ...) {
    char text[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    fprintf(figure->variables, "%s = ", variable);
    write_string(figure->variables, text, MAX_TITLE_CHARACTERS);
}

void range_include(Range *range, double value) {
    if (value > 0)
        *range = (Range){range->min > 0 ? fmin(range->min, value) : value, fmax(range->max, value)};
}

void cell_number(Figure *figure, double value) {
    if (isfinite(value))
        fprintf(figure->data, "%.6g\t", value);
    else
        fputs("NaN\t", figure->data);
}

void cell_positive(Figure *figure, double value, Range *range) {
    bool present = value > 0 && isfinite(value);
    cell_number(figure, present ? value : NAN);
    if (present && range) range_include(range, value);
}

int cell_label(Figure *figure, const char *text) {
    /* gnuplot expands a label's backslashes a second time when it draws it. */
    char doubled[8 * MAX_LABEL_CHARACTERS] = "";
    for (size_t length = 0; *text && length + 2 < sizeof doubled; text++) {
        if (*text == '\\') doubled[length++] = '\\';
        doubled[length++] = *text;
    }
    return write_string(figure->data, doubled, MAX_LABEL_CHARACTERS);
}

/* A script's first line has a checksum of the rest, which tells whether it has been edited. */
#define STAMP "# Yours to edit: mmtune then stops replacing it. Delete it for a fresh one. (%08x)\n"

static bool was_edited(const char *path) {
    size_t size;
    Error ignored;
    char stamp[128], *text = file_read(path, MAX_SCRIPT_BYTES, &size, &ignored);
    if (!text) return false;
    const char *rest = strchrnul(text, '\n');
    rest += *rest != '\0';
    snprintf(stamp, sizeof stamp, STAMP, XXH32(rest, strlen(rest), 0));
    bool edited = strncmp(text, stamp, strlen(stamp)) != 0;
    free(text);
    return edited;
}

static bool write_script(const char *path, const char *script, Error *err) {
    if (was_edited(path)) return true;
    Text text;
    if (!text_open(&text, err)) return false;
    fprintf(text.out, STAMP "%s", XXH32(script, strlen(script), 0), script);
    return text_save(&text, path, FILE_DISPOSABLE, err);
}

static bool write_scripts(const char *directory, const char *name, const char *script, Error *err) {
    char whole[8192];
    int length = snprintf(whole, sizeof whole, "# In this folder, run: gnuplot %s.gp\nload '%s.vars'\n\n%s",
                          name, name, embedded_find(plot_files, script)->text);
    assert(length < (int)sizeof whole);
    return write_script(plot_path(directory, name, ".gp").text, whole, err) &&
           write_script(plot_path(directory, "style", ".gp").text,
                        embedded_find(plot_files, "style.gp")->text, err);
}

bool gallery_add(Gallery *gallery, const FigureKind *kind, const void *subject, const char *directory,
                 Error *err) {
    assert(gallery->count < MAX_EXHIBITS);
    char name[sizeof gallery->exhibits->name];
    snprintf(name, sizeof name, "%s%s", gallery->prefix, kind->name);
    Exhibit *exhibit = &gallery->exhibits[gallery->count++];
    memcpy(exhibit->name, name, sizeof name);
    exhibit->caption = kind->caption;
    unlink(plot_path(directory, name, ".png").text);
    unlink(plot_path(directory, name, ".svg").text);

    Text data, variables;
    if (!text_open(&data, err)) return false;
    if (!text_open(&variables, err)) {
        text_close(&data);
        return false;
    }
    Figure figure = {.data = data.out, .variables = variables.out};
    fputs("set encoding utf8\n", variables.out);
    figure_text(&figure, "name", "%s", name);
    kind->feed(&figure, subject);
    fprintf(variables.out, "x_min = %e\nx_max = %e\ny_min = %e\ny_max = %e\n", figure.x.min, figure.x.max,
            figure.y.min, figure.y.max);
    bool ok = text_save(&data, plot_path(directory, name, ".dat").text, FILE_DISPOSABLE, err);
    ok = text_save(&variables, plot_path(directory, name, ".vars").text, FILE_DISPOSABLE, err) && ok;
    return ok && write_scripts(directory, name, kind->script, err);
}

bool gallery_has(const Gallery *gallery, const FigureKind *kind) {
    for (int i = 0; i < gallery->count; i++)
        if (gallery->exhibits[i].caption == kind->caption) return true;
    return false;
}

/* Its messages go to `log`. Gives an errno, or 0 and the exit status. */
static int run_gnuplot(const char *directory, char *script, FILE *log, int *status) {
    pid_t child;
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    posix_spawn_file_actions_adddup2(&actions, fileno(log), STDERR_FILENO);
    posix_spawn_file_actions_addchdir_np(&actions, directory);
    char *arguments[] = {"gnuplot", "--default-settings", script, NULL};
    int failure = posix_spawnp(&child, arguments[0], &actions, NULL, arguments, environ);
    posix_spawn_file_actions_destroy(&actions);
    return failure ? failure : waitpid(child, status, 0) == child ? 0 : errno;
}

static bool render(const char *directory, const char *name, Error *err) {
    FILE *log = tmpfile();
    if (!log) return file_failed(err, "create", "a temporary file");
    int status = 0, failure = run_gnuplot(directory, plot_path(".", name, ".gp").text, log, &status);
    char last_line[256] = "", line[256];
    for (rewind(log); fgets(line, sizeof line, log);)
        sscanf(line, " %255[^\n]", last_line);
    fclose(log);
    if (failure == ENOENT)
        return error_set(
            err, ERR_MISSING,
            "gnuplot is not installed, so %s has the page, scripts and data but no images. Install "
            "it (apt install gnuplot-nox) and plot again",
            directory);
    if (failure) return error_set(err, ERR_SYSTEM, "cannot run gnuplot: %s", strerror(failure));
    return status == 0 ||
           error_set(err, ERR_SYSTEM, "gnuplot (5.4 or later is needed) failed on %s/%s.gp: %s", directory,
                     name, last_line);
}

bool gallery_render(const Gallery *gallery, const char *directory, Error *err) {
    for (int i = 0; i < gallery->count; i++)
        if (!render(directory, gallery->exhibits[i].name, err)) return false;
    return true;
}
