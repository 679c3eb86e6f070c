/* The tensor maps through which TMA sees a launch's A, B and D. */
#pragma once

#include "engine/plan/geometry.h"
#include "engine/plan/operand.h"

bool maps_can_stride(const Problem *problem);
/* Sets the maps that the kernel uses, if any, and their eviction policies. */
void maps_describe(const Config *config, const Geometry *geometry, const Matrix matrices[MAP_COUNT],
                   Launch *launch);
