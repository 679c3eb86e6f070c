/* What a worker and its parent share. They take turns on this memory, and pass the turn as one byte on a
 * socket, whose closing tells each that the other has gone. What a worker wrote before a crash is still here
 * after it. */
#pragma once

#include "measure/timing.h"
#include "measure/worker.h"

#include <errno.h>
#include <sys/socket.h>

#define WORKER_ARGUMENT "--gpu-worker"

/* Where a worker finds the two. */
enum { WORKER_SOCKET_FD = 0, WORKER_MAILBOX_FD = 3 };

/* A new worker first sends `info` unasked. */
typedef enum {
    REQUEST_OPEN,
    REQUEST_SCREEN,
    REQUEST_BASELINE,
    REQUEST_RACE,
    REQUEST_COUNT,
    REQUEST_CHECK
} Request;

typedef struct {
    WorkerOptions options;
    WorkerInfo info;

    Request request;
    Problem problem;
    int count;
    Trial trials[MAX_CONTENDERS]; /* those whose outcome is not ok are passed over */
    bool checked[MAX_CONTENDERS]; /* so that a second attempt does not start from the beginning */
    double best_sum_us;
    bool equal_samples, with_baseline;

    bool ok;
    Error err;
    Health health;
    Accuracy accuracy[MAX_CONTENDERS];
    Baseline baseline;
    bool throttled;
    double seconds[PHASE_COUNT];
} Mailbox;

static inline bool turn_pass(int socket) {
    return send(socket, "", 1, MSG_NOSIGNAL) == 1;
}

static inline bool turn_await(int socket) {
    char byte = 0;
    ssize_t received = 0;
    do
        received = recv(socket, &byte, 1, 0);
    while (received < 0 && errno == EINTR);
    return received == 1;
}
