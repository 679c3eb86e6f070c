/* Memory that is freed all at once. An arena reserves its address range up front and pages are touched only
 * when used, so creating one can fail and allocating from one cannot. */
#pragma once

#include "base/error.h"

#include <stddef.h>

typedef struct Arena Arena;

Arena *arena_create(size_t capacity_bytes, Error *err);
void arena_destroy(Arena *arena);
/* Asks for fewer page faults, for an arena that may fill many megabytes. The system may decline. */
void arena_use_huge_pages(Arena *arena);

/* Zeroed, aligned for any type. Outgrowing the capacity is a bug, and asserts. */
void *arena_alloc(Arena *arena, size_t bytes) __attribute__((returns_nonnull));
char *arena_printf(Arena *arena, const char *format, ...) PRINTF_LIKE(2);

#define ARENA_NEW(arena, type, count) ((type *)arena_alloc(arena, sizeof(type) * (size_t)(count)))
