#include "cli/preloaded.h"

#include "base/numbers.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static const char LIBRARY[] = "libmmtune_preload.so";

bool preloaded_check_usage(const CommandLine *line, int before, Error *err) {
    return (line->before_dashes == before && line->count > before) ||
           error_set(err, ERR_USAGE, "usage: mmtune %s %s", line->command->name, line->command->usage);
}

/* Beside the executable in a build folder, or where it is installed. */
static bool find_library(char path[PATH_MAX], Error *err) {
    char executable[PATH_MAX], candidate[2 * PATH_MAX];
    if (!realpath("/proc/self/exe", executable))
        return error_set(err, ERR_SYSTEM, "cannot resolve /proc/self/exe: %s", strerror(errno));
    const char *folder = dirname(executable), *places[] = {".", MMTUNE_BIN_TO_LIB};
    for (int i = 0; i < COUNT_OF(places); i++) {
        snprintf(candidate, sizeof candidate, "%s/%s/%s", folder, places[i], LIBRARY);
        if (realpath(candidate, path)) return true;
    }
    return error_set(err, ERR_MISSING, "%s is neither in %s nor in %s from there", LIBRARY, folder,
                     places[1]);
}

static bool set_environment(const char *tally_path, const char *tuned_path, Error *err) {
    char library[PATH_MAX];
    if (!find_library(library, err)) return false;
    /* LD_PRELOAD has no quoting, so such a path goes by way of a descriptor that stays open. */
    if (strpbrk(library, " :"))
        snprintf(library, sizeof library, "/proc/%d/fd/%d", getpid(), open(library, O_RDONLY | O_CLOEXEC));
    const char *others = getenv("LD_PRELOAD");
    char *list;
    if (asprintf(&list, "%s%s%s", others ? others : "", others ? ":" : "", library) < 0)
        return error_set(err, ERR_SYSTEM, "out of memory");
    bool ok = setenv("LD_PRELOAD", list, 1) == 0 && setenv(TALLY_VARIABLE, tally_path, 1) == 0 &&
              (tuned_path ? setenv(TUNED_VARIABLE, tuned_path, 1) : unsetenv(TUNED_VARIABLE)) == 0;
    free(list);
    return ok || error_set(err, ERR_SYSTEM, "cannot set the environment: %s", strerror(errno));
}

/* Signals that would end mmtune go to the program instead, so that the counts are still reported. */
static bool spawn_and_wait(char **command, int *exit_status, Error *err) {
    static const int forwarded[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGUSR1, SIGUSR2, SIGCHLD};
    sigset_t awaited, before;
    sigemptyset(&awaited);
    for (int i = 0; i < COUNT_OF(forwarded); i++)
        sigaddset(&awaited, forwarded[i]);
    signal(SIGCHLD, SIG_DFL); /* were it ignored, there would be no status to wait for */
    sigprocmask(SIG_BLOCK, &awaited, &before);

    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &before);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
    pid_t child;
    int failure = posix_spawnp(&child, command[0], NULL, &attributes, command, environ);
    posix_spawnattr_destroy(&attributes);
    if (failure) return error_set(err, ERR_MISSING, "cannot run %s: %s", command[0], strerror(failure));

    int status = 0;
    while (waitpid(child, &status, WNOHANG) == 0) {
        siginfo_t info;
        int received = sigwaitinfo(&awaited, &info);
        /* The terminal has sent its own signals to the program already. */
        if (received > 0 && received != SIGCHLD && info.si_code != SI_KERNEL) kill(child, received);
    }
    *exit_status = WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
    return true;
}

bool preloaded_run(CommandLine *line, const char *tuned_path, CallCounts *counts, Error *err) {
    char tally_path[64];
    const Tally *tally = tally_create(tally_path, err);
    if (!tally || !set_environment(tally_path, tuned_path, err) ||
        !spawn_and_wait(line->arguments + line->before_dashes, &line->exit_status, err))
        return false;
    *counts = (CallCounts){0};
    counts->rows = tally_merge(tally, &counts->row_count, err);
    if (!counts->rows) return false;
    for (int i = 0; i < counts->row_count; i++) {
        counts->taken += counts->rows[i].taken;
        counts->passed += counts->rows[i].passed;
    }
    for (int i = 0; i < UNREAD_COUNT; i++)
        counts->passed += counts->unread[i] = tally->unread[i];
    return true;
}

void report_unread(const CallCounts *counts) {
    for (int i = 0; i < UNREAD_COUNT; i++)
        if (counts->unread[i])
            fprintf(stderr, "mmtune: %lld calls had %s\n", counts->unread[i], unread_reasons[i]);
}
