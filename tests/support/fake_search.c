#include "tests/support/fake_search.h"

#include "search/finals.h"
#include "search/tune.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

static bool ignore(void *context, const Trial *trials, int count, Error *err) {
    (void)context, (void)trials, (void)count, (void)err;
    return true;
}

Winner fake_search(FakeLab *fake, const Problem *problem, const Pins *pins, Strategy strategy,
                   double seconds) {
    static const atomic_bool never = false;
    Search search = {.goal = {problem, &fake->lab.gpu, {DEFAULT_WORKSPACE_BYTES, false}, pins, true},
                     .lab = &fake->lab,
                     .seconds_allowed = seconds,
                     .stop = &never,
                     .sink = ignore};
    Seeds seeds;
    Entry entry = {0};
    bool displaces;
    Error err;
    bool ok = seeds_choose(&search.goal, &(Neighbours){0}, &seeds, &err) &&
              tune_search(&search, strategy, &seeds, &err) &&
              finals_run(&search, NULL, &entry, &displaces, &err);
    search_destroy(&search);
    if (!ok) fail_msg("%s", err.text);
    return *entry_winner(&entry);
}

Pins pins_of(const char *text) {
    Pins pins = {0};
    Error err;
    if (!pins_add(&pins, text, &err)) fail_msg("%s", err.text);
    return pins;
}
