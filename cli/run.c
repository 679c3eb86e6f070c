/* mmtune run: a program, unchanged, with tuned kernels in place of cuBLAS's where they were measured faster.
 */
#include "cli/preloaded.h"
#include "cli/tuned_file.h"
#include "deploy/library.h"

#include <stdlib.h>

static void report_row(const TallyRow *row) {
    fprintf(stderr, "%10lld %10lld  %s%s%s\n", (long long)row->taken, (long long)row->passed,
            problem_label(&row->problem).text, row->passed ? ": " : "", row->passed ? row->reason : "");
}

static void report(const CallCounts *counts, bool in_full) {
    enum { ROWS_TO_EXPLAIN_NONE = 3 };
    if (counts->taken + counts->passed == 0) {
        fputs("mmtune: took no calls: " NO_CALLS_SEEN "\n", stderr);
        return;
    }
    if (counts->taken > 0 && !in_full) return;
    if (counts->taken > 0)
        fprintf(stderr, "mmtune: took %lld calls and passed %lld to cuBLAS\n", counts->taken, counts->passed);
    else
        fprintf(stderr, "mmtune: took no calls and passed %lld to cuBLAS\n", counts->passed);
    if (counts->row_count > 0) fprintf(stderr, "%10s %10s  %s\n", "taken", "passed", "problem");
    for (int i = 0; i < counts->row_count && (in_full || i < ROWS_TO_EXPLAIN_NONE); i++)
        report_row(&counts->rows[i]);
    report_unread(counts);
}

/* A bad file is refused before the program starts. The path must hold wherever the program goes. */
static bool check_tuned(const char *path, char **absolute, Error *err) {
    mmtune_library *library = library_open(path, NULL, err);
    if (!library) return false;
    report_skipped(library->tuned);
    mmtune_close(library);
    char *here = path[0] == '/' ? NULL : realpath(".", NULL);
    bool ok = asprintf(absolute, "%s%s%s", here ? here : "", here ? "/" : "", path) >= 0;
    free(here);
    return ok || error_set(err, ERR_SYSTEM, "out of memory");
}

static bool run(CommandLine *line, Error *err) {
    bool in_full = false;
    const Option options[] = {
        {"report", 0, NULL, "list the calls taken and passed, and why, when the program ends", option_flag,
         &in_full},
        {0},
    };
    char *tuned_path;
    if (!options_parse(line, options, NULL, err) || !preloaded_check_usage(line, 1, err) ||
        !check_tuned(line->arguments[0], &tuned_path, err))
        return false;
    CallCounts counts;
    bool ok = preloaded_run(line, tuned_path, &counts, err);
    free(tuned_path);
    if (!ok) return false;
    report(&counts, in_full);
    free(counts.rows);
    return true;
}

const Command command_run = {
    .name = "run",
    .usage = "TUNED_FILE_OR_BUNDLE [--report] -- COMMAND...",
    .summary = "run a program with tuned kernels in place of cuBLAS's, where they are faster",
    .example = "mmtune run tuned.json -- python train.py",
    .min_arguments = 2,
    .max_arguments = INT_MAX,
    .run = run,
};
