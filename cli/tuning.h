/* What sweep, study and explain share: their options for pins and plans, and the choice of a GPU. */
#pragma once

#include "cli/options.h"
#include "search/lab.h"

#include <stdatomic.h>

bool option_pins(const char *text, void *target, Error *err);  /* Pins */
bool option_bytes(const char *text, void *target, Error *err); /* int64_t: "0", "4096", "32M", "1GiB" */

#define OPTION_SET(pins)                                                                                     \
    { "set", 0, "KNOB=V[,V...]", "allow a knob only these values; may be repeated", option_pins, pins }
#define OPTION_WORKSPACE(plan)                                                                               \
    {                                                                                                        \
        "workspace", 0, "BYTES", "the most workspace a plan may use, such as 32M (default 128M)",            \
            option_bytes, &(plan)->workspace_limit                                                           \
    }
#define OPTION_WATCHDOG(plan)                                                                                \
    {                                                                                                        \
        "watchdog", 0, NULL, "build kernels whose every wait traps after a second", option_flag,             \
            &(plan)->watchdog                                                                                \
    }

/* Leaves a GPU that --gpu named. Otherwise takes this machine's first, or says that it assumes an H100. */
bool target_choose(Gpu *gpu, Error *err);

/* Up to `most` GPUs to measure on. `named` is --gpu's, which they must match if it is set. */
bool target_open_gpus(Labs *labs, const WorkerOptions *options, int most, const Gpu *named, Error *err);

/* The one problem that the arguments give. */
bool arguments_to_problem(const CommandLine *line, const WorkloadOptions *flags, Problem *problem,
                          Error *err);

/* From now on the first SIGINT or SIGTERM only sets this flag. */
const atomic_bool *interrupts_catch(void);
