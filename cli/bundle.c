/* mmtune bundle: a tuned file with its cubins, for machines without NVRTC. */
#include "cli/options.h"
#include "cli/tuned_file.h"
#include "deploy/bundler.h"
#include "engine/cuda/driver.h"

static void report_failure(const Entry *entry, const Error *why) {
    fprintf(stderr, "mmtune: passed over %s%s%s: %s\n", problem_label(&entry->problem).text,
            entry->gpu.model[0] ? " on the " : "", entry->gpu.model, why->text);
}

static bool run(CommandLine *line, Error *err) {
    const char *folder = "bundle";
    Gpu gpu = {0};
    const Option options[] = {
        {"output", 'o', "DIR", "where the bundle goes (default bundle)", option_text, &folder},
        {"gpu", 0, "NAME", "the target of entries that name no GPU (default: this machine's)", option_gpu,
         &gpu},
        {0},
    };
    if (!options_parse(line, options, NULL, err)) return false;
    Tuned *tuned = load_and_report(line->arguments[0], err);
    if (!tuned) return false;
    Error no_gpu;
    if (!gpu.arch && !gpu_query(0, &gpu, &no_gpu)) gpu = (Gpu){0};
    int kernel_count;
    bool ok = bundle_make(tuned, &gpu, folder, report_failure, &kernel_count, err);
    if (ok)
        fprintf(stderr, "mmtune: wrote %d entr%s and %d kernels to %s\n", tuned_count(tuned),
                tuned_count(tuned) == 1 ? "y" : "ies", kernel_count, folder);
    tuned_destroy(tuned);
    return ok;
}

const Command command_bundle = {
    .name = "bundle",
    .usage = "TUNED_FILE [-o DIR] [--gpu NAME]",
    .summary = "write a tuned file with its compiled kernels, so that a server needs no NVRTC",
    .example = "mmtune bundle tuned.json -o bundle",
    .min_arguments = 1,
    .max_arguments = 1,
    .run = run,
};
