/* Whether the GPU is holding its clocks down for power or heat, by NVML. */
#pragma once

#include "engine/cuda/driver.h"

/* Optional: takes NVML's slow start off the first query. Any thread may call it. */
void throttle_prepare(void);

/* False too where NVML is missing or will not say. */
bool gpu_is_throttled(CUdevice device);
