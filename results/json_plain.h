/* A shortcut for the JSON that mmtune itself writes: objects, booleans, short numbers, and strings without
 * escapes. cJSON spends half of a large load allocating and converting numbers; this builds the same tree in
 * a fixed buffer. It declines everything else, errors included, and the caller then asks cJSON. */
#pragma once

#include <cJSON.h>

typedef struct {
    cJSON nodes[192];
    char strings[4096];
} PlainTree;

/* Parses the object that `text`, which has a NUL somewhere after it, starts with. On success sets `end` to
 * just after it. The result lives in `tree`, and is not for cJSON_Delete. */
const cJSON *json_parse_plain(const char *text, const char **end, PlainTree *tree);
