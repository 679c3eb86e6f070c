/* The kernels that a library has loaded. They stay until it is closed, since graphs outlive plans. Safe to
 * use from many threads. */
#pragma once

#include "deploy/bundle.h"
#include "deploy/context.h"
#include "engine/cuda/launch.h"

#include <pthread.h>

typedef struct {
    pthread_mutex_t lock;
    void *tree;
} Modules;

#define MODULES_EMPTY ((Modules){PTHREAD_MUTEX_INITIALIZER, NULL})

/* Loads the kernel into the current context unless it is there: from `bundle`, or compiled if that is NULL.
 */
bool modules_get(Modules *modules, const Context *context, const KernelSpec *spec, const Bundle *bundle,
                 LoadedKernel *kernel, Error *err);
void modules_destroy(Modules *modules);
