#include "engine/model/pins.h"

#include "base/numbers.h"

#include <stdlib.h>
#include <string.h>

_Static_assert(KNOB_COUNT <= 64, "a KnobSet has a bit for each knob");

static bool add_value(Pins *pins, const Knob *knob, int value, Error *err) {
    KnobValues *list = &pins->knobs[knob - knobs];
    int at = 0;
    while (at < list->count && list->values[at] < value)
        at++;
    if (at < list->count && list->values[at] == value) return true;
    if (list->count == MAX_KNOB_VALUES)
        return error_set(err, ERR_USAGE, "%s is given more than %d values", knob->name, MAX_KNOB_VALUES);
    memmove(&list->values[at + 1], &list->values[at], sizeof(int) * (size_t)(list->count++ - at));
    list->values[at] = value;
    pins->pinned |= knob_bit(knob);
    return true;
}

static bool add_assignment(Pins *pins, char *text, Error *err) {
    const char *name = strsep(&text, "=");
    const Knob *knob = knob_find(name, err);
    if (!knob) return false;
    if (!text) return error_set(err, ERR_USAGE, "%s needs a value, as in %s=V or %s=V,V", name, name, name);
    for (const char *word; (word = strsep(&text, ","));) {
        int value;
        if (!knob_parse(knob, word, &value, err) || !add_value(pins, knob, value, err)) return false;
    }
    return true;
}

bool pins_add(Pins *pins, const char *text, Error *err) {
    if (!text[strspn(text, " ")]) return error_set(err, ERR_USAGE, "expected KNOB=VALUE");
    char *copy = strdup(text), *rest = copy;
    if (!copy) return error_set(err, ERR_SYSTEM, "out of memory");
    bool ok = true;
    for (char *word; ok && (word = strsep(&rest, " "));)
        ok = !*word || add_assignment(pins, word, err);
    free(copy);
    return ok;
}

void pins_fix(Pins *pins, const Knob *knob, int value) {
    pins->knobs[knob - knobs] = (KnobValues){1, {value}};
    pins->pinned |= knob_bit(knob);
}

void pins_print(const Pins *pins, FILE *out) {
    for (int i = 0; i < KNOB_COUNT; i++)
        for (int j = 0; j < pins->knobs[i].count; j++) {
            if (j == 0) fprintf(out, " %s", knobs[i].name);
            fprintf(out, "%c%s", j ? ',' : '=', knob_format(&knobs[i], pins->knobs[i].values[j]).text);
        }
}

KnobValues pins_values(const Pins *pins, const Knob *knob) {
    if (pins_include(pins, knob)) return pins->knobs[knob - knobs];
    KnobValues list = {0};
    if (knob->values)
        for (const int *value = knob->values; *value >= 0; value++)
            list.values[list.count++] = *value;
    else
        for (int value = knob->min; value <= knob->max; value++)
            list.values[list.count++] = value;
    return list;
}

static int nearest(const KnobValues *list, int wanted) {
    int best = list->values[0];
    for (int i = 1; i < list->count; i++)
        if (abs(list->values[i] - wanted) < abs(best - wanted)) best = list->values[i];
    return best;
}

void pins_apply(const Pins *pins, Config *config) {
    for (int i = 0; i < KNOB_COUNT; i++)
        if (pins->knobs[i].count)
            knob_set(&knobs[i], config, nearest(&pins->knobs[i], knob_get(&knobs[i], config)));
}

static bool takes_effect(const Knob *knob, Config config) {
    Config other = config;
    knob_set(knob, &config, knob->min);
    knob_set(knob, &other, knob->min + 1);
    config_normalize(&config);
    config_normalize(&other);
    return memcmp(&config, &other, sizeof config) != 0;
}

/* Would another value of one of these knobs make the idle one take effect? */
static bool can_wake(KnobSet set, const Knob *idle, const Config *config) {
    for (const Knob *knob = knobs; knob < knobs + KNOB_COUNT; knob++) {
        if (knob == idle || !knob_in(knob, set)) continue;
        const int probes[] = {knob->min, knob->min + 1, knob->max};
        for (int i = 0; i < COUNT_OF(probes); i++) {
            Config other = *config;
            knob_set(knob, &other, probes[i]);
            if (takes_effect(idle, other)) return true;
        }
    }
    return false;
}

static bool pin_holds(const Pins *pins, const Knob *knob, const Config *config) {
    int value = knob_get(knob, config);
    bool listed = nearest(&pins->knobs[knob - knobs], value) == value;
    /* Who names a reduction wants K split, and who names one family's knob wants that family. */
    if (listed && knob != KNOB_OF(reduction) && knob_applies(knob, config->family)) return true;
    if (takes_effect(knob, *config)) return listed;
    return !can_wake(~pins->pinned, knob, config) && (listed || can_wake(pins->pinned, knob, config));
}

bool pins_allow(const Pins *pins, const Config *config) {
    for (const Knob *knob = knobs; knob < knobs + KNOB_COUNT; knob++)
        if (pins_include(pins, knob) && !pin_holds(pins, knob, config)) return false;
    return true;
}
