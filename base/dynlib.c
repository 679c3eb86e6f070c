#include "base/dynlib.h"

#include "base/numbers.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>

static void *open_library(const char *soname, Error *err) {
    static const char *const folders[] = {MMTUNE_CUDA_LIBRARY_DIRS};
    void *library = dlopen(soname, RTLD_LAZY);
    if (library) return library;
    char cause[sizeof err->text], path[PATH_MAX];
    snprintf(cause, sizeof cause, "%s", dlerror());
    for (int i = 0; i < COUNT_OF(folders) && !library; i++) {
        snprintf(path, sizeof path, "%s/%s", folders[i], soname);
        library = dlopen(path, RTLD_LAZY);
    }
    if (!library) error_format(err, ERR_MISSING, "%s", cause);
    return library;
}

bool dynlib_load(const char *soname, const char *const *names, void *table, Error *err) {
    void *library = open_library(soname, err);
    if (!library) return false;
    for (size_t i = 0; names[i]; i++) {
        void *function = dlsym(library, names[i]);
        if (!function) return error_set(err, ERR_MISSING, "%s is too old: it has no %s", soname, names[i]);
        memcpy((char *)table + i * sizeof function, &function, sizeof function);
    }
    return true;
}
