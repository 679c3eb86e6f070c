/* mmtune compare: what changed between two tuned files, beyond the noise. */
#include "cli/options.h"
#include "cli/tuned_file.h"
#include "results/changes.h"

#include <math.h>
#include <string.h>

typedef struct {
    bool show_all;
    int counts[CHANGE_COUNT], printed;
    double log_ratio_sum;
} Tally;

static const char *const change_names[CHANGE_COUNT] = {"same",    "faster", "slower",
                                                       "untimed", "added",  "removed"};

static bool same_pick(const Entry *a, const Entry *b) {
    return a->source == b->source &&
           memcmp(&entry_winner(a)->config, &entry_winner(b)->config, sizeof(Config)) == 0;
}

static void print_change(Tally *tally, Change change, const Entry *entry) {
    if (tally->printed++ == 0)
        printf("%-8s %10s %10s %8s %6s  %s\n", "", "old us", "new us", "change", "noise", "problem");
    printf("%-8s ", change_names[change.kind]);
    if (change.before_us > 0)
        printf("%10.2f %10.2f %+7.1f%% %5.1f%%", change.before_us, change.after_us,
               100 * (change.after_us / change.before_us - 1), 100 * change.noise);
    else
        printf("%10s %10s %8s %6s", "-", "-", "-", "-");
    printf("  %s%s%s\n", problem_label(&entry->problem).text, entry->gpu.model[0] ? " on " : "",
           entry->gpu.model);
}

static void count_change(Tally *tally, const Entry *before, const Entry *after) {
    Change change = entry_change(before, after);
    tally->counts[change.kind]++;
    if (change.before_us > 0) tally->log_ratio_sum += log(change.before_us / change.after_us);
    bool quiet = change.kind == CHANGE_NONE ||
                 (change.kind == CHANGE_UNTIMED && before && after && same_pick(before, after));
    if (tally->show_all || !quiet) print_change(tally, change, before ? before : after);
}

static bool compare(const Tuned *old, const Tuned *new, Tally *tally, Error *err) {
    for (int i = 0; i < tuned_count(old); i++) {
        const Entry *entry = tuned_entry(old, i);
        count_change(tally, entry, tuned_find(new, &entry->problem, &entry->gpu));
    }
    for (int i = 0; i < tuned_count(new); i++) {
        const Entry *entry = tuned_entry(new, i);
        if (!tuned_find(old, &entry->problem, &entry->gpu)) count_change(tally, NULL, entry);
    }
    for (int kind = 0; kind < CHANGE_COUNT; kind++)
        printf("%d %s%s", tally->counts[kind], change_names[kind], kind + 1 < CHANGE_COUNT ? ", " : "\n");
    int slower = tally->counts[CHANGE_SLOWER];
    int timed = tally->counts[CHANGE_NONE] + tally->counts[CHANGE_FASTER] + slower;
    if (timed > 0)
        printf("old time / new time, geometric mean of %d: %.3f\n", timed, exp(tally->log_ratio_sum / timed));
    else
        puts("no times were compared: no problem was measured on the same GPU in both files");
    fflush(stdout);
    return slower == 0 ||
           error_set(err, ERR_INPUT, "regression: %d of %d slower beyond the noise", slower, timed);
}

static bool run(CommandLine *line, Error *err) {
    Tally tally = {0};
    const Option options[] = {
        {"all", 0, NULL, "list the entries that did not change too", option_flag, &tally.show_all},
        {0},
    };
    if (!options_parse(line, options, NULL, err)) return false;
    Tuned *old = load_and_report(line->arguments[0], err);
    Tuned *new = old ? load_and_report(line->arguments[1], err) : NULL;
    bool ok = new &&compare(old, new, &tally, err);
    tuned_destroy(old);
    tuned_destroy(new);
    return ok;
}

const Command command_compare = {
    .name = "compare",
    .usage = "OLD NEW [--all]",
    .summary = "show the changes between two tuned files that are beyond noise; exit 1 on a regression",
    .example = "mmtune compare last-week.json tuned.json",
    .min_arguments = 2,
    .max_arguments = 2,
    .run = run,
};
