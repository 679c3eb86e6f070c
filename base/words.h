/* Numbers and words to and from text, alike in every locale. A failure is an ERR_INPUT that quotes the text.
 */
#pragma once

#include "base/error.h"

#include <stddef.h>
#include <stdint.h>

/* Appends to the string in `buffer`, and cuts it short where there is no more room. */
void string_append(char *buffer, size_t size, const char *format, ...) PRINTF_LIKE(3);
/* Appends the fewest digits that read back as `value`. */
void string_append_float(char *buffer, size_t size, float value);

/* Removes white space from both ends, in place. */
char *string_trim(char *text);
/* What follows `prefix`, or NULL where `text` does not begin with it. */
const char *string_after(const char *text, const char *prefix);
/* Whether `word` is one of `words`, which single spaces separate. Letter case does not count. */
bool words_include(const char *words, const char *word);

bool parse_integer(const char *text, int64_t min, int64_t max, int64_t *value, Error *err);
/* Takes "inf", and refuses "nan". */
bool parse_real(const char *text, double *value, Error *err);
/* Finds `text` among `names`, in any letter case. The error lists the names. */
bool parse_choice(const char *text, const char *const *names, int count, int *index, Error *err);
