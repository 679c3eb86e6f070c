/* Running the built programs from a test, in a scratch folder. */
#pragma once

#include "base/error.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

/* Group fixtures: a new, empty working directory, and its removal. */
int scratch_enter(void **state);
int scratch_leave(void **state);

typedef struct {
    int status;
    char output[16384]; /* stdout and stderr together */
} ShellResult;

/* $MMTUNE_BUILD is first on the PATH. */
ShellResult shell(const char *format, ...) PRINTF_LIKE(1);

void expect_text(const char *text, const char *part, bool present, const char *file, int line);
#define assert_contains(text, part) expect_text(text, part, true, __FILE__, __LINE__)
#define assert_lacks(text, part) expect_text(text, part, false, __FILE__, __LINE__)
