/* JSON to structs. */
#include "results/json.h"

#include "base/words.h"
#include "engine/config.h"
#include "problems/fields.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

#define MAX_REAL 1e15
#define MIN_REAL 1e-30 /* so that a ratio of two figures is finite */
#define MAX_INTEGER 0x1p53

static bool expected(Error *err, const char *what) {
    return error_set(err, ERR_INPUT, "expected %s", what);
}

/* For what the command line would call misuse, but in a file may come from another version. */
static bool unknown(Error *err) {
    err->kind = ERR_UNSUPPORTED;
    return false;
}

static bool check_integer(const cJSON *value, double min, double max, Error *err) {
    double number = cJSON_GetNumberValue(value);
    return (number >= min && number <= max && number == floor(number)) ||
           error_set(err, ERR_INPUT, "expected an integer from %.0f to %.0f", min, max);
}

/* The keys that an object may have: at most 64 structs, each of which begins with its key. */
typedef struct {
    const void *rows;
    size_t row_bytes;
    int count;
    bool (*read)(const void *row, const cJSON *value, void *target, Error *err);
    const char *noun; /* for a key that is not here, or NULL to ignore such keys */
} Keys;

static const void *row_at(const Keys *keys, int place) {
    return (const char *)keys->rows + (size_t)place * keys->row_bytes;
}

/* Keys are written in the table's order, so the search starts after the previous one. -1 if it is not there.
 */
static int find_key(const Keys *keys, const char *key, int previous) {
    for (int tried = 0, place = previous + 1; tried < keys->count; tried++, place++) {
        if (place == keys->count) place = 0;
        const char *name = *(const char *const *)row_at(keys, place);
        if (name[0] == key[0] && strcmp(name, key) == 0) return place;
    }
    return -1;
}

/* Reads on past something unknown, in case something malformed follows. `seen` gets a bit for each row. */
static bool decode_members(const cJSON *object, const Keys *keys, void *target, uint64_t *seen, Error *err) {
    if (!cJSON_IsObject(object)) return expected(err, "an object");
    bool known = true;
    int place = -1;
    *seen = 0;
    for (const cJSON *value = object->child; value; value = value->next) {
        Error cause;
        place = find_key(keys, value->string, place);
        if (!keys->noun && (place < 0 || value->type == cJSON_NULL)) continue;
        if (place < 0) {
            error_format(&cause, ERR_UNSUPPORTED, "this version has no such %s", keys->noun);
        } else if (*seen >> place & 1) {
            error_format(&cause, ERR_INPUT, "given twice");
        } else {
            *seen |= UINT64_C(1) << place;
            if (keys->read(row_at(keys, place), value, target, &cause)) continue;
        }
        known = error_set(err, cause.kind, "%.40s: %s", value->string, cause.text);
        if (cause.kind != ERR_UNSUPPORTED) break;
    }
    return known;
}

static bool read_knob(const void *row, const cJSON *value, void *config, Error *err) {
    const Knob *knob = row;
    int number = value->valueint;
    if (!knob->names) {
        if (!check_integer(value, knob->min, knob->max, err)) return false;
    } else if (!cJSON_IsString(value)) {
        return expected(err, "a string");
    } else if (!parse_choice(value->valuestring, knob->names, knob->max + 1, &number, err)) {
        return unknown(err);
    }
    knob_set(knob, config, number);
    return true;
}

static bool decode_config(const cJSON *object, Config *config, Error *err) {
    static const Keys keys = {knobs, sizeof(Knob), KNOB_COUNT, read_knob, "knob"};
    uint64_t seen;
    *config = config_default(FAMILY_WGMMA);
    if (!decode_members(object, &keys, config, &seen, err)) return false;
    config_normalize(config);
    return true;
}

typedef struct {
    FieldValues values;
    char numbers[FIELD_COUNT][32];
} ProblemFields;

