/* Whether a tuned file gives evidence enough to take a call away from cuBLAS. */
#pragma once

#include "results/tuned.h"

/* True if the problem's own entry was measured on this model of GPU and beat cuBLASLt by 2%, both in a graph
 * and alone; or, with no such measurement, if those of its layer at the next M below and above both did.
 * Otherwise the error says what is lacking. */
bool takeover_is_justified(const Tuned *tuned, const Problem *problem, const Gpu *gpu, Error *err);
