/* Shares a budget among the problems that are left. What one leaves unspent goes to the rest. */
#pragma once

#include "engine/gpu.h"

typedef struct {
    int problems;
    double weight;
} Backlog;

/* What a problem costs its workload: its calls times the least that each can take. */
static inline double budget_weight(const Gpu *gpu, const Problem *problem, int64_t calls) {
    return (double)(calls > 1 ? calls : 1) * gpu_floor_us(gpu, problem);
}

/* Every problem first gets enough for an ordinary search, or an equal part if there is not that much. The
 * surplus goes by weight. */
static inline double budget_share(const Backlog *backlog, double weight, double seconds) {
    const double ordinary_seconds = 1.5;
    double surplus = seconds - ordinary_seconds * backlog->problems;
    if (surplus <= 0 || backlog->problems == 1) return seconds / backlog->problems;
    return ordinary_seconds + surplus * (weight < backlog->weight ? weight / backlog->weight : 1);
}
