/* mmtune merge: joins tuned files, such as the shards of one sweep. */
#include "cli/options.h"
#include "cli/tuned_file.h"

static bool merge_file(Tuned *into, const char *path, Error *err) {
    Tuned *tuned = load_and_report(path, err);
    bool ok = tuned && tuned_merge(into, tuned, err);
    tuned_destroy(tuned);
    return ok;
}

static bool run(CommandLine *line, Error *err) {
    const char *output = NULL;
    const Option options[] = {
        {"output", 'o', "FILE", "the merged file; the entries that it already has take part", option_text,
         &output},
        {0},
    };
    if (!options_parse(line, options, NULL, err)) return false;
    if (!output) return error_set(err, ERR_USAGE, "merge needs -o FILE");

    Tuned *merged = tuned_create(err);
    bool ok = merged != NULL;
    for (int i = 0; ok && i < line->count; i++)
        ok = merge_file(merged, line->arguments[i], err);
    ok = ok && tuned_compact(output, merged, err);
    if (ok) fprintf(stderr, "entries merged into %s: %d\n", output, tuned_count(merged));
    tuned_destroy(merged);
    return ok;
}

const Command command_merge = {
    .name = "merge",
    .usage = "FILE... -o FILE",
    .summary = "join tuned files, keeping the best entry for each problem and GPU",
    .example = "mmtune merge shard-*.json -o tuned.json",
    .min_arguments = 1,
    .max_arguments = INT_MAX,
    .run = run,
};
