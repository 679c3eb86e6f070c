#include "measure/versions.h"

#include "engine/cuda/driver.h"
#include "engine/cuda/nvrtc.h"
#include "engine/generate.h"

#include <stdio.h>

bool versions_query(Versions *versions, Error *err) {
    int cuda = 0, nvrtc = 0;
    if (!driver_load(err) || !DRIVER_CALL(err, cuDriverGetVersion, &cuda) || !nvrtc_version(&nvrtc, err))
        return false;
    *versions = (Versions){.mmtune = MMTUNE_VERSION};
    snprintf(versions->generator, sizeof versions->generator, "%s", generator_version);
    snprintf(versions->driver, sizeof versions->driver, "%d.%d", cuda / 1000, cuda % 1000 / 10);
    snprintf(versions->nvrtc, sizeof versions->nvrtc, "%d.%d", nvrtc / 1000, nvrtc % 1000 / 10);
    return true;
}
