/* Structs to JSON. Each function gives NULL when memory runs out. */
#include "results/json.h"

#include "engine/config.h"
#include "problems/fields.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static cJSON *with_member(cJSON *object, const char *key, cJSON *value) {
    if (cJSON_AddItemToObjectCS(object, key, value)) return object;
    cJSON_Delete(object);
    cJSON_Delete(value);
    return NULL;
}

/* Unless brief, it has the knobs of every kernel, so that a script need not know their fallbacks. */
static cJSON *encode_config(const Config *config, bool brief) {
    cJSON *object = cJSON_CreateObject();
    for (const Knob *knob = knobs; knob < knobs + KNOB_COUNT; knob++) {
        int value = knob_get(knob, config);
        bool common =
            knob->offset <= offsetof(Config, smem_reuse) && knob->offset != offsetof(Config, cluster_k);
        if ((brief || !common) && value == knob->fallback) continue;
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
    if (member->required) return true;
    switch (member->kind) {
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
    case JSON_CONFIG:
    case JSON_CONFIG_BRIEF: return encode_config(field, member->kind == JSON_CONFIG_BRIEF);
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
