/* The list of distinct problems, and the hash table that finds repeats. */
#include "problems/workload.h"

#include "base/numbers.h"

#include <stdlib.h>
#include <string.h>

/* The slot that holds the problem, or the empty one where it belongs. */
static int *find_slot(const Workload *workload, const Problem *problem) {
    uint64_t mask = (uint64_t)workload->slot_count - 1;
    for (uint64_t probe = problem_hash(problem);; probe++) {
        int *slot = &workload->slots[probe & mask];
        if (*slot == 0 || problem_compare(&workload->items[*slot - 1].problem, problem) == 0) return slot;
    }
}

WorkloadItem *workload_find(const Workload *workload, const Problem *problem) {
    int index = workload->count ? *find_slot(workload, problem) : 0;
    return index ? &workload->items[index - 1] : NULL;
}

static bool out_of_memory(Error *err) {
    return error_set(err, ERR_SYSTEM, "out of memory for the list of problems");
}

/* There are always twice as many slots as there is room for items. */
static bool make_room(Workload *workload, Error *err) {
    if (workload->count == MAX_WORKLOAD_PROBLEMS)
        return error_set(err, ERR_INPUT, "more than the limit of %d distinct problems",
                         MAX_WORKLOAD_PROBLEMS);
    if (workload->items && workload->count < workload->slot_count / 2) return true;
    int slot_count = MAX(64, workload->slot_count * 2);
    WorkloadItem *items = realloc(workload->items, (size_t)slot_count / 2 * sizeof *items);
    if (!items) return out_of_memory(err);
    workload->items = items;
    int *slots = calloc((size_t)slot_count, sizeof *slots);
    if (!slots) return out_of_memory(err);
    free(workload->slots);
    workload->slots = slots;
    workload->slot_count = slot_count;
    for (int i = 0; i < workload->count; i++)
        *find_slot(workload, &items[i].problem) = i + 1;
    return true;
}

static bool keep_first_label(char **label, const char *text, Error *err) {
    if (!text) text = "";
    if (strlen(text) > MAX_LABEL_BYTES)
        return error_set(err, ERR_INPUT, "a name or group is longer than the limit of %d bytes",
                         MAX_LABEL_BYTES);
    if (*label && (**label || !*text)) return true;
    char *copy = strdup(text);
    if (!copy) return out_of_memory(err);
    free(*label);
    *label = copy;
    return true;
}

bool workload_add(Workload *workload, const Problem *problem, const char *name, const char *group,
                  int64_t calls, Error *err) {
    WorkloadItem *item = workload_find(workload, problem);
    if (!item) {
        if (!make_room(workload, err)) return false;
        int *slot = find_slot(workload, problem);
        item = &workload->items[workload->count];
        *item = (WorkloadItem){.problem = *problem};
        *slot = ++workload->count;
    }
    if (calls > MAX_CALLS - item->calls)
        return error_set(err, ERR_INPUT, "a problem has more than 2^53 calls");
    item->calls += calls;
    return keep_first_label(&item->name, name, err) && keep_first_label(&item->group, group, err);
}

void workload_free(Workload *workload) {
    for (int i = 0; i < workload->count; i++) {
        free(workload->items[i].name);
        free(workload->items[i].group);
    }
    free(workload->items);
    free(workload->skips);
    free(workload->slots);
    *workload = (Workload){0};
}
