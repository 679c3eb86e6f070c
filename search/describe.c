#include "search/describe.h"

#include "base/text.h"
#include "base/words.h"

#include <inttypes.h>
#include <string.h>
#include <xxhash.h>

const char *const counter_mode_names[COUNT_MODES] = {"winner", "all", "none"};

bool describe_options(const SweepOptions *options, char *text, size_t size, Error *err) {
    Text whole;
    if (!text_open(&whole, err)) return false;
    FILE *out = whole.out;
    if (options->predict) {
        fputs("predict", out);
    } else {
        fprintf(out, "%s counters=%s", strategy_names[options->strategy],
                counter_mode_names[options->counters]);
        if (options->budget_seconds > 0) fprintf(out, " budget=%g", options->budget_seconds);
    }
    if (options->plan.workspace_limit != DEFAULT_WORKSPACE_BYTES)
        fprintf(out, " workspace=%" PRId64, options->plan.workspace_limit);
    if (options->plan.watchdog) fputs(" watchdog", out);
    pins_print(&options->pins, out);
    bool ok = text_finish(&whole, err);
    if (ok && whole.size < size) memcpy(text, whole.data, whole.size + 1);
    if (ok && whole.size >= size)
        snprintf(text, size, "%.*s... %016" PRIx64, (int)size - 24, whole.data,
                 XXH3_64bits(whole.data, whole.size));
    text_close(&whole);
    return ok;
}

Complaint describe_bug(const Trial *trial, const PlanOptions *plan) {
    /* Every knob is pinned, or the search would move those at their fallbacks. */
    char pins[1024] = "";
    for (const Knob *knob = knobs; knob < knobs + KNOB_COUNT; knob++)
        if (knob_applies(knob, trial->config.family))
            string_append(pins, sizeof pins, "%s%s=%s", *pins ? " " : "", knob->name,
                          knob_format(knob, knob_get(knob, &trial->config)).text);
    const char *what = trial->outcome == OUTCOME_WRONG  ? "WRONG RESULT"
                       : trial->outcome == OUTCOME_HANG ? "HANG"
                                                        : "FAULT";
    Complaint complaint;
    snprintf(complaint.text, sizeof complaint.text,
             "%s, a bug in mmtune's compiler; the candidate is rejected\n  %s: %s\n"
             "  to reproduce: mmtune sweep %s -o bug.json --workspace %" PRId64 "%s --set '%s'",
             what, problem_label(&trial->problem).text, trial->reason,
             problem_arguments(&trial->problem).text, plan->workspace_limit,
             plan->watchdog ? " --watchdog" : "", pins);
    return complaint;
}

void label_copy(char *to, size_t size, const char *label) {
    size_t length = strnlen(label, size - 1);
    while (length > 0 && (label[length] & 0xC0) == 0x80)
        length--;
    memcpy(to, label, length);
    to[length] = '\0';
}
