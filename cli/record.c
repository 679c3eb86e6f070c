/* mmtune record: the matmuls that a program asks of cuBLAS, as problems to sweep. */
#include "base/files.h"
#include "base/text.h"
#include "cli/preloaded.h"

#include <errno.h>
#include <libgen.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Before a run that may take hours. */
static bool check_writable(const char *path, Error *err) {
    char folder[PATH_MAX];
    snprintf(folder, sizeof folder, "%s", path);
    return access(dirname(folder), W_OK | X_OK) == 0 ||
           error_set(err, ERR_SYSTEM, "cannot write %s: %s", path, strerror(errno));
}

static bool write_workload(const Workload *workload, const char *path, Error *err) {
    Text csv;
    if (!text_open(&csv, err)) return false;
    workload_write_csv(workload, csv.out);
    bool ok = text_finish(&csv, err) && file_write_atomic(path, csv.data, csv.size, FILE_DURABLE, err);
    text_close(&csv);
    if (ok) return true;
    workload_write_csv(workload, stdout);
    return error_context(err, "the problems went to standard output instead");
}

static bool save(const CallCounts *counts, const char *path, Error *err) {
    Workload workload = {0};
    long long calls = 0;
    bool ok = true;
    for (int i = 0; ok && i < counts->row_count; i++) {
        calls += counts->rows[i].passed;
        ok = workload_add(&workload, &counts->rows[i].problem, NULL, NULL, counts->rows[i].passed, err);
    }
    ok = ok && write_workload(&workload, path, err);
    if (ok)
        fprintf(stderr, "mmtune: wrote %d problems, from %lld calls, to %s\n", workload.count, calls, path);
    workload_free(&workload);
    return ok;
}

static bool run(CommandLine *line, Error *err) {
    const char *output = "problems.csv";
    const Option options[] = {
        {"output", 'o', "FILE", "where the problems go (default problems.csv)", option_text, &output},
        {0},
    };
    CallCounts counts;
    if (!options_parse(line, options, NULL, err) || !preloaded_check_usage(line, 0, err) ||
        !check_writable(output, err) || !preloaded_run(line, NULL, &counts, err))
        return false;
    report_unread(&counts);
    bool ok = counts.row_count > 0 && save(&counts, output, err);
    free(counts.rows);
    if (counts.row_count > 0) return ok;
    fprintf(stderr, "mmtune: %s was not written: %s\n", output,
            counts.passed ? "no call was one that mmtune can tune" : NO_CALLS_SEEN);
    if (line->exit_status == 0) line->exit_status = 1;
    return true;
}

const Command command_record = {
    .name = "record",
    .usage = "[-o problems.csv] -- COMMAND...",
    .summary = "list the matmuls that a program runs through cuBLAS, with call counts",
    .example = "mmtune record -o model.csv -- python train.py",
    .min_arguments = 1,
    .max_arguments = INT_MAX,
    .run = run,
};
