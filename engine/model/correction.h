/* What the analytic terms miss on sm_90's wgmma kernels, learnt from trials by a small network. */
#pragma once

#include "engine/model/cost.h"

enum { FEATURE_COUNT = 64 };

typedef struct {
    double values[FEATURE_COUNT];
} Features;

/* They count bytes, steps and shares of the time, not elements, so that they carry over to other types. */
Features correction_features(const Problem *problem, const Outline *outline, const Gpu *gpu,
                             const Prediction *analysed);
