/* What the commands share. A command lists its options in one table, which drives parsing and --help:
 *
 *     const char *output = "tuned.json";
 *     WorkloadOptions flags = {0};
 *     const Option options[] = {
 *         {"output", 'o', "FILE", "where the winners go (default tuned.json)", option_text, &output},
 *         {0},
 *     };
 *     if (!options_parse(line, options, &flags, err)) return false;
 */
#pragma once

#include "problems/workload.h"

#include <limits.h>

typedef struct CommandLine CommandLine;

/* Each cli/NAME.c defines `const Command command_NAME`, and main.c lists them. */
typedef struct {
    const char *name;
    const char *usage;                /* what follows the name: "PROBLEM... [options]" */
    const char *summary;              /* one line, for the list of commands */
    const char *example;              /* a whole command line */
    int min_arguments, max_arguments; /* INT_MAX for no limit */
    /* On false, main prints the error and exits with 2 for ERR_USAGE, else 1. ERR_NONE ends quietly with 0.
     */
    bool (*run)(CommandLine *line, Error *err);
} Command;

struct CommandLine {
    const Command *command;
    int count; /* after options_parse, the arguments that are not options, followed by a NULL */
    char **arguments;
    int before_dashes; /* how many of them came before a "--"; all, where there was none */
    int exit_status;   /* mmtune's own if the command succeeds: that of a program that it ran */
};

typedef struct {
    const char *name;
    char letter;       /* 0 for none */
    const char *value; /* its placeholder in the help; NULL for a flag */
    const char *help;
    /* Called for each use. A failure becomes an ERR_USAGE that names the option. */
    bool (*parse)(const char *text, void *target, Error *err);
    void *target;
} Option;

typedef struct {
    const char *const *names;
    int count;
    int chosen; /* set it to the default */
} Choice;

bool option_flag(const char *text, void *target, Error *err);     /* bool */
bool option_text(const char *text, void *target, Error *err);     /* const char *, not empty */
bool option_count(const char *text, void *target, Error *err);    /* int, 1 or more */
bool option_positive(const char *text, void *target, Error *err); /* double, finite and above 0 */
bool option_choice(const char *text, void *target, Error *err);   /* Choice */
bool option_gpu(const char *text, void *target, Error *err); /* Gpu; zero it, and test `arch` afterwards */

#define OPTION_GPU(gpu)                                                                                      \
    { "gpu", 0, "NAME", "the target where none is present: h100, h200, a100, ...", option_gpu, gpu }

/* `options` ends with a {0}. Where `problem_flags` is not NULL, the command takes the flags that describe
 * problems too. After printing --help it returns false with ERR_NONE. */
bool options_parse(CommandLine *line, const Option *options, WorkloadOptions *problem_flags, Error *err);

/* Reads the arguments from `first` on into a zeroed workload, and says on stderr which rows were passed over.
 * It fails where there is no problem to run, and then leaves nothing to free. */
bool arguments_to_workload(const CommandLine *line, int first, const WorkloadOptions *problem_flags,
                           Workload *workload, Error *err);
