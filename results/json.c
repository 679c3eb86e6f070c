#include "results/json.h"

#include "engine/config.h"
#include "problems/fields.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define MAX_REAL 1e15
#define MIN_REAL 1e-30 /* so that a ratio of two figures is finite */
#define MAX_INTEGER 0x1p53

/* ---- Writing. Each function gives NULL when memory runs out. */

static cJSON *with_member(cJSON *object, const char *key, cJSON *value) {
    if (cJSON_AddItemToObjectCS(object, key, value)) return object;
    cJSON_Delete(object);
    cJSON_Delete(value);
    return NULL;
}

/* The knobs that every kernel has are always written, so that a script need not know their fallbacks. */
static cJSON *encode_config(const Config *config) {
    cJSON *object = cJSON_CreateObject();
    for (const Knob *knob = knobs; knob < knobs + KNOB_COUNT; knob++) {
        int value = knob_get(knob, config);
        bool common =
            knob->offset <= offsetof(Config, smem_reuse) && knob->offset != offsetof(Config, cluster_k);
        if (!common && value == knob->fallback) continue;
        object =
            with_member(object, knob->name,
                        knob->names ? cJSON_CreateString(knob->names[value]) : cJSON_CreateNumber(value));
    }
    return object;
}

static cJSON *encode_problem(const Problem *problem) {
    cJSON *object = cJSON_CreateObject();
    for (Field field = 0; field < FIELD_COUNT; field++) {
        if (!problem_states(problem, field)) continue;
        FieldText value = problem_field(problem, field);
        bool quoted = field_table[field].type == FIELD_IS_WORD || strstr(value.text, "inf");
        object = with_member(object, field_table[field].name,
                             quoted ? cJSON_CreateString(value.text) : cJSON_CreateRaw(value.text));
    }
    return object;
}

/* More digits would only be noise in a diff. */
static double six_digits(double value) {
    char text[32];
    snprintf(text, sizeof text, "%.6g", value);
    return strtod(text, NULL);
}

static double integer_at(const Member *member, const void *field) {
    return member->size == sizeof(int) ? *(const int *)field : (double)*(const int64_t *)field;
}

static bool is_written(const Member *member, const char *record) {
    const void *field = record + member->offset;
    if (member->kind == JSON_REAL && !isfinite(*(const double *)field)) return false;
    if (member->with_previous) return is_written(member - 1, record);
    if (member->flag) return *(const bool *)(record + member->flag - 1);
    switch (member->required ? JSON_PROBLEM : member->kind) {
    case JSON_TEXT: return *(const char *)field;
    case JSON_REAL: return *(const double *)field != 0;
    case JSON_INTEGER: return integer_at(member, field) != 0;
    case JSON_FLAG: return *(const bool *)field;
    case JSON_OBJECT:
        for (const Member *inner = member->members; inner->key; inner++)
            if (is_written(inner, field)) return true;
        return false;
    default: return true;
    }
}

static cJSON *encode_object(const Member *members, const char *record);

static cJSON *encode_value(const Member *member, const void *field) {
    switch (member->kind) {
    case JSON_TEXT: return cJSON_CreateString(field);
    case JSON_REAL: return cJSON_CreateNumber(six_digits(*(const double *)field));
    case JSON_INTEGER: return cJSON_CreateNumber(integer_at(member, field));
    case JSON_FLAG: return cJSON_CreateBool(*(const bool *)field);
    case JSON_WORD: return cJSON_CreateString(member->words[*(const int *)field]);
    case JSON_OBJECT: return encode_object(member->members, field);
    case JSON_PROBLEM: return encode_problem(field);
    case JSON_CONFIG: return encode_config(field);
    case JSON_CONFIG_LINE: return cJSON_CreateString(config_format(field).text);
    }
    return NULL;
}

static cJSON *encode_object(const Member *members, const char *record) {
    cJSON *object = cJSON_CreateObject();
    for (const Member *member = members; member->key; member++)
        if (is_written(member, record))
            object = with_member(object, member->key, encode_value(member, record + member->offset));
    return object;
}

