#include "deploy/tally.h"

#include "base/numbers.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

const char *const unread_reasons[UNREAD_COUNT] = {
    [UNREAD_TYPES] = "types that mmtune does not compute",
    [UNREAD_MATH] = "another compute type, math mode or algorithm",
    [UNREAD_SCALARS] = "alpha and beta on the device, or alpha = 0",
    [UNREAD_SHAPE] = "empty, invalid or unusual sizes, layouts or pointers",
    [UNREAD_EPILOGUE] = "an epilogue or scaling that mmtune does not have",
    [UNREAD_SETTING] = "a handle or descriptor setting that mmtune does not handle",
    [UNREAD_OVERFLOW] = "more distinct problems than the limit of 1048576",
};

static Tally *map_tally(int file) {
    void *memory = mmap(NULL, sizeof(Tally), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_NORESERVE, file, 0);
    return memory == MAP_FAILED ? NULL : memory;
}

Tally *tally_create(char path[64], Error *err) {
    int file = memfd_create("mmtune-tally", MFD_CLOEXEC);
    Tally *tally = file >= 0 && ftruncate(file, sizeof *tally) == 0 ? map_tally(file) : NULL;
    if (tally) {
        snprintf(path, 64, "/proc/%d/fd/%d", getpid(), file);
        return tally;
    }
    error_format(err, ERR_SYSTEM, "cannot create shared memory for the counts: %s", strerror(errno));
    if (file >= 0) close(file);
    return NULL;
}

Tally *tally_attach(const char *path) {
    /* A program may outlive the command, whose process ID may then be reused. */
    char target[32] = "";
    if (readlink(path, target, sizeof target - 1) < 0 || !strstr(target, "memfd:mmtune-tally")) return NULL;
    int file = open(path, O_RDWR | O_CLOEXEC);
    if (file < 0) return NULL;
    Tally *tally = map_tally(file);
    close(file);
    return tally;
}

TallyRow *tally_add(Tally *tally, const Problem *problem) {
    long long index = tally->row_count++;
    if (index >= TALLY_MAX_ROWS) return NULL;
    TallyRow *row = &tally->rows[index];
    row->problem = *problem;
    row->ready = true;
    return row;
}

static int by_problem(const void *a, const void *b) {
    return problem_compare(&((const TallyRow *)a)->problem, &((const TallyRow *)b)->problem);
}

static int by_calls(const void *left, const void *right) {
    const TallyRow *a = left, *b = right;
    long long more = (b->taken + b->passed) - (a->taken + a->passed);
    return more ? (more > 0 ? 1 : -1) : by_problem(a, b);
}

TallyRow *tally_merge(const Tally *tally, int *count, Error *err) {
    long long used = tally->row_count;
    used = MIN(used, TALLY_MAX_ROWS);
    TallyRow *rows = calloc((size_t)used + 1, sizeof *rows);
    if (!rows) return error_format(err, ERR_SYSTEM, "out of memory"), NULL;
    size_t ready = 0, merged = 0;
    for (long long i = 0; i < used; i++)
        if (tally->rows[i].ready) rows[ready++] = tally->rows[i];
    qsort(rows, ready, sizeof *rows, by_problem);
    for (size_t i = 0; i < ready; i++) {
        if (merged == 0 || by_problem(&rows[merged - 1], &rows[i]) != 0) {
            rows[merged++] = rows[i];
            continue;
        }
        TallyRow *sum = &rows[merged - 1];
        sum->taken += rows[i].taken;
        sum->passed += rows[i].passed;
        if (!sum->reason[0]) memcpy(sum->reason, rows[i].reason, sizeof sum->reason);
    }
    qsort(rows, merged, sizeof *rows, by_calls);
    *count = (int)merged;
    return rows;
}
