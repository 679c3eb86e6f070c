/* The parent's side of a worker: starting it, asking it, and replacing it. */
#include "measure/mailbox.h"

#include "base/clock.h"
#include "base/numbers.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

/* A worker times its own waits. This is for one that is stuck inside the driver. */
static const double silence_limit_s = 300, silence_over_floor = 1e5;

const char *const phase_names[PHASE_COUNT] = {"start",    "open",   "load", "check",   "screen",
                                              "baseline", "verify", "race", "counters"};

struct Worker {
    Mailbox *mailbox;
    int mailbox_fd, socket;
    pid_t process;     /* 0 while there is none */
    bool has_reported; /* this process has sent its info */
    bool has_problem;  /* the caller has opened one */
    bool is_open;      /* and so has this process */
};

static bool system_error(Error *err, const char *call, int code) {
    return error_set(err, ERR_SYSTEM, "starting a GPU worker: %s: %s", call, strerror(code));
}

/* A process group of its own keeps Ctrl-C from it, and what its libraries print stays out of our data. */
static int spawn_self(Worker *worker, int socket) {
    posix_spawn_file_actions_t files;
    posix_spawnattr_t attributes;
    posix_spawn_file_actions_init(&files);
    posix_spawn_file_actions_adddup2(&files, socket, WORKER_SOCKET_FD);
    posix_spawn_file_actions_adddup2(&files, worker->mailbox_fd, WORKER_MAILBOX_FD);
    posix_spawn_file_actions_adddup2(&files, STDERR_FILENO, STDOUT_FILENO);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);
    char *arguments[] = {program_invocation_name, WORKER_ARGUMENT, NULL};
    int code = posix_spawn(&worker->process, "/proc/self/exe", &files, &attributes, arguments, environ);
    posix_spawn_file_actions_destroy(&files);
    posix_spawnattr_destroy(&attributes);
    return code;
}

static bool spawn(Worker *worker, Error *err) {
    int sockets[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, sockets) != 0)
        return system_error(err, "socketpair", errno);
    worker->mailbox->health = (Health){.suspect = NO_SUSPECT};
    worker->has_reported = worker->is_open = false;
    worker->socket = sockets[0];
    int code = spawn_self(worker, sockets[1]);
    close(sockets[1]);
    if (code == 0) return true;
    close(sockets[0]);
    worker->process = 0;
    return system_error(err, "posix_spawn", code);
}

/* Gives the wait status. Unless it is killed, the worker leaves when it finds the socket closed. */
static int end_process(Worker *worker, bool kill_it) {
    if (kill_it) kill(worker->process, SIGKILL);
    close(worker->socket);
    int status = 0;
    while (waitpid(worker->process, &status, 0) < 0 && errno == EINTR) {
    }
    worker->process = 0;
    return status;
}

static bool create_mailbox(Worker *worker, Error *err) {
    int fd = memfd_create("mmtune-mailbox", MFD_CLOEXEC);
    if (fd < 0) return system_error(err, "memfd_create", errno);
    worker->mailbox_fd = fcntl(fd, F_DUPFD_CLOEXEC, WORKER_MAILBOX_FD + 1);
    close(fd);
    if (worker->mailbox_fd < 0 || ftruncate(worker->mailbox_fd, sizeof(Mailbox)) != 0)
        return system_error(err, "ftruncate", errno);
    void *memory = mmap(NULL, sizeof(Mailbox), PROT_READ | PROT_WRITE, MAP_SHARED, worker->mailbox_fd, 0);
    if (memory == MAP_FAILED) return system_error(err, "mmap", errno);
    worker->mailbox = memory;
    return true;
}

Worker *worker_start(const WorkerOptions *options, Error *err) {
    Worker *worker = calloc(1, sizeof *worker);
    if (!worker) {
        system_error(err, "calloc", ENOMEM);
        return NULL;
    }
    if (create_mailbox(worker, err)) {
        worker->mailbox->options = *options;
        if (spawn(worker, err)) return worker;
    }
    worker_stop(worker);
    return NULL;
}

void worker_stop(Worker *worker) {
    if (!worker) return;
    if (worker->process) end_process(worker, false);
    if (worker->mailbox) munmap(worker->mailbox, sizeof(Mailbox));
    if (worker->mailbox_fd > 0) close(worker->mailbox_fd);
    free(worker);
}

static bool speaks_in_time(const Worker *worker) {
    const Mailbox *box = worker->mailbox;
    double floor_s = worker->is_open ? gpu_floor_us(&box->info.gpu, &box->problem) * 1e-6 : 0;
    struct pollfd readable = {.fd = worker->socket, .events = POLLIN};
    /* Counted in polls, so that time spent suspended does not count. */
    for (int64_t seconds = 0; (double)seconds < silence_limit_s + silence_over_floor * floor_s; seconds++)
        if (poll(&readable, 1, 1000) > 0) return true;
    return false;
}

