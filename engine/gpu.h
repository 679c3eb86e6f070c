/* A GPU's limits and rates, as data: queried from a device, or named where there is none. */
#pragma once

#include "problems/problem.h"

typedef struct {
    char model[64]; /* as the driver names it: "NVIDIA H100 80GB HBM3" */
    int arch;       /* compute capability: 90 is sm_90 */
    int sm_count;
    int smem_per_block, smem_per_sm; /* bytes; each resident block also takes 1 KiB of the second */
    int threads_per_sm;
    int64_t l2_bytes, memory_bytes;
    double clock_mhz;
    double dram_tb_per_s;              /* attainable, as the floor counts it */
    double tensor_tflops, fp32_tflops; /* dense 16-bit, attainable; CUDA cores */
} Gpu;

/* "h100", "h200", "a100", ...; an unknown name's error lists the known ones. */
bool gpu_named(const char *name, Gpu *gpu, Error *err);

/* Whose clusters, with their shared memory, kernels here use: Hopper's and datacenter Blackwell's. */
static inline bool gpu_has_clusters(int arch) {
    return arch / 10 == 9 || arch / 10 == 10;
}

/* The attainable rate of arithmetic at this problem's precision. */
double gpu_peak_tflops(const Gpu *gpu, const Problem *problem);
/* 1 us + max(bytes / bandwidth, flops / peak): a time that no kernel beats by much. */
double gpu_floor_us(const Gpu *gpu, const Problem *problem);

/* Sets the three rates of a queried device: the known model's, or else estimates from its other fields. */
void gpu_set_rates(Gpu *gpu, double peak_dram_tb_per_s);

/* Completes a GPU read from a file with the limits, and any missing rates, of the known one most like it. */
bool gpu_restore_limits(Gpu *gpu, Error *err);
