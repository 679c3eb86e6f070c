#include "base/words.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <locale.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void string_append(char *buffer, size_t size, const char *format, ...) {
    size_t length = strlen(buffer);
    va_list args;
    va_start(args, format);
    vsnprintf(buffer + length, size - length, format, args);
    va_end(args);
}

/* A program that loads our libraries may have chosen a locale with a decimal comma. */
static locale_t enter_c_locale(void) {
    return uselocale(newlocale(LC_ALL_MASK, "C", (locale_t)0));
}

static void leave_c_locale(locale_t previous) {
    freelocale(uselocale(previous));
}

void string_append_float(char *buffer, size_t size, float value) {
    char digits[32];
    locale_t previous = enter_c_locale();
    for (int precision = 6; precision <= 9; precision++) {
        snprintf(digits, sizeof digits, "%.*g", precision, (double)value);
        if ((float)strtod(digits, NULL) == value) break;
    }
    leave_c_locale(previous);
    string_append(buffer, size, "%s", digits);
}

char *string_trim(char *text) {
    while (isspace((unsigned char)*text))
        text++;
    for (size_t end = strlen(text); end > 0 && isspace((unsigned char)text[end - 1]); end--)
        text[end - 1] = '\0';
    return text;
}

const char *string_after(const char *text, const char *prefix) {
    size_t length = strlen(prefix);
    return strncmp(text, prefix, length) == 0 ? text + length : NULL;
}

bool words_include(const char *words, const char *word) {
    for (size_t wanted = strlen(word); *words; words += *words == ' ') {
        size_t length = strcspn(words, " ");
        if (length == wanted && strncasecmp(words, word, length) == 0) return true;
        words += length;
    }
    return false;
}

bool parse_integer(const char *text, int64_t min, int64_t max, int64_t *value, Error *err) {
    char *end;
    errno = 0;
    *value = strtoll(text, &end, 10);
    /* Spreadsheets and data frames write 4096.0; 4.000 may mean four thousand. */
    bool whole = *end == '\0' || strcmp(end, ".0") == 0 || strcmp(end, ".00") == 0;
    if (end == text || !whole)
        return error_set(err, ERR_INPUT, "'%.40s' is not a whole number in plain digits", text);
    if (errno != 0 || *value < min || *value > max)
        return error_set(err, ERR_INPUT, "%.40s is not between %" PRId64 " and %" PRId64, text, min, max);
    return true;
}

bool parse_real(const char *text, double *value, Error *err) {
    char *end;
    locale_t previous = enter_c_locale();
    *value = strtod(text, &end);
    leave_c_locale(previous);
    if (end == text || *end != '\0' || isnan(*value))
        return error_set(err, ERR_INPUT, "'%.40s' is not a number", text);
    return true;
}

bool parse_choice(const char *text, const char *const *names, int count, int *index, Error *err) {
    for (int i = 0; i < count; i++) {
        if (strcasecmp(text, names[i]) != 0) continue;
        *index = i;
        return true;
    }
    error_format(err, ERR_INPUT, "'%.40s' is not one of", text);
    for (int i = 0; i < count; i++)
        string_append(err->text, sizeof err->text, "%s %s", i ? "," : "", names[i]);
    return false;
}
