/* Whole-file reads, and writes that leave either the old file or the new one. */
#pragma once

#include "base/error.h"

#include <stddef.h>

/* The contents followed by a NUL, for the caller to free. A file over `limit_bytes` is refused. */
char *file_read(const char *path, size_t limit_bytes, size_t *size, Error *err);

/* FILE_DURABLE reaches the disk before it replaces the old file; FILE_DISPOSABLE is for what can be remade.
 */
typedef enum { FILE_DURABLE, FILE_DISPOSABLE } Durability;

/* Keeps an existing file's permissions, and writes through a symbolic link. */
bool file_write_atomic(const char *path, const void *data, size_t size, Durability durability, Error *err);

/* Deletes what killed writers of an existing file left beside it. Only for a caller that has locked out every
 * other writer. */
void file_remove_unfinished(const char *path);

/* Like mkdir -p. */
bool directory_create(const char *path, Error *err);

/* Reports "cannot ACTION PATH: " and errno's text, and gives false. */
bool file_failed(Error *err, const char *action, const char *path);
