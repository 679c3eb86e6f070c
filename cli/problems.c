/* mmtune problems: shows how the arguments are read. */
#include "cli/options.h"

static bool run(CommandLine *line, Error *err) {
    WorkloadOptions flags = {0};
    Workload workload = {0};
    const Option options[] = {{0}};
    if (!options_parse(line, options, &flags, err) || !arguments_to_workload(line, 0, &flags, &workload, err))
        return false;
    workload_write_csv(&workload, stdout);
    workload_free(&workload);
    return true;
}

const Command command_problems = {
    .name = "problems",
    .usage = "PROBLEM... [options]",
    .summary = "print the distinct problems, with their call counts, as CSV",
    .example = "mmtune problems config.json --tokens 1,16,2048 --tp 2 > problems.csv",
    .min_arguments = 1,
    .max_arguments = INT_MAX,
    .run = run,
};
