/* Text built up in memory with fprintf. */
#pragma once

#include "base/error.h"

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
