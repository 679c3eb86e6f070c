/* Runs kernels in the CPU executor from the command line, and prints how to repeat each failure. */
#include "base/numbers.h"
#include "base/words.h"
#include "cli/options.h"
#include "tests/executor/executor.h"

#include <string.h>

typedef struct {
    int64_t first, end;
} Span;

typedef struct {
    Gpu gpu;
    int sms, seed, repeats, workspace;
    bool in_place, print_ir, verbose;
    const char *config;
    Span fixed, random;
    int passed, failed, unsupported;
} Session;

static bool option_span(const char *text, void *target, Error *err) {
    Span *span = target;
    const char *dots = strstr(text, "..");
    char first[24];
    snprintf(first, sizeof first, "%.*s", (int)strcspn(text, "."), text);
    if (!parse_integer(first, 0, INT_MAX, &span->first, err)) return false;
    if (!parse_integer(dots ? dots + 2 : text, span->first, INT_MAX - 1, &span->end, err)) return false;
    span->end++;
    return true;
}

static void print_kernel(Ir *ir, const void *context) {
    (void)context;
    ir_print(ir, stdout);
}

static void run_case(Session *s, const Case *test, int first_seed) {
    for (int64_t seed = first_seed; seed < (int64_t)first_seed + s->repeats; seed++) {
        RunOptions options = {(uint64_t)seed, s->workspace, s->print_ir ? print_kernel : NULL, NULL};
        Report report;
        if (s->verbose) fprintf(stderr, "%s --seed %ld\n", case_arguments(test).text, seed);
        if (!executor_run(test, &s->gpu, &options, &report)) {
            printf("%s --seed %ld\n%s\n\n", case_arguments(test).text, seed, report.text);
            s->failed++;
            return;
        }
    }
    s->passed++;
}

static bool run_problems(Session *s, const CommandLine *line, const WorkloadOptions *flags, Error *err) {
    Case test = {.in_place = s->in_place};
    Workload workload = {0};
    if (!config_parse(s->config, &test.config, err) || !arguments_to_workload(line, 0, flags, &workload, err))
        return false;
    for (int i = 0; i < workload.count; i++) {
        test.problem = workload.items[i].problem;
        run_case(s, &test, s->seed);
    }
    workload_free(&workload);
    return true;
}

static bool run(CommandLine *line, Error *err) {
    Session s = {
        .gpu = case_small_gpu(), .sms = case_small_gpu().sm_count, .seed = 1, .repeats = 1, .config = ""};
    WorkloadOptions flags = {0};
    const Option options[] = {
        {"config", 0, "KNOBS", "for the PROBLEMs: 'tile_m=64 split_k=2'", option_text, &s.config},
        {"in-place", 0, NULL, "their C is the same buffer as D", option_flag, &s.in_place},
        {"fixed", 0, "A..B", "run these of the fixed cases", option_span, &s.fixed},
        {"random", 0, "A..B", "run the random cases with these seeds", option_span, &s.random},
        {"seed", 0, "N", "of the data and the order of events (default 1)", option_count, &s.seed},
        {"repeats", 0, "N", "run each case with this many seeds", option_count, &s.repeats},
        OPTION_GPU(&s.gpu),
        {"sms", 0, "N", "its SMs (default 4)", option_count, &s.sms},
        {"workspace", 0, "BYTES", "the most that a plan may use", option_count, &s.workspace},
        {"ir", 0, NULL, "print each lowered kernel", option_flag, &s.print_ir},
        {"verbose", 'v', NULL, "name each run as it starts", option_flag, &s.verbose},
        {0},
    };
    if (!options_parse(line, options, &flags, err)) return false;
    s.gpu.sm_count = s.sms;
    if (!line->count && !s.fixed.end && !s.random.end) s.fixed.end = case_fixed_count();
    if (line->count && !run_problems(&s, line, &flags, err)) return false;
    for (int i = (int)s.fixed.first; i < MIN(s.fixed.end, case_fixed_count()); i++) {
        Case test = case_fixed(i, &s.gpu);
        if (case_is_supported(&test, &s.gpu))
            run_case(&s, &test, s.seed + i);
        else
            s.unsupported++;
    }
    for (int i = (int)s.random.first; i < s.random.end; i++) {
        Case test = case_random((uint64_t)i, &s.gpu);
        run_case(&s, &test, s.seed + i);
    }
    fprintf(stderr, "%d passed, %d failed, %d not supported\n", s.passed, s.failed, s.unsupported);
    line->exit_status = s.failed > 0;
    return true;
}

int main(int argc, char **argv) {
    static const Command command = {"execute",
                                    "[PROBLEM...] [options]",
                                    "Run kernels on the CPU. With no cases named, it runs the fixed ones.",
                                    "execute 200x136x520 --layout NT --config 'tile_m=64 split_k=2'",
                                    0,
                                    INT_MAX,
                                    run};
    CommandLine line = {.command = &command, .count = argc, .arguments = argv};
    Error err;
    setvbuf(stdout, NULL, _IOLBF, 0);
    if (command.run(&line, &err)) return line.exit_status;
    if (err.kind == ERR_NONE) return 0;
    fprintf(stderr, "execute: %s\n", err.text);
    return err.kind == ERR_USAGE ? 2 : 1;
}