char *json_encode(const Member *members, const void *record, Error *err) {
    cJSON *object = encode_object(members, record);
    char *text = cJSON_PrintUnformatted(object);
    cJSON_Delete(object);
    if (!text) error_format(err, ERR_SYSTEM, "out of memory");
    return text;
}

/* ---- Reading */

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

/* Reads one member of an object into `target`, and gives its place in a table of at most 64. */
typedef bool MemberReader(const cJSON *value, const void *table, void *target, int *place, Error *err);

/* Reads on past something unknown, in case something malformed follows. */
static bool decode_members(const cJSON *object, MemberReader *read, const void *table, void *target,
                           uint64_t *seen, Error *err) {
    if (!cJSON_IsObject(object)) return expected(err, "an object");
    bool known = true;
    *seen = 0;
    for (const cJSON *value = object->child; value; value = value->next) {
        Error cause;
        int place = -1;
        bool ok = read(value, table, target, &place, &cause);
        uint64_t bit = place < 0 ? 0 : UINT64_C(1) << place;
        if (*seen & bit) ok = error_set(&cause, ERR_INPUT, "given twice");
        *seen |= bit;
        if (ok) continue;
        known = error_set(err, cause.kind, "%.40s: %s", value->string, cause.text);
        if (cause.kind != ERR_UNSUPPORTED) break;
    }
    return known;
}

static bool read_knob(const cJSON *value, const void *table, void *config, int *place, Error *err) {
    const Knob *knob = knob_find(value->string, err);
    if (!knob) return error_set(err, ERR_UNSUPPORTED, "this version has no such knob");
    *place = (int)(knob - (const Knob *)table);
    int number = value->valueint;
    if (!knob->names) {
        if (!check_integer(value, knob->min, knob->max, err)) return false;
    } else if (!cJSON_IsString(value)) {
        return expected(err, "a string");
    } else if (!knob_parse(knob, value->valuestring, &number, err)) {
        return unknown(err);
    }
    knob_set(knob, config, number);
    return true;
}

static bool decode_config(const cJSON *object, Config *config, Error *err) {
    uint64_t seen;
    *config = config_default(FAMILY_WGMMA);
    if (!decode_members(object, read_knob, knobs, config, &seen, err)) return false;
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

static bool read_field(const cJSON *value, const void *table, void *target, int *place, Error *err) {
    ProblemFields *fields = target;
    Field field = field_named(value->string);
    if (field == FIELD_COUNT) return error_set(err, ERR_UNSUPPORTED, "this version has no such field");
    *place = (int)field;
    FieldType type = ((const FieldInfo *)table)[field].type;
    return field_text(value, type, fields->numbers[field], &fields->values.text[field], err);
}

static bool decode_problem(const cJSON *object, Problem *problem, Error *err) {
    ProblemFields fields;
    uint64_t seen;
    fields.values = (FieldValues){0};
    if (!decode_members(object, read_field, field_table, &fields, &seen, err)) return false;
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
    case JSON_CONFIG: return decode_config(value, field, err);
    default: return decode_string(member, cJSON_GetStringValue(value), field, err);
    }
}

static bool read_member(const cJSON *value, const void *table, void *target, int *place, Error *err) {
    const Member *members = table, *member = members;
    char *record = target;
    while (member->key && (member->key[0] != value->string[0] || strcmp(member->key, value->string) != 0))
        member++;
    if (!member->key || cJSON_IsNull(value)) return true;
    *place = (int)(member - members);
    if (member->flag) *(bool *)(record + member->flag - 1) = true;
    return decode_value(member, value, record + member->offset, err);
}

bool json_decode(const Member *members, const cJSON *object, void *record, Error *err) {
    uint64_t seen;
    if (!decode_members(object, read_member, members, record, &seen, err)) return false;
    for (int i = 0; members[i].key; i++)
        if (members[i].required && !(seen >> i & 1))
            return error_set(err, ERR_INPUT, "%s: missing", members[i].key);
    return true;
}
