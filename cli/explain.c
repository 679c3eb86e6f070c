/* mmtune explain: one config of one problem, from why it is good to its CUDA. */
#include "search/explain.h"
#include "base/numbers.h"
#include "cli/tuning.h"
#include "engine/banks/banks.h"
#include "engine/generate.h"

/* The listings come last, in Listing's order. */
static const char *const views[] = {"summary", "space", "banks", "ir", "lowered", "cuda"};
enum { VIEW_SUMMARY, VIEW_SPACE, VIEW_BANKS, VIEW_LISTINGS };

/* Each kernel's CUDA is a file of its own, so a repack's is left out. */
static bool list_kernels(const Plan *plan, Listing listing, Error *err) {
    for (int i = 0; i < plan->kernel_count; i++) {
        if (listing == SHOW_CUDA && plan->kernels[i].kind == KERNEL_REPACK) continue;
        if (!kernel_generate(&plan->kernels[i], listing, stdout, err)) return false;
    }
    return true;
}

static bool show_kernels(const Goal *goal, const Config *config, int view, Error *err) {
    Plan plan;
    if (!plan_create(goal->problem, config, goal->gpu, &goal->options, &plan, err)) return false;
    fprintf(stderr, "%s\n",
            plan.kernel_count ? config_format(&plan.config).text : "D is empty, so there is no kernel");
    bool ok = view == VIEW_BANKS ? plan_show_conflicts(&plan, stdout, err)
                                 : list_kernels(&plan, (Listing)(view - VIEW_LISTINGS), err);
    plan_destroy(&plan);
    return ok;
}

static bool run(CommandLine *line, Error *err) {
    Pins pins = {0};
    Gpu gpu = {0};
    Problem problem;
    Goal goal = {&problem, &gpu, {DEFAULT_WORKSPACE_BYTES, false}, NULL, true};
    Choice view = {views, COUNT_OF(views), VIEW_SUMMARY};
    const Option options[] = {
        OPTION_SET(&pins),
        {"show", 0, "WHAT", "summary (default), space, ir, lowered, cuda or banks", option_choice, &view},
        OPTION_GPU(&gpu),
        OPTION_WORKSPACE(&goal.options),
        OPTION_WATCHDOG(&goal.options),
        {0},
    };
    WorkloadOptions flags = {0};
    if (!options_parse(line, options, &flags, err) || !arguments_to_problem(line, &flags, &problem, err) ||
        !target_choose(&gpu, err) || !plan_supports(&problem, &gpu, err))
        return false;
    if (pins.pinned) goal.pins = &pins;
    if (view.chosen == VIEW_SPACE) {
        explain_space(&goal, stdout);
        return true;
    }
    Pick pick;
    if (!explain_choose(&goal, &pick, err)) return false;
    if (view.chosen == VIEW_SUMMARY) return explain_summary(&goal, &pick.config, stdout, err);
    return show_kernels(&goal, &pick.config, view.chosen, err);
}

const Command command_explain = {
    .name = "explain",
    .usage = "PROBLEM [options]",
    .summary = "say why a config is good or illegal, or print its IR, CUDA or bank conflicts",
    .example = "mmtune explain 4096x4096x4096 --set tile_m=128 --set tile_n=256 --show cuda",
    .min_arguments = 1,
    .max_arguments = 1,
    .run = run,
};
