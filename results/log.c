#include "results/log.h"

#include "base/numbers.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

int log_lock(const char *path, Error *err) {
    for (;;) {
        struct stat held, named;
        int fd = open(path, O_RDWR | O_CREAT | O_APPEND | O_CLOEXEC, 0666);
        bool locked = fd >= 0 && flock(fd, LOCK_EX) == 0 && fstat(fd, &held) == 0;
        /* The last holder may have unlinked it while we waited. */
        if (locked && stat(path, &named) == 0 && named.st_ino == held.st_ino) return fd;
        bool retry = locked || errno == EINTR || errno == ESTALE;
        if (!retry) file_failed(err, fd < 0 ? "write" : "lock", path);
        if (fd >= 0) close(fd);
        if (!retry) return -1;
    }
}

/* The size without what a killed writer left after the last newline; -1 on failure. */
static off_t whole_lines_size(int fd) {
    char block[512];
    off_t end = lseek(fd, 0, SEEK_END);
    while (end > 0) {
        off_t length = MIN(end, (off_t)sizeof block);
        end -= length;
        if (pread(fd, block, (size_t)length, end) != length) return -1;
        const char *newline = memrchr(block, '\n', (size_t)length);
        if (newline) return end + (newline - block) + 1;
    }
    return end;
}

bool log_append(const char *path, const char *lines, Durability durability, Error *err) {
    int fd = log_lock(path, err);
    if (fd < 0) return false;
    off_t size = whole_lines_size(fd);
    bool ok = size >= 0 && ftruncate(fd, size) == 0 && dprintf(fd, "%s", lines) >= 0 &&
              (durability == FILE_DISPOSABLE || fdatasync(fd) == 0);
    if (!ok) file_failed(err, "write", path);
    if (!ok && size >= 0 && ftruncate(fd, size) != 0) file_failed(err, "repair", path);
    return (close(fd) == 0 || file_failed(err, "write", path)) && ok;
}

bool log_read(FILE *file, const char *path, LineVisitor *visit, void *context, Error *err) {
    char line[LOG_MAX_LINE_BYTES];
    /* Stopping at the end of the file keeps a half-written line from being joined to a later one. */
    for (long number = 1; fgets(line, sizeof line, file) && !feof(file); number++) {
        bool ok = strchr(line, '\n') ? visit(line, context, err)
                                     : error_set(err, ERR_INPUT, "not a line of text under 64 KiB");
        if (!ok) return error_context(err, "%s: line %ld", path, number);
    }
    return !ferror(file) || file_failed(err, "read", path);
}
