/* The tuned file. Sweeps append finished entries to a journal beside it (PATH.journal) and fold that into the
 * file when they end; a load reads both. Any number of processes may do all three at once. */
#pragma once

#include "results/entry.h"

enum { TUNED_FORMAT = 1, TUNED_MAX_ENTRIES = 100000, TUNED_MAX_BYTES = 256 << 20 };

/* At most one entry for each problem and GPU, in entry_compare's order. Safe to read from many threads. */
typedef struct Tuned Tuned;

/* The file is untrusted: a malformed one is an ERR_INPUT that names the entry and the field. It is enough for
 * the file or its journal to exist. Needs no permission to write. */
Tuned *tuned_load(const char *path, Error *err);
/* The same, but a file that is not there yet gives no entries. */
Tuned *tuned_load_or_empty(const char *path, Error *err);
Tuned *tuned_create(Error *err);
void tuned_destroy(Tuned *tuned);

int tuned_count(const Tuned *tuned);
const Entry *tuned_entry(const Tuned *tuned, int index);
/* NULL if there is none. Logarithmic. */
const Entry *tuned_find(const Tuned *tuned, const Problem *problem, const Gpu *gpu);

/* Entries that name a knob or a value that this version does not know. They are in none of the above, and a
 * rewrite keeps them whole. Commands report each: "tuned.json: entry 3: config: no knob ...". */
int tuned_skipped_count(const Tuned *tuned);
const char *tuned_skipped_reason(const Tuned *tuned, int index);

/* Adds an entry, or settles it against the one held for its problem and GPU: measured beats predicted, the
 * later of two predictions stays, and of two measurements the faster stays. Pointers to entries go stale. */
bool tuned_add(Tuned *tuned, const Entry *entry, Error *err);
/* The same for every entry of `from`, the skipped ones too. */
bool tuned_merge(Tuned *into, const Tuned *from, Error *err);
/* Replaces the file atomically and ignores its journal: for new files. */
bool tuned_save(const Tuned *tuned, const char *path, Error *err);
/* The same with only what choosing a kernel needs, which loads faster: problems, GPUs, configs and medians.
 */
bool tuned_save_brief(const Tuned *tuned, const char *path, Error *err);

/* Records a finished problem in constant time. `raced` is the file's earlier entry if its winners took part
 * in this entry's race, else NULL: `entry` then replaces it even where its old figures read faster. */
bool tuned_append(const char *path, const Entry *entry, const Entry *raced, Error *err);
/* Folds the journal, and `extra` unless it is NULL, into the file, which is created if need be. Call it once,
 * at the end. On any failure, a corrupt file or a full disk among them, file and journal stay as they were.
 */
bool tuned_compact(const char *path, const Tuned *extra, Error *err);
