/* Data files compiled in by embed_files (cmake/Embed.cmake). Declare `extern const EmbeddedFile TABLE[]`. */
#pragma once

#include <stddef.h>
#include <string.h>

typedef struct {
    const char *name; /* without its folder; NULL ends a table */
    const char *text; /* followed by a NUL */
    size_t size;
} EmbeddedFile;

static inline const EmbeddedFile *embedded_find(const EmbeddedFile *table, const char *name) {
    for (; table->name; table++)
        if (strcmp(table->name, name) == 0) return table;
    return NULL;
}
