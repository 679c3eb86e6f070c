#include "deploy/preload/original.h"

#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

enum { NEWEST_MAJOR = 16, OLDEST_MAJOR = 11 };

_Thread_local bool inside_original;

/* PyTorch loads cuBLAS privately, where RTLD_NEXT does not look. */
static void *loaded_library(const char *library) {
    for (int major = NEWEST_MAJOR; major >= OLDEST_MAJOR; major--) {
        char soname[32];
        snprintf(soname, sizeof soname, "%s.so.%d", library, major);
        void *handle = dlopen(soname, RTLD_LAZY | RTLD_NOLOAD);
        if (handle) return handle;
    }
    return NULL;
}

bool originals_find(const char *library, const char *const *names, void *table) {
    void *handle = loaded_library(library);
    bool all = true;
    for (size_t i = 0; names[i]; i++) {
        void *function = dlsym(RTLD_NEXT, names[i]);
        if (!function && handle) function = dlsym(handle, names[i]);
        memcpy((char *)table + i * sizeof function, &function, sizeof function);
        all = all && function;
    }
    return all;
}
