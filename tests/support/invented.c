#include "tests/support/invented.h"

#include "engine/model/pick.h"
#include "tests/support/shell.h"

Gpu named_gpu(const char *name) {
    Gpu gpu;
    Error err;
    if (!gpu_named(name, &gpu, &err)) fail_msg("%s", err.text);
    return gpu;
}

Entry invented_entry(Problem problem, const Gpu *gpu, const char *pins, double speedup) {
    Pins allowed = {0};
    Goal goal = {&problem, gpu, {.workspace_limit = DEFAULT_WORKSPACE_BYTES}, &allowed, .atomics = true};
    Pick pick = {0};
    Error err;
    if (!pins_add(&allowed, pins, &err) || model_best(&goal, &pick, 1, &err) == 0) fail_msg("%s", err.text);
    Entry entry = {.problem = problem, .gpu = *gpu, .source = SOURCE_MEASURED};
    Winner *winner = config_is_reproducible(&pick.config) ? &entry.best : &entry.atomic;
    *winner = (Winner){.present = true, .config = pick.config, .timing = {{10, 0}, {12, 0}}};
    entry.baseline.timing = (Timing){{10 * speedup, 0}, {12 * speedup, 0}};
    return entry;
}

Tuned *tuned_of(const Entry *entries, int count) {
    Error err;
    Tuned *tuned = tuned_create(&err);
    assert_non_null(tuned);
    for (int i = 0; i < count; i++)
        if (!tuned_add(tuned, &entries[i], &err)) fail_msg("%s", err.text);
    return tuned;
}

void save_entries(const Entry *entries, int count, const char *path) {
    Error err;
    Tuned *tuned = tuned_of(entries, count);
    if (!tuned_save(tuned, path, &err)) fail_msg("%s", err.text);
    tuned_destroy(tuned);
}
