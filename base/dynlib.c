#include "base/dynlib.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>

static void *open_library(const char *soname, Error *err) {
    void *library = dlopen(soname, RTLD_LAZY);
    if (library) return library;
    error_format(err, ERR_MISSING, "cannot load %s", dlerror());
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", MMTUNE_CUDA_LIBRARY_DIR, soname);
    return dlopen(path, RTLD_LAZY);
}

bool dynlib_load(const char *soname, const char *const *names, void *table, Error *err) {
    Error absent;
    void *library = open_library(soname, &absent);
    if (!library) return error_set(err, absent.kind, "%s", absent.text);
    for (size_t i = 0; names[i]; i++) {
        void *function = dlsym(library, names[i]);
        if (!function) return error_set(err, ERR_MISSING, "%s is too old: it has no %s", soname, names[i]);
        memcpy((char *)table + i * sizeof function, &function, sizeof function);
    }
    return true;
}
