/* From a command's PROBLEM arguments to its workload, telling the user about whatever was left aside. */
#include "cli/options.h"

#include <inttypes.h>
#include <string.h>

static void report_left_aside(const Workload *workload) {
    for (const char *note = workload->notes; *note; note += *note == '\n') {
        int length = (int)strcspn(note, "\n");
        fprintf(stderr, "mmtune: %.*s\n", length, note);
        note += length;
    }
    for (int i = 0; i < workload->skip_count; i++) {
        const WorkloadSkip *skip = &workload->skips[i];
        fprintf(stderr, "mmtune: %s: %s; skipped %" PRId64 " %s\n", skip->first, skip->reason, skip->rows,
                skip->rows == 1 ? "row" : "such rows");
    }
}

static void report_idle_flags(const Workload *workload, const WorkloadOptions *flags) {
    for (Field field = 0; field < FIELD_COUNT; field++)
        if (field_given(&flags->defaults, field) && !workload->default_used[field])
            fprintf(stderr, "mmtune: --%s changed nothing: it only fills in what a problem leaves open\n",
                    field_flag(field).text);
    if ((flags->tokens || flags->tp || flags->unfused) && !workload->read_model)
        fputs("mmtune: --tokens, --tp and --unfused changed nothing: they are for a model's config.json\n",
              stderr);
}

bool arguments_to_workload(const CommandLine *line, int first, const WorkloadOptions *problem_flags,
                           Workload *workload, Error *err) {
    bool ok = true;
    for (int i = first; ok && i < line->count; i++)
        ok = workload_read(workload, line->arguments[i], problem_flags, err);
    if (ok) report_left_aside(workload);
    if (ok && workload->count == 0) ok = error_set(err, ERR_INPUT, "there is no problem that mmtune can run");
    if (ok)
        report_idle_flags(workload, problem_flags);
    else
        workload_free(workload);
    return ok;
}
