#include "cli/tuning.h"

#include "engine/cuda/driver.h"

#include <ctype.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

bool option_pins(const char *text, void *target, Error *err) {
    return pins_add(target, text, err);
}

bool option_bytes(const char *text, void *target, Error *err) {
    static const char prefixes[] = "KMG";
    char *unit;
    double bytes = strtod(text, &unit);
    bool has_number = unit != text;
    const char *prefix = *unit ? strchr(prefixes, toupper((unsigned char)*unit)) : NULL;
    if (prefix) {
        bytes *= (double)(1 << 10 * (prefix - prefixes + 1));
        unit += 1 + (tolower((unsigned char)unit[1]) == 'i');
    }
    if (!has_number || (*unit && strcasecmp(unit, "B") != 0) || !(bytes >= 0 && bytes <= 0x1p40))
        return error_set(err, ERR_USAGE, "'%.40s' is not a size from 0 to 1024G, such as 4096, 32M or 1G",
                         text);
    *(int64_t *)target = (int64_t)bytes;
    return true;
}

bool target_choose(Gpu *gpu, Error *err) {
    if (gpu->arch || gpu_query(0, gpu, err)) return true;
    if (err->kind != ERR_MISSING) return false;
    fputs("mmtune: there is no GPU here, so the target is an H100; --gpu names another\n", stderr);
    return gpu_named("h100", gpu, err);
}

bool target_open_gpus(Labs *labs, const WorkerOptions *options, int most, const Gpu *named, Error *err) {
    if (!labs_open_gpus(labs, *options, most, err)) {
        Error cause = *err;
        if (cause.kind != ERR_MISSING) return false;
        return error_set(err, ERR_MISSING, "%.400s. With no GPU, --predict ranks by the cost model instead",
                         cause.text);
    }
    const Gpu *found = &labs->labs[0]->gpu;
    if (named->arch && gpu_compare(named, found) != 0)
        return error_set(err, ERR_USAGE,
                         "--gpu names the %s, but this is the %s; only --predict can target another GPU",
                         named->model, found->model);
    if (labs->unlike_gpus)
        fprintf(stderr, "mmtune: only the %s GPUs are used; CUDA_VISIBLE_DEVICES selects others\n",
                found->model);
    return true;
}

bool arguments_to_problem(const CommandLine *line, const WorkloadOptions *flags, Problem *problem,
                          Error *err) {
    Workload workload = {0};
    if (!arguments_to_workload(line, 0, flags, &workload, err)) return false;
    int count = workload.count;
    *problem = workload.items[0].problem;
    workload_free(&workload);
    return count == 1 || error_set(err, ERR_USAGE,
                                   "%s takes one problem, and '%.200s' has %d; 'mmtune problems' lists them",
                                   line->command->name, line->arguments[0], count);
}

static atomic_bool interrupted;

static void on_interrupt(int signal_number) {
    (void)signal_number;
    interrupted = true;
}

const atomic_bool *interrupts_catch(void) {
    struct sigaction action = {.sa_handler = on_interrupt, .sa_flags = (int)(SA_RESETHAND | SA_RESTART)};
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
    return &interrupted;
}