/* Ends a worker that has died or lost its context; the next request starts another. */
static bool await_reply(Worker *worker, Error *err) {
    Mailbox *box = worker->mailbox;
    bool is_stuck = !speaks_in_time(worker);
    if (!is_stuck && turn_await(worker->socket)) {
        if (box->health.lost) end_process(worker, true);
        if (!box->ok) *err = box->err;
        return box->ok;
    }
    int status = end_process(worker, true);
    box->health.hung = is_stuck;
    if (is_stuck) return error_set(err, ERR_CUDA, "the GPU worker stopped answering");
    if (WIFSIGNALED(status))
        return error_set(err, ERR_CUDA, "the GPU worker died: %s", strsignal(WTERMSIG(status)));
    return error_set(err, ERR_INTERNAL, "the GPU worker exited with status %d", WEXITSTATUS(status));
}

const WorkerInfo *worker_info(Worker *worker, Error *err) {
    if (!worker->process && !spawn(worker, err)) return NULL;
    if (!worker->has_reported) {
        double start = clock_seconds();
        worker->has_reported = await_reply(worker, err);
        worker->mailbox->seconds[PHASE_START] += clock_seconds() - start;
    }
    return worker->has_reported ? &worker->mailbox->info : NULL;
}

static bool exchange(Worker *worker, Request request, Error *err) {
    worker->mailbox->request = request;
    turn_pass(worker->socket); /* if the worker has gone, the reply says so */
    return await_reply(worker, err);
}

/* Brings back a worker, and its problem, if need be. */
static bool ask(Worker *worker, Request request, Error *err) {
    worker->mailbox->health.suspect = NO_SUSPECT;
    if (!worker->has_problem) return error_set(err, ERR_INTERNAL, "the GPU worker has no open problem");
    if (!worker_info(worker, err)) return false;
    worker->is_open = worker->is_open || exchange(worker, REQUEST_OPEN, err);
    return worker->is_open && (request == REQUEST_OPEN || exchange(worker, request, err));
}

bool worker_open(Worker *worker, const Problem *problem, Error *err) {
    worker->mailbox->problem = *problem;
    worker->mailbox->with_baseline = worker->is_open = false;
    worker->has_problem = true;
    worker->has_problem = ask(worker, REQUEST_OPEN, err);
    return worker->has_problem;
}

/* Each failure that can be laid on a trial takes that trial out, so the attempts come to an end. */
static bool ask_until_done(Worker *worker, Request request, Error *err) {
    Mailbox *box = worker->mailbox;
    while (!ask(worker, request, err)) {
        int suspect = box->health.suspect;
        if (suspect < 0 || suspect >= box->count || box->trials[suspect].outcome != OUTCOME_OK) return false;
        Trial *trial = &box->trials[suspect];
        bool by_watchdog = box->options.plan.watchdog && box->health.trapped_late;
        if (by_watchdog) error_prepend(err, "the watchdog trapped");
        trial->outcome = box->health.hung || by_watchdog ? OUTCOME_HANG : OUTCOME_FAULT;
        snprintf(trial->reason, sizeof trial->reason, "%.255s", err->text);
    }
    return true;
}

static bool ask_about(Worker *worker, Request request, Trial *trials, int count, Error *err) {
    Mailbox *box = worker->mailbox;
    for (int first = 0; first < count; first += MAX_CONTENDERS) {
        box->count = MIN(count - first, MAX_CONTENDERS);
        for (int i = 0; i < box->count; i++) {
            Trial *trial = &box->trials[i];
            *trial = trials[first + i];
            trial->outcome = OUTCOME_OK;
            trial->reason[0] = '\0';
            if (request != REQUEST_COUNT) trial->timing = (Timing){0}, trial->samples = 0;
            box->checked[i] = false;
            box->accuracy[i] = (Accuracy){0};
        }
        if (!ask_until_done(worker, request, err)) return false;
        memcpy(trials + first, box->trials, (size_t)box->count * sizeof(Trial));
    }
    return true;
}

bool worker_screen(Worker *worker, Trial *trials, int count, double best_sum_us, Error *err) {
    worker->mailbox->best_sum_us = best_sum_us;
    return ask_about(worker, REQUEST_SCREEN, trials, count, err);
}

bool worker_screen_baseline(Worker *worker, Timing *timing, Error *err) {
    Mailbox *box = worker->mailbox;
    box->with_baseline = ask(worker, REQUEST_BASELINE, err);
    *timing = box->with_baseline ? box->baseline.timing : (Timing){0};
    return box->with_baseline;
}

bool worker_race(Worker *worker, Race *race, Error *err) {
    Mailbox *box = worker->mailbox;
    box->equal_samples = race->equal_samples;
    box->baseline = (Baseline){0};
    box->throttled = false;
    box->count = 0;
    bool ok = race->count > 0 ? ask_about(worker, REQUEST_RACE, race->trials, race->count, err)
                              : ask(worker, REQUEST_RACE, err);
    memcpy(race->accuracy, box->accuracy, sizeof race->accuracy);
    race->baseline = box->baseline;
    race->throttled = box->throttled;
    return ok;
}

bool worker_count_conflicts(Worker *worker, Trial *trials, int count, Error *err) {
    return ask_about(worker, REQUEST_COUNT, trials, count, err);
}

bool worker_check(Worker *worker, Trial *trials, int count, Error *err) {
    return ask_about(worker, REQUEST_CHECK, trials, count, err);
}

double worker_seconds(const Worker *worker, Phase phase) {
    return worker->mailbox->seconds[phase];
}