static bool field_text(const cJSON *value, FieldType type, char number[32], const char **text, Error *err) {
    *text = cJSON_GetStringValue(value);
    if (type == FIELD_IS_WORD) return (*text && **text) || expected(err, "a word in quotes");
    if (type == FIELD_IS_REAL && *text && strstr(*text, "inf")) return true;
    *text = type != FIELD_IS_FLAG ? number : cJSON_IsTrue(value) ? "true" : "false";
    if (type == FIELD_IS_FLAG) return cJSON_IsBool(value) || expected(err, "true or false");
    if (type == FIELD_IS_REAL) {
        snprintf(number, 32, "%.9g", value->valuedouble);
        return cJSON_IsNumber(value) || expected(err, "a number");
    }
    return check_integer(value, 0, MAX_INTEGER, err) &&
           snprintf(number, 32, "%lld", (long long)value->valuedouble);
}

static bool read_field(const void *row, const cJSON *value, void *target, Error *err) {
    ProblemFields *fields = target;
    ptrdiff_t field = (const FieldInfo *)row - field_table;
    return field_text(value, field_table[field].type, fields->numbers[field], &fields->values.text[field],
                      err);
}

static bool decode_problem(const cJSON *object, Problem *problem, Error *err) {
    static const Keys keys = {field_table, sizeof(FieldInfo), FIELD_COUNT, read_field, "field"};
    ProblemFields fields;
    uint64_t seen;
    fields.values = (FieldValues){0};
    if (!decode_members(object, &keys, &fields, &seen, err)) return false;
    if (problem_from_fields(&fields.values, problem, err)) return true;
    Error ignored;
    for (Field field = 0; field < FIELD_COUNT; field++)
        if (field_table[field].type == FIELD_IS_WORD && field_given(&fields.values, field) &&
            !field_parse(field, fields.values.text[field], &(Problem){0}, &ignored))
            return unknown(err);
    return false;
}

static bool decode_string(const Member *member, const char *text, void *field, Error *err) {
    if (!text) return expected(err, "a string");
    if (member->kind == JSON_CONFIG_LINE) return config_parse(text, field, err) || unknown(err);
    if (member->kind == JSON_TEXT)
        return memccpy(field, text, '\0', member->size) ||
               error_set(err, ERR_INPUT, "longer than the limit of %zu bytes", member->size - 1);
    for (int *word = field; member->words[*word]; ++*word)
        if (strcmp(member->words[*word], text) == 0) return true;
    return error_set(err, ERR_UNSUPPORTED, "this version does not know '%.40s'", text);
}

static bool decode_value(const Member *member, const cJSON *value, void *field, Error *err) {
    double number = cJSON_GetNumberValue(value);
    switch (member->kind) {
    case JSON_REAL:
        *(double *)field = number < MIN_REAL ? 0 : number;
        return (number >= 0 && number <= MAX_REAL) || expected(err, "a number from 0 to 1e15");
    case JSON_INTEGER:
        if (!check_integer(value, 0, member->size == sizeof(int) ? 1 << 20 : MAX_INTEGER, err)) return false;
        if (member->size == sizeof(int))
            *(int *)field = (int)number;
        else
            *(int64_t *)field = (int64_t)number;
        return true;
    case JSON_FLAG:
        *(bool *)field = cJSON_IsTrue(value);
        return cJSON_IsBool(value) || expected(err, "true or false");
    case JSON_OBJECT: return json_decode(member->members, value, field, err);
    case JSON_PROBLEM: return decode_problem(value, field, err);
    case JSON_CONFIG:
    case JSON_CONFIG_BRIEF: return decode_config(value, field, err);
    default: return decode_string(member, cJSON_GetStringValue(value), field, err);
    }
}

static bool read_member(const void *row, const cJSON *value, void *target, Error *err) {
    const Member *member = row;
    char *record = target;
    if (member->flag) *(bool *)(record + member->flag - 1) = true;
    return decode_value(member, value, record + member->offset, err);
}

bool json_decode(const Member *members, const cJSON *object, void *record, Error *err) {
    Keys keys = {members, sizeof(Member), 0, read_member, NULL};
    while (members[keys.count].key)
        keys.count++;
    uint64_t seen;
    if (!decode_members(object, &keys, record, &seen, err)) return false;
    for (int i = 0; members[i].key; i++)
        if (members[i].required && !(seen >> i & 1))
            return error_set(err, ERR_INPUT, "%s: missing", members[i].key);
    return true;
}
