/* A Tuned from the inside, for the files that fill it and write it out. */
#pragma once

#include "base/arena.h"
#include "results/tuned.h"

#include <cJSON.h>
#include <limits.h>

/* A rewrite prints the text, not the entry, so keys that this version does not know survive it. */
typedef struct {
    Entry *entry; /* in the arena */
    char text[];
} Record;

typedef struct {
    char reason[sizeof((Error *)0)->text];
    char text[];
} Skipped;

typedef struct {
    void **items;
    int count, capacity;
} List;

struct Tuned {
    Arena *arena; /* for the entries: mallocs of their size would slow the parser's many small ones */
    List records; /* in entry_compare's order */
    List skipped;
    cJSON *other_members; /* of the top-level object */
};

/* A JSON value, and the text that it was parsed from. */
typedef struct {
    cJSON *json;
    const char *text;
    size_t length;
} Parsed;

/* Adds an entry, or sets it aside if it is for another version. `raced_us` is raced_mark of the entry that it
 * beat, or 0. `origin` and `number` say where it came from, should it be set aside. */
bool store_parsed(Tuned *tuned, const Parsed *parsed, double raced_us, const char *origin, int number,
                  Error *err);

/* Keeps a copy of a top-level member that is not part of the format. */
bool store_other_member(Tuned *tuned, const char *key, const cJSON *value, Error *err);

/* Tells an entry from others for the same problem, so that a journal can name the one that lost a race. */
static inline double raced_mark(const Entry *entry) {
    return timing_sum_us(&entry_winner(entry)->timing);
}

typedef struct {
    char text[PATH_MAX + 16];
} JournalPath;

JournalPath journal_path(const char *tuned_path);
