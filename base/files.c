#include "base/files.h"

#include "base/words.h"

#include <dirent.h>
#include <errno.h>
#include <fnmatch.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define UNFINISHED ".unfinished-"

bool file_failed(Error *err, const char *action, const char *path) {
    return error_set(err, ERR_SYSTEM, "cannot %s %s: %s", action, path, strerror(errno));
}

static bool copy_stream(FILE *from, FILE *to, const char *path, size_t limit_bytes, Error *err) {
    char block[1 << 16];
    size_t total = 0;
    for (size_t got; (got = fread(block, 1, sizeof block, from)) > 0;) {
        if ((total += got) > limit_bytes)
            return error_set(err, ERR_INPUT, "%s is larger than the limit of %zu bytes", path, limit_bytes);
        if (fwrite(block, 1, got, to) != got) return file_failed(err, "hold", path);
    }
    return !ferror(from) || file_failed(err, "read", path);
}

char *file_read(const char *path, size_t limit_bytes, size_t *size, Error *err) {
    char *data = NULL;
    FILE *from = fopen(path, "rbe");
    FILE *to = from ? open_memstream(&data, size) : NULL;
    bool ok = to ? copy_stream(from, to, path, limit_bytes, err) : file_failed(err, "read", path);
    if (to && fclose(to) != 0 && ok) ok = file_failed(err, "hold", path);
    if (from) fclose(from);
    if (ok) return data;
    free(data);
    return NULL;
}

bool file_write_atomic(const char *path, const void *data, size_t size, Durability durability, Error *err) {
    char resolved[PATH_MAX], temporary[PATH_MAX + 64];
    const char *target = realpath(path, resolved) ? resolved : path;
    struct stat old;
    bool exists = stat(target, &old) == 0;
    if (exists && !S_ISREG(old.st_mode))
        return error_set(err, ERR_SYSTEM, "cannot write %s: it is not a regular file", path);

    /* The host tells apart writers on a shared file system. */
    char host[17] = "";
    gethostname(host, sizeof host - 1);
    snprintf(temporary, sizeof temporary, "%s" UNFINISHED "%s-%d.tmp", target, host, gettid());
    FILE *file = fopen(temporary, "wbe");
    if (!file) return file_failed(err, "write", path);
    bool ok = (!exists || fchmod(fileno(file), old.st_mode & 0777) == 0) &&
              fwrite(data, 1, size, file) == size && fflush(file) == 0 &&
              (durability == FILE_DISPOSABLE || fsync(fileno(file)) == 0);
    ok = fclose(file) == 0 && ok && rename(temporary, target) == 0;
    if (ok) return true;
    file_failed(err, "write", path);
    unlink(temporary);
    return false;
}

void file_remove_unfinished(const char *path) {
    char resolved[PATH_MAX];
    if (!realpath(path, resolved)) return;
    char *name = strrchr(resolved, '/');
    *name++ = '\0';
    DIR *folder = opendir(resolved[0] ? resolved : "/");
    if (!folder) return;
    for (const struct dirent *file; (file = readdir(folder));) {
        const char *suffix = string_after(file->d_name, name);
        if (suffix && fnmatch(UNFINISHED "*-[0-9]*.tmp", suffix, 0) == 0)
            unlinkat(dirfd(folder), file->d_name, 0);
    }
    closedir(folder);
}

bool directory_create(const char *path, Error *err) {
    char prefix[PATH_MAX];
    size_t length = strlen(path);
    if (length == 0 || length >= sizeof prefix)
        return error_set(err, ERR_INPUT, "a folder's path must have 1 to %d characters", PATH_MAX - 1);
    for (size_t end = 1; end <= length; end++) {
        if (path[end] != '/' && path[end] != '\0') continue;
        snprintf(prefix, end + 1, "%s", path);
        if (mkdir(prefix, 0777) != 0 && errno != EEXIST) return file_failed(err, "create", prefix);
    }
    return true;
}
