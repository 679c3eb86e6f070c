#include "base/text.h"

#include <stdlib.h>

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
