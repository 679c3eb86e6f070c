/* mmtune bundle: a tuned file with its cubins, for machines without NVRTC. */
#include "cli/options.h"
#include "cli/tuned_file.h"
#include "deploy/bundler.h"

static void report_failure(const Entry *entry, const Error *why) {
    fprintf(stderr, "mmtune: passed over %s on the %s: %s\n", problem_label(&entry->problem).text,
            entry->gpu.model, why->text);
}

static bool run(CommandLine *line, Error *err) {
    const char *folder = "bundle";
    const Option options[] = {
        {"output", 'o', "DIR", "where the bundle goes (default bundle)", option_text, &folder},
        {0},
    };
    if (!options_parse(line, options, NULL, err)) return false;
    Tuned *tuned = load_and_report(line->arguments[0], err);
    if (!tuned) return false;
    int kernel_count;
    bool ok = bundle_make(tuned, folder, report_failure, &kernel_count, err);
    if (ok)
        fprintf(stderr, "mmtune: wrote %d entries and %d kernels to %s\n", tuned_count(tuned), kernel_count,
                folder);
    tuned_destroy(tuned);
    return ok;
}

const Command command_bundle = {
    .name = "bundle",
    .usage = "TUNED_FILE [-o DIR]",
    .summary = "write a tuned file with its compiled kernels, so that a server needs no NVRTC",
    .example = "mmtune bundle tuned.json -o bundle",
    .min_arguments = 1,
    .max_arguments = 1,
    .run = run,
};
