/* mmtune plot: figures and a page, from a tuned file, studies, or both. */
#include "cli/options.h"
#include "cli/tuned_file.h"
#include "plots/plots.h"
#include "results/trials.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum { MAX_FILES = 64 };

typedef struct {
    Tuned *tuned;
    TrialsPath trials;
    Study studies[MAX_FILES];
    int study_count;
} Inputs;

static bool read_input(Inputs *inputs, const char *path, Error *err) {
    const char *extension = strrchr(path, '.');
    if (extension && strcasecmp(extension, ".csv") == 0) {
        if (!study_read(path, &inputs->studies[inputs->study_count], err)) return false;
        inputs->study_count++;
        return true;
    }
    if (inputs->tuned)
        return error_set(err, ERR_USAGE,
                         "%s: plot takes one tuned file, so merge them first; a study's name ends in .csv",
                         path);
    inputs->trials = trials_path(path);
    inputs->tuned = load_and_report(path, err);
    return inputs->tuned != NULL;
}

static bool run(CommandLine *line, Error *err) {
    const char *directory = "plots";
    const Option options[] = {
        {"output", 'o', "DIR", "where the figures and index.html go (default plots)", option_text,
         &directory},
        {0},
    };
    if (!options_parse(line, options, NULL, err)) return false;

    Inputs inputs = {0};
    bool ok = true;
    for (int i = 0; ok && i < line->count; i++)
        ok = read_input(&inputs, line->arguments[i], err);
    ok = ok && plots_draw(&(Report){inputs.tuned, inputs.trials.text, inputs.studies, inputs.study_count},
                          directory, err);
    if (ok) printf("%s/index.html\n", directory);
    tuned_destroy(inputs.tuned);
    for (int i = 0; i < inputs.study_count; i++)
        free(inputs.studies[i].points);
    return ok;
}

const Command command_plot = {
    .name = "plot",
    .usage = "[TUNED.json] [STUDY.csv]... [-o DIR]",
    .summary = "draw PNG and SVG figures and one page, from a tuned file and studies",
    .example = "mmtune plot tuned.json -o plots",
    .min_arguments = 1,
    .max_arguments = MAX_FILES,
    .run = run,
};
