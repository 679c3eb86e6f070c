/* The GPUs known by name, and the floor. */
#include "engine/gpu.h"

#include "base/numbers.h"

#include <math.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

#define KIB(count) ((count)*1024)
#define MIB(count) ((int64_t)(count) << 20)

/* The H100's rates are what its best kernels reach. The others' are estimates from data sheets. */
static const struct {
    const char *name;
    Gpu gpu;
} known[] = {
    /* clang-format off */
    /*            model                     arch SMs  shared: block, SM   threads L2      memory       MHz   TB/s  tensor fp32 */
    {"h100",    {"NVIDIA H100 80GB HBM3",   90,  132, KIB(227), KIB(228), 2048, MIB(50),  MIB(81080),  1980, 3.2,  830,  67}},
    {"h200",    {"NVIDIA H200",             90,  132, KIB(227), KIB(228), 2048, MIB(60),  MIB(143160), 1980, 4.6,  830,  67}},
    {"b200",    {"NVIDIA B200",             100, 148, KIB(227), KIB(228), 2048, MIB(126), MIB(182630), 1965, 7.3,  1850, 74}},
    {"a100",    {"NVIDIA A100-SXM4-80GB",   80,  108, KIB(163), KIB(164), 2048, MIB(40),  MIB(81150),  1410, 1.94, 312,  19.5}},
    {"a10",     {"NVIDIA A10",              86,  72,  KIB(99),  KIB(100), 1536, MIB(6),   MIB(22590),  1695, 0.57, 125,  31.2}},
    {"l40s",    {"NVIDIA L40S",             89,  142, KIB(99),  KIB(100), 1536, MIB(96),  MIB(45460),  2520, 0.82, 362,  91.6}},
    {"rtx3090", {"NVIDIA GeForce RTX 3090", 86,  82,  KIB(99),  KIB(100), 1536, MIB(6),   MIB(24120),  1695, 0.89, 71,   35.6}},
    {"rtx4090", {"NVIDIA GeForce RTX 4090", 89,  128, KIB(99),  KIB(100), 1536, MIB(72),  MIB(24080),  2520, 0.96, 165,  82.6}},
    {"rtx5090", {"NVIDIA GeForce RTX 5090", 120, 170, KIB(99),  KIB(100), 1536, MIB(96),  MIB(32110),  2407, 1.7,  210,  105}},
    /* clang-format on */
};

bool gpu_named(const char *name, Gpu *gpu, Error *err) {
    char names[COUNT_OF(known) * 16];
    size_t length = 0;
    for (int i = 0; i < COUNT_OF(known); i++) {
        if (strcasecmp(name, known[i].name) == 0) {
            *gpu = known[i].gpu;
            return true;
        }
        length += (size_t)snprintf(names + length, sizeof names - length, i ? ", %s" : "%s", known[i].name);
    }
    return error_set(err, ERR_USAGE, "unknown GPU '%.64s'; the known ones are %s", name, names);
}

/* Dense 16-bit, for one SM. Hopper and datacentre Blackwell cannot hold their boost clock under that load. */
static double tensor_flops_per_clock(int arch) {
    const double sustained = 0.78;
    if (arch == 80 || arch == 87) return 2048;
    if (arch == 90) return 4096 * sustained;
    return arch / 10 == 10 ? 8192 * sustained : 1024;
}

/* The known GPU of the same model, or else the first of the same architecture, or else NULL. */
static const Gpu *closest_known(const Gpu *gpu) {
    const Gpu *closest = NULL;
    for (int i = 0; i < COUNT_OF(known); i++)
        if (known[i].gpu.arch == gpu->arch && (!closest || strcmp(known[i].gpu.model, gpu->model) == 0))
            closest = &known[i].gpu;
    return closest;
}

static void copy_rates(const Gpu *from, Gpu *to) {
    to->dram_tb_per_s = from->dram_tb_per_s;
    to->tensor_tflops = from->tensor_tflops;
    to->fp32_tflops = from->fp32_tflops;
}

void gpu_set_rates(Gpu *gpu, double peak_dram_tb_per_s) {
    double tera_sm_clocks = gpu->sm_count * gpu->clock_mhz * 1e-6;
    gpu->dram_tb_per_s = 0.95 * peak_dram_tb_per_s;
    gpu->tensor_tflops = tera_sm_clocks * tensor_flops_per_clock(gpu->arch);
    gpu->fp32_tflops = tera_sm_clocks * (gpu->arch <= 80 ? 128 : 256);
    const Gpu *like = closest_known(gpu);
    if (like && strcmp(like->model, gpu->model) == 0 && like->sm_count == gpu->sm_count)
        copy_rates(like, gpu);
}

bool gpu_restore_limits(Gpu *gpu, Error *err) {
    const Gpu *like = closest_known(gpu);
    if (!like)
        return error_set(err, ERR_UNSUPPORTED, "the limits of sm_%d are unknown without such a GPU",
                         gpu->arch);
    Gpu restored = *like;
    memcpy(restored.model, gpu->model, sizeof restored.model);
    if (gpu->sm_count > 0) restored.sm_count = gpu->sm_count;
    if (gpu->dram_tb_per_s > 0 && gpu->tensor_tflops > 0 && gpu->fp32_tflops > 0) copy_rates(gpu, &restored);
    *gpu = restored;
    return true;
}

double gpu_peak_tflops(const Gpu *gpu, const Problem *problem) {
    const double fp8_speedup = 1600.0 / 830; /* as reached on the H100 */
    if (problem->kind == PROBLEM_REDUCTION) return gpu->fp32_tflops;
    if (dtype_bytes(problem->dtype) == 1) return gpu->tensor_tflops * (gpu->arch >= 89 ? fp8_speedup : 1);
    if (problem->dtype != DTYPE_FP32) return gpu->tensor_tflops;
    if (problem->math == MATH_STRICT) return gpu->fp32_tflops;
    /* A tf32 product costs two 16-bit ones and a split one six. CUDA cores may serve either. */
    return fmax(gpu->tensor_tflops / (problem->math == MATH_TF32 ? 2 : 6), gpu->fp32_tflops);
}

double gpu_floor_us(const Gpu *gpu, const Problem *problem) {
    double memory_ps = problem_bytes(problem) / gpu->dram_tb_per_s;
    double compute_ps = problem_flops(problem) / gpu_peak_tflops(gpu, problem);
    return 1 + fmax(memory_ps, compute_ps) * 1e-6;
}
