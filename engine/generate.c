#include "engine/generate.h"

#include "engine/cuda/emit.h"
#include "engine/lower.h"

const char *kernel_name(const KernelSpec *spec) {
    static const char *const families[FAMILY_COUNT] = {"mmtune_wgmma", "mmtune_mma", "mmtune_simt"};
    return spec->kind == KERNEL_REPACK      ? "mmtune_repack"
           : spec->kind == KERNEL_FINISH    ? "mmtune_finish"
           : spec->kind == KERNEL_REDUCTION ? "mmtune_reduce"
                                            : families[spec->config.family];
}

bool kernel_generate(const KernelSpec *spec, Listing listing, FILE *out, Error *err) {
    Arena *arena = arena_create(KERNEL_ARENA_BYTES, err);
    Ir *ir = arena ? kernel_schedule(arena, spec, err) : NULL;
    bool ok = ir && (listing == SHOW_IR || kernel_lower(ir, err));
    if (ok && listing == SHOW_CUDA)
        emit_cuda(ir, kernel_name(spec), out);
    else if (ok)
        ir_print(ir, out);
    arena_destroy(arena);
    return ok;
}
