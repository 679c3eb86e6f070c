#include "base/arena.h"

#include "base/numbers.h"

#include <assert.h>
#include <errno.h>
#include <stdalign.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

struct Arena {
    size_t capacity, used;
};

Arena *arena_create(size_t capacity_bytes, Error *err) {
    Arena *arena = mmap(NULL, capacity_bytes, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (arena == MAP_FAILED) {
        error_format(err, ERR_SYSTEM, "cannot reserve %zu bytes: %s", capacity_bytes, strerror(errno));
        return NULL;
    }
    *arena = (Arena){.capacity = capacity_bytes, .used = sizeof *arena};
    return arena;
}

void arena_destroy(Arena *arena) {
    if (arena) munmap(arena, arena->capacity);
}

void arena_use_huge_pages(Arena *arena) {
    madvise(arena, arena->capacity, MADV_HUGEPAGE);
}

void *arena_alloc(Arena *arena, size_t bytes) {
    size_t start = ROUND_UP(arena->used, alignof(max_align_t));
    assert(start <= arena->capacity && bytes <= arena->capacity - start);
    arena->used = start + bytes;
    return (char *)arena + start;
}

char *arena_printf(Arena *arena, const char *format, ...) {
    va_list args;
    va_start(args, format);
    size_t size = (size_t)vsnprintf(NULL, 0, format, args) + 1;
    va_end(args);
    char *text = arena_alloc(arena, size);
    va_start(args, format);
    vsnprintf(text, size, format, args);
    va_end(args);
    return text;
}
