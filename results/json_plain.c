#include "results/json_plain.h"

#include "base/numbers.h"

#include <limits.h>
#include <stdbool.h>
#include <string.h>

typedef struct {
    const char *at;
    PlainTree *tree;
    int node_count;
    size_t string_bytes;
} Parser;

static bool take(Parser *p, char symbol) {
    while (*p->at == ' ' || *p->at == '\n' || *p->at == '\r' || *p->at == '\t')
        p->at++;
    return *p->at == symbol && p->at++;
}

/* After the opening quote. */
static bool parse_string(Parser *p, char **string) {
    *string = p->tree->strings + p->string_bytes;
    size_t length = strcspn(p->at, "\"\\");
    if (p->at[length] != '"' || length >= sizeof p->tree->strings - p->string_bytes) return false;
    *(char *)mempcpy(*string, p->at, length) = '\0';
    p->string_bytes += length + 1;
    p->at += length + 1;
    return true;
}

/* Gives how many there were. */
static int take_digits(Parser *p, double *number) {
    int count = 0;
    for (; *p->at >= '0' && *p->at <= '9' && count <= 15; count++)
        *number = *number * 10 + (*p->at++ - '0');
    return count;
}

/* Up to 15 digits and powers of ten up to 22 are exact in a double, so one division rounds as strtod does. */
static bool parse_number(Parser *p, cJSON *node) {
    double digits = 0, exponent = 0, divisor = 1;
    int whole = take_digits(p, &digits), decimals = 0;
    if (*p->at == '.') p->at++, decimals = take_digits(p, &digits);
    if (p->at[0] == 'e' && p->at[1] == '-' && (p->at += 2, take_digits(p, &exponent) == 0)) return false;
    if (whole == 0 || whole + decimals > 15 || decimals + exponent > 22) return false;
    for (int i = decimals + (int)exponent; i > 0; i--)
        divisor *= 10;
    node->type = cJSON_Number;
    node->valuedouble = digits / divisor;
    node->valueint = (int)MIN(node->valuedouble, INT_MAX);
    return true;
}

static bool parse_word(Parser *p, const char *word, int type, cJSON *node) {
    if (strncmp(p->at, word, strlen(word)) != 0) return false;
    p->at += strlen(word);
    node->type = type;
    return true;
}

static bool parse_value(Parser *p, cJSON *node);

/* After the opening brace. */
static bool parse_object(Parser *p, cJSON *object) {
    cJSON **link = &object->child;
    do {
        if (p->node_count == COUNT_OF(p->tree->nodes)) return false;
        cJSON *member = *link = &p->tree->nodes[p->node_count++];
        *member = (cJSON){0};
        link = &member->next;
        if (!take(p, '"') || !parse_string(p, &member->string) || !take(p, ':') || !parse_value(p, member))
            return false;
    } while (take(p, ','));
    object->type = cJSON_Object;
    return take(p, '}');
}

static bool parse_value(Parser *p, cJSON *node) {
    node->type = cJSON_String;
    if (take(p, '"')) return parse_string(p, &node->valuestring);
    if (take(p, '{')) return parse_object(p, node);
    if (*p->at == 't') return parse_word(p, "true", cJSON_True, node);
    if (*p->at == 'f') return parse_word(p, "false", cJSON_False, node);
    return parse_number(p, node);
}

const cJSON *json_parse_plain(const char *text, const char **end, PlainTree *tree) {
    Parser p = {.at = text, .tree = tree, .node_count = 1};
    tree->nodes[0] = (cJSON){0};
    if (!take(&p, '{') || !parse_object(&p, &tree->nodes[0])) return NULL;
    *end = p.at;
    return &tree->nodes[0];
}
