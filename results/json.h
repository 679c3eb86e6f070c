/* Structs to and from JSON objects, driven by tables of their members. What is read is untrusted. */
#pragma once

#include "base/error.h"

#include <cJSON.h>
#include <stddef.h>

typedef enum {
    JSON_TEXT,    /* char[size] */
    JSON_REAL,    /* double, from 0 */
    JSON_INTEGER, /* int or int64_t, by size, from 0 */
    JSON_FLAG,    /* bool */
    JSON_WORD,    /* an enum, by `words` */
    JSON_OBJECT,  /* a struct, by `members` */
    JSON_PROBLEM,
    JSON_CONFIG,
    JSON_CONFIG_BRIEF, /* the same, without any knob that has its fallback */
    JSON_CONFIG_LINE,  /* a Config as config_format's text, which is shorter */
} JsonKind;

/* A member is left out while it is zero or empty, unless one of its last three fields says otherwise. */
typedef struct Member {
    const char *key; /* NULL ends a table */
    size_t offset, size;
    JsonKind kind;
    const struct Member *members;
    const char *const *words; /* ended by NULL */
    bool required;
    bool with_previous; /* written exactly when the member before it is */
    size_t flag;        /* from PRESENT_IF: written exactly when that bool is set, and sets it when read */
} Member;

#define MEMBER(name, type, field, as)                                                                        \
    .key = (name), .offset = offsetof(type, field), .size = sizeof(((type *)0)->field), .kind = (as)
#define PRESENT_IF(type, field) .flag = (offsetof(type, field) + 1)

/* Compact text for the caller to free. */
char *json_encode(const Member *members, const void *record, Error *err);
/* Fills a zeroed record and ignores keys that the table lacks. A knob, field or word that this version does
 * not know is ERR_UNSUPPORTED; anything else wrong is ERR_INPUT, which takes precedence. */
bool json_decode(const Member *members, const cJSON *object, void *record, Error *err);
