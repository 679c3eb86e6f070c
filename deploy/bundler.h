/* Makes bundles. Needs NVRTC and no GPU. */
#pragma once

#include "results/tuned.h"

/* Told of each entry that can no longer be built. The rest of the bundle is still made. */
typedef void EntryFailure(const Entry *entry, const Error *why);

/* Writes every entry's kernels, those that its neighbouring sizes use, and general kernels that serve any M
 * for each class of problem in the file. `unnamed_gpu`, which may be zeroed, stands for entries that name
 * none. */
bool bundle_make(const Tuned *tuned, const Gpu *unnamed_gpu, const char *folder, EntryFailure *report,
                 int *kernel_count, Error *err);
