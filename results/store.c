/* The entries of a tuned file in memory: sorted, and one for each problem and GPU. */
#include "results/store.h"

#include "base/numbers.h"
#include "results/schema.h"

#include <math.h>
#include <stdalign.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static bool no_memory(Error *err) {
    return error_set(err, ERR_SYSTEM, "out of memory");
}

/* Owns `item` from here on, even on failure. */
static bool list_insert(List *list, int index, void *item, Error *err) {
    if (!item) return no_memory(err);
    if (list->count == TUNED_MAX_ENTRIES) {
        free(item);
        return error_set(err, ERR_INPUT, "past the limit of %d entries in one file", TUNED_MAX_ENTRIES);
    }
    if (list->count == list->capacity) {
        int capacity = 2 * list->capacity + 64;
        void **items = reallocarray(list->items, (size_t)capacity, sizeof *items);
        if (!items) {
            free(item);
            return no_memory(err);
        }
        *list = (List){items, list->count, capacity};
    }
    memmove(&list->items[index + 1], &list->items[index], (size_t)(list->count++ - index) * sizeof(void *));
    list->items[index] = item;
    return true;
}

static void list_free(List *list) {
    for (int i = 0; i < list->count; i++)
        free(list->items[i]);
    free(list->items);
}

/* Room for a struct whose last member, at `offset`, is a copy of `text`. */
static void *with_text(size_t offset, const char *text, size_t length) {
    char *block = text ? malloc(offset + length + 1) : NULL;
    if (block) *(char *)mempcpy(block + offset, text, length) = '\0';
    return block;
}

static bool insert_record(Tuned *tuned, int index, const Entry *entry, const char *text, size_t length,
                          Error *err) {
    Record *record = with_text(offsetof(Record, text), text, length);
    if (!list_insert(&tuned->records, index, record, err)) return false;
    record->entry = ARENA_NEW(tuned->arena, Entry, 1);
    *record->entry = *entry;
    return true;
}

Tuned *tuned_create(Error *err) {
    Tuned *tuned = calloc(1, sizeof *tuned);
    if (!tuned) return no_memory(err), NULL;
    tuned->arena = arena_create((TUNED_MAX_ENTRIES + 1) * ROUND_UP(sizeof(Entry), alignof(max_align_t)), err);
    tuned->other_members = cJSON_CreateObject();
    if (tuned->arena && (tuned->other_members || no_memory(err))) {
        arena_use_huge_pages(tuned->arena);
        return tuned;
    }
    tuned_destroy(tuned);
    return NULL;
}

void tuned_destroy(Tuned *tuned) {
    if (!tuned) return;
    list_free(&tuned->records);
    list_free(&tuned->skipped);
    cJSON_Delete(tuned->other_members);
    arena_destroy(tuned->arena);
    free(tuned);
}

int tuned_count(const Tuned *tuned) {
    return tuned->records.count;
}

const Entry *tuned_entry(const Tuned *tuned, int index) {
    return ((const Record *)tuned->records.items[index])->entry;
}

int tuned_skipped_count(const Tuned *tuned) {
    return tuned->skipped.count;
}

const char *tuned_skipped_reason(const Tuned *tuned, int index) {
    return ((const Skipped *)tuned->skipped.items[index])->reason;
}

/* Is there an entry for the key's problem and GPU? `index` is where it is, or where it belongs. */
static bool locate(const Tuned *tuned, const Entry *key, int *index) {
    int low = 0, high = tuned_count(tuned);
    /* The last comes first, since files are read in order. */
    for (*index = high - 1; low < high; *index = (low + high) / 2) {
        int order = entry_compare(key, tuned_entry(tuned, *index));
        if (order == 0) return true;
        if (order < 0)
            high = *index;
        else
            low = *index + 1;
    }
    *index = low;
    return false;
}

const Entry *tuned_find(const Tuned *tuned, const Problem *problem, const Gpu *gpu) {
    int index;
    return locate(tuned, &(Entry){.problem = *problem, .gpu = *gpu}, &index) ? tuned_entry(tuned, index)
                                                                             : NULL;
}

