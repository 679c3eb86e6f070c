#include "base/text.h"

#include <errno.h>
#include <iconv.h>
#include <stdlib.h>
#include <string.h>

bool text_open(Text *text, Error *err) {
    *text = (Text){0};
    text->out = open_memstream(&text->data, &text->size);
    return text->out || error_set(err, ERR_SYSTEM, "out of memory");
}

bool text_finish(Text *text, Error *err) {
    return (fflush(text->out) == 0 && !ferror(text->out)) || error_set(err, ERR_SYSTEM, "out of memory");
}

void text_close(Text *text) {
    fclose(text->out);
    free(text->data);
}

bool text_save(Text *text, const char *path, Durability durability, Error *err) {
    bool ok = text_finish(text, err) && file_write_atomic(path, text->data, text->size, durability, err);
    text_close(text);
    return ok;
}

size_t utf8_valid_length(const char *text) {
    char *from = (char *)text, wide[1024], *to;
    size_t left = strlen(text), room;
    iconv_t decoder = iconv_open("WCHAR_T", "UTF-8");
    do
        to = wide, room = sizeof wide;
    while (iconv(decoder, &from, &left, &to, &room) == (size_t)-1 && errno == E2BIG);
    iconv_close(decoder);
    return (size_t)(from - text);
}
