/* The JSON form of entries and trials. */
#pragma once

#include "results/entry.h"
#include "results/json.h"

extern const Member entry_members[], brief_entry_members[], trial_members[];

/* json_decode, and the rules that hold between an entry's fields. */
bool entry_decode(const cJSON *object, Entry *entry, Error *err);
/* json_encode, refusing what would not load again. `saved` is the entry as it will load. */
char *entry_encode(const Entry *entry, Entry *saved, Error *err);
