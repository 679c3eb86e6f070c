#include "measure/throttle.h"

#include <pthread.h>

/* NVML comes with the driver and its header does not, so the three calls are declared here. 0 is success. */
int nvmlInit_v2(void);
int nvmlDeviceGetHandleByPciBusId_v2(const char *bus_id, void **device);
int nvmlDeviceGetCurrentClocksEventReasons(void *device, unsigned long long *reasons);

enum {
    REASON_POWER_CAP = 0x4,
    REASON_HARDWARE_SLOWDOWN = 0x8,
    REASON_THERMAL = 0x20 | 0x40,
    REASON_POWER_BRAKE = 0x80,
};

#define NVML_FUNCTIONS(X)                                                                                    \
    X(nvmlInit_v2) X(nvmlDeviceGetHandleByPciBusId_v2) X(nvmlDeviceGetCurrentClocksEventReasons)

static struct { NVML_FUNCTIONS(DYNLIB_FIELD) } nvml;
static bool is_ready;

static void load(void) {
    Error ignored;
    is_ready = DYNLIB_LOAD("libnvidia-ml.so.1", NVML_FUNCTIONS, &nvml, &ignored) && nvml.nvmlInit_v2() == 0;
}

void throttle_prepare(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load);
}

/* NVML numbers GPUs differently from CUDA, so they are matched by bus. */
bool gpu_is_throttled(CUdevice device) {
    throttle_prepare();
    char bus_id[32];
    void *handle = NULL;
    unsigned long long reasons = 0;
    return is_ready && driver.cuDeviceGetPCIBusId(bus_id, sizeof bus_id, device) == CUDA_SUCCESS &&
           nvml.nvmlDeviceGetHandleByPciBusId_v2(bus_id, &handle) == 0 &&
           nvml.nvmlDeviceGetCurrentClocksEventReasons(handle, &reasons) == 0 &&
           (reasons & (REASON_POWER_CAP | REASON_HARDWARE_SLOWDOWN | REASON_THERMAL | REASON_POWER_BRAKE));
}
