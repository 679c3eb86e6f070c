#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>

void error_format(Error *err, ErrorKind kind, const char *format, ...) {
    Error result = {.kind = kind}; /* the arguments may point into *err */
    va_list args;
    va_start(args, format);
    vsnprintf(result.text, sizeof result.text, format, args);
    va_end(args);
    *err = result;
}

void error_prepend(Error *err, const char *format, ...) {
    char context[sizeof err->text];
    va_list args;
    va_start(args, format);
    vsnprintf(context, sizeof context, format, args);
    va_end(args);
    error_format(err, err->kind, "%s: %s", context, err->text);
}
