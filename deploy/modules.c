/* A search tree of loaded kernels, by context and spec. */
#include "deploy/modules.h"

#include "engine/cuda/cache.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    Context context;
    KernelSpec spec;
    LoadedKernel kernel;
} Module;

static int compare_modules(const void *left, const void *right) {
    const Module *a = left, *b = right;
    if (a->context.id != b->context.id) return a->context.id < b->context.id ? -1 : 1;
    return memcmp(&a->spec, &b->spec, sizeof a->spec);
}

static void module_destroy(void *item) {
    Module *module = item;
    /* A context that was destroyed took its modules with it. */
    unsigned long long id;
    CUcontext popped;
    if (driver.cuCtxGetId(module->context.handle, &id) == CUDA_SUCCESS && id == module->context.id &&
        driver.cuCtxPushCurrent(module->context.handle) == CUDA_SUCCESS) {
        kernel_unload(&module->kernel);
        driver.cuCtxPopCurrent(&popped);
    }
    free(module);
}

static bool module_load(Module *module, const Bundle *bundle, Error *err) {
    Cubin cubin;
    if (bundle ? !bundle_read_cubin(bundle, &module->spec, &cubin, err)
               : !cubin_for_spec(&module->spec, &cubin, err))
        return false;
    bool ok = kernel_load(&module->spec, cubin.image, &module->kernel, err);
    cubin_free(&cubin);
    return ok;
}

/* The module in the tree that equals this one, or NULL. */
static Module *look_up(Modules *modules, Module *module, bool insert) {
    pthread_mutex_lock(&modules->lock);
    Module **node = insert ? tsearch(module, &modules->tree, compare_modules)
                           : tfind(module, &modules->tree, compare_modules);
    Module *found = node ? *node : NULL;
    pthread_mutex_unlock(&modules->lock);
    return found;
}

bool modules_get(Modules *modules, const Context *context, const KernelSpec *spec, const Bundle *bundle,
                 LoadedKernel *kernel, Error *err) {
    Module *fresh = malloc(sizeof *fresh);
    if (!fresh) return error_set(err, ERR_SYSTEM, "out of memory");
    *fresh = (Module){.context = *context, .spec = *spec};
    /* Loading holds no lock: it may compile, or wait for a GPU that is waiting for another thread. */
    const Module *held = look_up(modules, fresh, false);
    if (!held && module_load(fresh, bundle, err)) {
        held = look_up(modules, fresh, true);
        if (!held) error_format(err, ERR_SYSTEM, "out of memory");
    }
    if (held) *kernel = held->kernel;
    if (held != fresh) module_destroy(fresh);
    return held;
}

void modules_destroy(Modules *modules) {
    tdestroy(modules->tree, module_destroy);
    pthread_mutex_destroy(&modules->lock);
}
