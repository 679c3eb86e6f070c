#include "tests/support/shell.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static char scratch[32];

int scratch_enter(void **state) {
    (void)state;
    snprintf(scratch, sizeof scratch, "/tmp/mmtune-test-XXXXXX");
    return getenv("MMTUNE_BUILD") && mkdtemp(scratch) ? chdir(scratch) : -1;
}

int scratch_leave(void **state) {
    (void)state;
    return chdir("/") == 0 ? shell("rm -r %s", scratch).status : -1;
}

ShellResult shell(const char *format, ...) {
    char command[4096] = "exec 2>&1; PATH=\"$MMTUNE_BUILD:$PATH\"; ";
    size_t used = strlen(command);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(command + used, sizeof command - used, format, arguments);
    va_end(arguments);
    FILE *pipe = popen(command, "r"); /* NOLINT(cert-env33-c): the commands are the tests' own */
    assert_non_null(pipe);
    ShellResult result;
    result.output[fread(result.output, 1, sizeof result.output - 1, pipe)] = '\0';
    int status = pclose(pipe);
    result.status = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
    return result;
}

void expect_text(const char *text, const char *part, bool present, const char *file, int line) {
    if ((strstr(text, part) != NULL) == present) return;
    fprintf(stderr, "%s \"%s\" in:\n%s\n", present ? "expected" : "did not expect", part, text);
    _fail(file, line);
}
