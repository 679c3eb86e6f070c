#include "engine/lower.h"

#include "base/numbers.h"
#include "engine/ir/verify.h"
#include "engine/passes/passes.h"
#include "engine/schedule/schedule.h"

Ir *kernel_schedule(Arena *arena, const KernelSpec *spec, Error *err) {
    Geometry geometry;
    if (!geometry_compute(spec, &geometry, err)) return NULL;
    Ir *ir = ir_create(arena, spec, &geometry);
    static void (*const of_family[FAMILY_COUNT])(Ir *) = {schedule_wgmma, schedule_mma, schedule_simt};
    (spec->kind == KERNEL_REPACK      ? schedule_repack
     : spec->kind == KERNEL_FINISH    ? schedule_finish
     : spec->kind == KERNEL_REDUCTION ? schedule_reduction
                                      : of_family[spec->config.family])(ir);
    return ir;
}

bool kernel_lower(Ir *ir, Error *err) {
    static const struct {
        const char *name;
        void (*run)(Ir *ir);
    } passes[] = {
        {"all-reduces", lower_all_reduces}, {"grid reductions", lower_grid_reductions},
        {"epilogues", lower_epilogues},     {"tiles", lower_tiles},
        {"unrolling", unroll_loops},        {"barriers", insert_barriers},
        {"pipelines", lower_pipelines},     {"allocation", allocate_shared},
        {"hoisting", hoist_indices},
    };
    if (!ir_verify(ir, LEVEL_TILES, err)) return error_context(err, "in the schedule");
    for (int i = 0; i < COUNT_OF(passes); i++) {
        passes[i].run(ir);
        if (!ir_verify(ir, i + 1 < COUNT_OF(passes) ? LEVEL_TILES : LEVEL_INSTRUCTIONS, err))
            return error_context(err, "after the pass for %s", passes[i].name);
    }
    if (ir->smem_bytes > ir->geometry.footprint.smem_bytes)
        return error_set(err, ERR_INTERNAL, "the kernel uses %d B of shared memory, but its plan gives it %d",
                         ir->smem_bytes, ir->geometry.footprint.smem_bytes);
    return true;
}
