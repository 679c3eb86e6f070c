/* Text built up in memory with fprintf. */
#pragma once

#include "base/files.h"

#include <stdio.h>

typedef struct {
    FILE *out;
    char *data; /* this and the size hold after text_finish */
    size_t size;
} Text;

/* The Text must stay where it is until it is closed. */
bool text_open(Text *text, Error *err);
/* Fails if memory ran out at any point. */
bool text_finish(Text *text, Error *err);
void text_close(Text *text);
/* Finishes it, writes it with file_write_atomic and closes it. */
bool text_save(Text *text, const char *path, Durability durability, Error *err);

/* The bytes of the mark that some editors put at the start of a UTF-8 file: 3, or 0 where there is none. */
static inline size_t bom_length(const char *text) {
    return text[0] == '\xEF' && text[1] == '\xBB' && text[2] == '\xBF' ? 3 : 0;
}

/* The bytes before the first one that is not valid UTF-8. */
size_t utf8_valid_length(const char *text);
