/* The versions that a measurement was made with. */
#pragma once

#include "results/entry.h"

/* Loads the driver and NVRTC. cuBLASLt's is left empty. */
bool versions_query(Versions *versions, Error *err);
