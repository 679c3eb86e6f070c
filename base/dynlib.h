/* Shared libraries loaded at run time, so that whatever does not need one works without it.
 *
 *     #define NVML_FUNCTIONS(X) X(nvmlInit) X(nvmlShutdown)
 *     typedef struct { NVML_FUNCTIONS(DYNLIB_FIELD) } Nvml;
 *     if (!DYNLIB_LOAD("libnvidia-ml.so.1", NVML_FUNCTIONS, &nvml, err)) return false;
 *     nvml.nvmlInit();
 *
 * Where a header renames a function (to nvmlInit_v2), the field, its uses and the symbol are renamed alike.
 */
#pragma once

#include "base/error.h"

#define STRING_OF(text) #text
#define STRING_OF_EXPANDED(macro) STRING_OF(macro)

#define DYNLIB_FIELD(function) __typeof__(function) *(function);
#define DYNLIB_NAME(function) STRING_OF(function), /* the argument is renamed before it is quoted */
#define DYNLIB_LOAD(soname, FUNCTIONS, table, err)                                                           \
    dynlib_load(soname, (const char *const[]){FUNCTIONS(DYNLIB_NAME) 0}, table, err)

/* Fills `table`, a struct of function pointers, in the order of `names`, which ends with NULL. Looks on the
 * system's search path, then in the CUDA folders that the build found. The library stays loaded. Fails with
 * ERR_MISSING. */
bool dynlib_load(const char *soname, const char *const *names, void *table, Error *err);
