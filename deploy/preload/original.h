/* Reaching the libraries that the preload library stands in front of. */
#pragma once

#include "base/dynlib.h"

#define EXPORTED __attribute__((visibility("default")))

#define ORIGINALS_FIND(library, FUNCTIONS, table)                                                            \
    originals_find(library, (const char *const[]){FUNCTIONS(DYNLIB_NAME) 0}, table)

/* Fills `table` from the "libcublas" or "libcublasLt" that the program has loaded, and loads none itself. A
 * function that is not there is left NULL, and then the result is false. */
bool originals_find(const char *library, const char *const *names, void *table);

/* Set while a call is inside an original. What cuBLAS then asks of cuBLASLt is not the program's call. */
extern _Thread_local bool inside_original;

#define CALL_ORIGINAL(status, function, ...)                                                                 \
    do {                                                                                                     \
        bool was_inside = inside_original;                                                                   \
        inside_original = true;                                                                              \
        (status) = (function) ? (function)(__VA_ARGS__) : CUBLAS_STATUS_NOT_INITIALIZED;                     \
        inside_original = was_inside;                                                                        \
    } while (0)
