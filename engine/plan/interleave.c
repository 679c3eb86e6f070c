#include "engine/plan/interleave.h"

#include "engine/plan/geometry.h"

static const char *unmet_need(const Problem *p, const Outline *o, int align) {
    const KernelSpec *spec = &o->spec;
    const Storage *shifted = spec->b_col_major ? &p->d : &p->a;
    if (spec->a_col_major || spec->math == MATH_SPLIT) return "a K-major A, not split";
    if (spec->a_align < 16 || spec->b_align < 16) return "operands that are not realigned";
    if (align == 16 || shifted->align < 16 || shifted->ld >= MAX_EXTENT / SECTOR_BYTES)
        return spec->b_col_major ? "an aligned D whose rows are not" : "an aligned A whose rows are not";
    if (p->batch > 1 || p->m % (SECTOR_BYTES / align)) return "one matrix whose rows divide into classes";
    if (epilogue_has(&p->epilogue, STEP_ROW_SCALE) || epilogue_has(&p->epilogue, STEP_SWIGLU))
        return "an epilogue without row_scale or swiglu";
    if (spec_leaves_partials(spec)) return "another reduction";
    if (spec->b_col_major) return spec->config.smem_epilogue == STAGE_OUTPUT ? NULL : "smem_epilogue=output";
    /* A tile reaches into the neighbouring rows, which must then be A's own. */
    return p->a.ld == p->k && o->config.load_a == LOAD_DIRECT ? NULL : "a packed A, read in place";
}

int interleave_most_shift(const KernelSpec *spec) {
    int bytes = SECTOR_BYTES - SECTOR_BYTES / spec->row_classes;
    return bytes / dtype_bytes(spec_shifts_n(spec) ? spec->out_dtype : spec->dtype);
}

bool interleave_outline(const Problem *p, Outline *o, Error *err) {
    Matrix a = problem_operand(p, MAP_A);
    int align = o->spec.b_col_major ? o->spec.out_align : matrix_line_alignment(&a);
    const char *need = unmet_need(p, o, align);
    if (need) return error_set(err, ERR_ILLEGAL, "interleave=on needs %s", need);
    o->spec.row_classes = SECTOR_BYTES / align;
    if (spec_shifts_k(&o->spec)) {
        o->repack_a = false;
        o->k_tiles = CEIL_DIV(p->k + interleave_most_shift(&o->spec), o->config.tile_k);
    }
    return true;
}

void interleave_launch(const KernelSpec *spec, Matrix matrices[MAP_COUNT], Launch *launch) {
    int classes = spec->row_classes;
    int64_t *wides = launch->args.wides;
    for (int i = PTR_A; i <= PTR_D; i++)
        if (i != PTR_B) wides[WIDE_STRIDE_A + i] = wides[WIDE_LDA + i], wides[WIDE_LDA + i] *= classes;
    launch->args.ints[INT_M] /= classes;
    launch->args.ints[INT_A_BATCHED] = 1;
    for (int i = MAP_A; i <= MAP_D; i += MAP_D - MAP_A) {
        Matrix *x = &matrices[i];
        /* The unaligned one's layers cannot be a map's, so its map sees each run of rows as one long row. */
        if (i == (spec_shifts_n(spec) ? MAP_D : MAP_A))
            x->k += (classes - 1) * x->storage.ld;
        else
            x->layers = classes, x->storage.batch_stride = x->storage.ld;
        x->side /= classes, x->storage.ld *= classes;
    }
}
