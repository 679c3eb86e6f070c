/* A bundle is a folder that serves a tuned file without NVRTC: tuned.json, a cubin for each kernel, and
 * kernels.json, which lists the cubins with their checksums and names the generator that made them. */
#pragma once

#include "engine/cuda/nvrtc.h"
#include "engine/plan/plan.h"

#include <limits.h>

typedef struct {
    uint64_t key;      /* of its spec; names its file */
    uint64_t checksum; /* of its cubin */
    Config config;     /* of a plan that uses it */
} BundledKernel;

typedef struct {
    char folder[PATH_MAX];
    char generator[24];
    int count; /* 0 if another generator made them */
    BundledKernel *kernels;
} Bundle;

typedef struct {
    char text[PATH_MAX + 32];
} BundlePath;

BundlePath bundle_tuned_path(const char *folder);
uint64_t bundle_key(const KernelSpec *spec);

/* Whether `path` is a folder, or the tuned.json of a bundle. If so, gives the folder's absolute path, which
 * holds when the program changes directory before a cubin is read. */
bool bundle_locate(const char *path, char folder[PATH_MAX]);
/* Reads the list, and no cubin yet. Destroying a zeroed one does nothing. */
bool bundle_open(const char *folder, Bundle *bundle, Error *err);
void bundle_destroy(Bundle *bundle);

/* ERR_ILLEGAL if one of the plan's kernels is not there. */
bool bundle_covers(const Bundle *bundle, const Plan *plan, Error *err);
/* For a spec that the bundle covers. A damaged file is refused, since the driver would trust it. */
bool bundle_read_cubin(const Bundle *bundle, const KernelSpec *spec, Cubin *cubin, Error *err);

/* Sets `kernel->checksum`. */
bool bundle_write_cubin(const char *folder, const Cubin *cubin, BundledKernel *kernel, Error *err);
bool bundle_write_list(const char *folder, const BundledKernel *kernels, int count, Error *err);
