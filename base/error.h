/* How every library reports failure: return false (or NULL) and describe the cause in an Error. */
#pragma once

#include <stdbool.h>

typedef enum {
    ERR_NONE,
    ERR_USAGE,       /* the command line is wrong */
    ERR_INPUT,       /* a file or argument is malformed */
    ERR_UNSUPPORTED, /* well formed, but nothing here can run it */
    ERR_ILLEGAL,     /* this config cannot serve this problem; a search goes on */
    ERR_MISSING,     /* no GPU, or a library or program is not installed */
    ERR_SYSTEM,      /* the operating system refused: disk, memory, permissions */
    ERR_CUDA,        /* a CUDA library failed */
    ERR_INTERNAL,    /* a bug in mmtune */
} ErrorKind;

typedef struct {
    ErrorKind kind;
    char text[512];
} Error;

#define PRINTF_LIKE(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))

void error_format(Error *err, ErrorKind kind, const char *format, ...) PRINTF_LIKE(3);
void error_prepend(Error *err, const char *format, ...) PRINTF_LIKE(2);

/* Both give false, so that `return error_set(...)` fails a function in one line. They are macros so that
 * compilers and analysers see the false. */
#define error_set(...) (error_format(__VA_ARGS__), error_false())
/* Puts "CONTEXT: " before the text. */
#define error_context(...) (error_prepend(__VA_ARGS__), error_false())

static inline bool error_false(void) {
    return false;
}
