/* Makes bundles. Needs NVRTC and no GPU. */
#pragma once

#include "results/tuned.h"

/* Told of each entry that can no longer be built. The rest of the bundle is still made. */
typedef void EntryFailure(const Entry *entry, const Error *why);

/* Writes every entry's kernels, those that its neighbouring sizes use, and general kernels that serve any M
 * for each class of problem in the file. */
bool bundle_make(const Tuned *tuned, const char *folder, EntryFailure *report, int *kernel_count, Error *err);