static bool won_race(const Entry *later, double raced_us, const Entry *held) {
    return later->source == SOURCE_MEASURED && later->best.present >= held->best.present &&
           fabs(raced_us - raced_mark(held)) < 1e-5 * raced_us;
}

/* Copies of an entry share its padding, and a false "no" costs only the keys that this version lacks. */
static bool is_copy(const void *a, const void *b) {
    return memcmp(a, b, sizeof(Entry)) == 0;
}

static bool store_entry(Tuned *tuned, const Entry *entry, const char *text, size_t length, double raced_us,
                        Error *err) {
    int index;
    if (!locate(tuned, entry, &index)) return insert_record(tuned, index, entry, text, length, err);

    Entry *held = ((Record *)tuned->records.items[index])->entry;
    Entry kept = won_race(entry, raced_us, held) ? *entry : entry_settle(held, entry);
    if (is_copy(&kept, held)) return true;
    char *combined = NULL;
    if (!is_copy(&kept, entry)) {
        if (!(text = combined = json_encode(entry_members, &kept, err))) return false;
        length = strlen(text);
    }
    Record *record = with_text(offsetof(Record, text), text, length);
    free(combined);
    if (!record) return no_memory(err);
    *held = kept;
    record->entry = held;
    free(tuned->records.items[index]);
    tuned->records.items[index] = record;
    return true;
}

static bool store_skipped(Tuned *tuned, const char *text, const char *reason, Error *err) {
    Skipped *skipped = text ? with_text(offsetof(Skipped, text), text, strlen(text)) : NULL;
    if (skipped) snprintf(skipped->reason, sizeof skipped->reason, "%s", reason);
    return list_insert(&tuned->skipped, tuned->skipped.count, skipped, err);
}

bool store_parsed(Tuned *tuned, const Parsed *parsed, double raced_us, const char *origin, int number,
                  Error *err) {
    Entry entry;
    if (entry_decode(parsed->json, &entry, err))
        return store_entry(tuned, &entry, parsed->text, parsed->length, raced_us, err);
    if (err->kind != ERR_UNSUPPORTED) return false;
    error_prepend(err, "%s: entry %d", origin, number);
    char *compact = cJSON_PrintUnformatted(parsed->json);
    bool ok = store_skipped(tuned, compact, err->text, err);
    free(compact);
    return ok;
}

bool store_other_member(Tuned *tuned, const char *key, const cJSON *value, Error *err) {
    enum { LIMIT = 64 };
    cJSON_DeleteItemFromObjectCaseSensitive(tuned->other_members, key);
    if (cJSON_GetArraySize(tuned->other_members) == LIMIT)
        return error_set(err, ERR_INPUT, "more than %d keys beside \"format\" and \"entries\"", LIMIT);
    cJSON *copy = cJSON_Duplicate(value, true);
    if (cJSON_AddItemToObject(tuned->other_members, key, copy)) return true;
    cJSON_Delete(copy);
    return no_memory(err);
}

bool tuned_add(Tuned *tuned, const Entry *entry, Error *err) {
    Entry saved;
    char *text = entry_encode(entry, &saved, err);
    bool ok = text && store_entry(tuned, &saved, text, strlen(text), 0, err);
    free(text);
    return ok;
}

bool tuned_merge(Tuned *into, const Tuned *from, Error *err) {
    bool ok = true;
    for (int i = 0; ok && i < from->records.count; i++) {
        const Record *record = from->records.items[i];
        ok = store_entry(into, record->entry, record->text, strlen(record->text), 0, err);
    }
    for (int i = 0; ok && i < from->skipped.count; i++) {
        const Skipped *skipped = from->skipped.items[i];
        ok = store_skipped(into, skipped->text, skipped->reason, err);
    }
    for (const cJSON *other = from->other_members->child; ok && other; other = other->next)
        ok = store_other_member(into, other->string, other, err);
    return ok;
}
