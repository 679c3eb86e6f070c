#include "measure/operands.h"

#include "base/numbers.h"
#include "measure/formula.h"

#include <math.h>

enum { BUFFER_ALIGN = 1024, MIN_PROBES = 128, MAX_PROBES = 4096, PROBE_TERMS = 1 << 24 };
static const double max_copies_bytes = 8e9;
static const double min_patience_s = 5, patience_over_floor = 5000;

/* An operand that promises less than 16 bytes of alignment gets no more than it promises. */
static int64_t place(Operands *o, Pointer operand, int64_t offset) {
    Matrix *matrix = &o->formula.operands[operand];
    if (matrix->batch == 0) return offset;
    int align = operand_align(&o->problem, operand);
    offset += GUARD_BYTES + (align < 16 ? align : 0);
    matrix->address = (uint64_t)offset;
    return ROUND_UP(offset + matrix_bytes(matrix), BUFFER_ALIGN);
}

static void lay_out_set(Operands *o) {
    int64_t offset = 0;
    for (Pointer operand = PTR_A; operand < PTR_WORKSPACE; operand++)
        if (operand != PTR_D) offset = place(o, operand, offset);
    o->input_bytes = offset + GUARD_BYTES;
    o->set_bytes = place(o, PTR_D, o->input_bytes) + GUARD_BYTES;
}

static double sign_bytes(const Matrix *matrix) {
    int64_t words = CEIL_DIV(matrix->cols, 32), rows = ROUND_UP(matrix->rows, SIGN_ROWS);
    return 4 * (double)matrix->batch * (double)words * (double)rows;
}

static double scratch_bytes(const Formula *f) {
    if (f->fold_count) return (double)f->operands[PTR_D].cols * sizeof(Totals);
    return sign_bytes(&f->operands[PTR_A]) + sign_bytes(&f->operands[PTR_B]);
}

/* The pool holds the probes, the expected output, the reference's scratch, and then the sets. */
static bool reserve(Operands *o, Error *err) {
    double probes = 2 * sizeof(Probe) * MAX_PROBES, output = (double)(o->set_bytes - o->input_bytes);
    double scratch = ceil(scratch_bytes(&o->formula) / BUFFER_ALIGN) * BUFFER_ALIGN;
    double set = (double)o->set_bytes, before_copies = probes + output + scratch + SET_NORMAL * set;
    double copies = fmin(fmin(ceil(GRAPH_US / o->floor_us), MAX_GRAPH_CALLS), ceil(max_copies_bytes / set));
    if (!rig_reserve(o->rig, before_copies + set, before_copies + copies * set, err)) return false;

    o->copies = (int)fmin(copies, floor(((double)o->rig->pool.bytes - before_copies) / set));
    o->probes = o->rig->pool.address;
    o->expected = o->probes + (uint64_t)probes;
    o->scratch = (Span){o->expected + (uint64_t)output, (int64_t)scratch};
    o->sets = o->scratch.address + (uint64_t)scratch;
    return true;
}

static CUdeviceptr set_address(const Operands *o, int set) {
    return o->sets + (uint64_t)(set * o->set_bytes);
}

Formula operands_formula(const Operands *o, int set) {
    Formula formula = o->formula;
    for (int i = 0; i < PTR_WORKSPACE; i++)
        if (formula.operands[i].batch) formula.operands[i].address += set_address(o, set);
    if (set != SET_EXACT) return formula;
    /* These are run-time values, and the user's might round. */
    if (formula.alpha != 1) formula.alpha = 0.5F;
    if (formula.beta != 0 && formula.beta != 1) formula.beta = -2;
    formula.initial = 3;
    return formula;
}

Call operands_call(const Operands *o, int set) {
    Formula formula = operands_formula(o, set);
    Call call = {.alpha = formula.alpha, .beta = formula.beta, .initial = formula.initial};
    for (int i = 0; i < PTR_WORKSPACE; i++)
        call.pointers[i] = formula.operands[i].address;
    /* D is poisoned before a check, so a kernel that reads C when beta is 0 meets NaN. */
    if (formula.beta == 0) call.pointers[PTR_C] = call.pointers[PTR_D];
    call.pointers[PTR_WORKSPACE] = o->rig->workspace;
    return call;
}

Call operands_next_call(Operands *o) {
    o->next_copy = (o->next_copy + 1) % o->copies;
    return operands_call(o, SET_NORMAL + o->next_copy);
}

static CUdeviceptr probes_address(const Operands *o, DataSet set) {
    return o->probes + (set == SET_NORMAL ? MAX_PROBES * sizeof(Probe) : 0);
}

CompareArgs operands_comparison(const Operands *o, DataSet set) {
    CUdeviceptr start = set_address(o, (int)set);
    return (CompareArgs){.d = operands_formula(o, (int)set).operands[PTR_D],
                         .output = {start + (uint64_t)o->input_bytes, o->set_bytes - o->input_bytes},
                         .expected = o->expected,
                         .inputs = {start, o->input_bytes},
                         .probes = probes_address(o, set),
                         .probe_count = o->probe_count,
                         .tolerance = exact_tolerance(&o->problem),
                         .findings = o->rig->findings};
}

bool operands_judge(const Operands *o, Helper helper, const CompareArgs *args, Findings *findings,
                    Error *err) {
    Rig *rig = o->rig;
    int64_t items = helper == HELPER_COMPARE_PROBES ? args->probe_count : INT32_MAX;
    if (!rig_set(rig, (Span){rig->findings, sizeof(Findings)}, 0, err) ||
        !rig_launch(rig, helper, items, args, err) ||
        !DRIVER_CALL(err, cuMemcpyDtoHAsync, &rig->pinned->findings, rig->findings, sizeof(Findings),
                     rig->stream) ||
        !rig_wait(rig, err))
        return false;
    *findings = rig->pinned->findings;
    return true;
}

/* No scale exceeds 1, so none magnifies an earlier step's error. */
static Fill fill_for(const Formula *f, Pointer operand, DataSet set) {
    if (operand >= PTR_ROW_SCALE) return set == SET_EXACT ? FILL_POWERS : FILL_UNIFORM;
    bool is_factor = f->fold_count == 0 && (operand == PTR_A || operand == PTR_B);
    if (set == SET_EXACT) return is_factor ? FILL_SIGNS : FILL_INTEGERS;
    if (set == SET_HARD && f->fold_count) return FILL_ONE_SIDED;
    if (set == SET_HARD && is_factor) return operand == PTR_A ? FILL_REPEATED : FILL_CANCELLING;
    return FILL_NORMAL;
}

static bool fill_set(Operands *o, DataSet set, Error *err) {
    Formula f = operands_formula(o, (int)set);
    int period = (int)CEIL_DIV(o->problem.k, MAX_CANCELLING_TERMS);
    bool has_max = false;
    for (int i = 0; i < f.fold_count; i++)
        has_max |= f.folds[i] == FOLD_MAX;
    for (Pointer operand = PTR_A; operand < PTR_WORKSPACE; operand++) {
        FillArgs args = {f.operands[operand],
                         (int)fill_for(&f, operand, set),
                         (int)(set * PTR_COUNT + operand),
                         period,
                         f.axis,
                         has_max};
        if (operand != PTR_D && !rig_launch(o->rig, HELPER_FILL, matrix_size(&args.matrix), &args, err))
            return false;
    }
    return true;
}

static bool compute_exact(Operands *o, ReferenceArgs *args, Error *err) {
    Matrix *d = &args->formula.operands[PTR_D];
    d->address = o->expected + (o->formula.operands[PTR_D].address - (uint64_t)o->input_bytes);
    if (args->formula.fold_count) return rig_launch(o->rig, HELPER_EXACT_FOLDS, matrix_size(d), args, err);
    args->signs[0] = o->scratch.address;
    args->signs[1] = o->scratch.address + (uint64_t)sign_bytes(&args->formula.operands[PTR_A]);
    return rig_launch(o->rig, HELPER_PACK_SIGNS, o->scratch.bytes / 4, args, err) &&
           rig_launch(o->rig, HELPER_EXACT_PRODUCT, matrix_size(d), args, err);
}

bool operands_compute_reference(Operands *o, DataSet set, Error *err) {
    ReferenceArgs args = {.formula = operands_formula(o, (int)set),
                          .totals = o->scratch.address,
                          .probes = probes_address(o, set),
                          .probe_count = o->probe_count,
                          .tolerance = output_tolerance(&o->problem),
                          .sum_tolerance = sum_tolerance(&o->problem, set == SET_HARD)};
    if (args.formula.fold_count &&
        !(rig_set(o->rig, o->scratch, 0, err) &&
          rig_launch(o->rig, HELPER_TOTALS, matrix_size(&args.formula.operands[PTR_A]), &args, err)))
        return false;
    if (set == SET_EXACT) return compute_exact(o, &args, err);
    return rig_launch(o->rig, HELPER_PROBES, (int64_t)o->probe_count * HELPER_THREADS, &args, err);
}

/* Each step doubles the copies. */
static bool copy_normal_set(Operands *o, Error *err) {
    for (int done = 1; done < o->copies; done *= 2) {
        size_t bytes = (size_t)(MIN(done, o->copies - done) * o->set_bytes);
        if (!DRIVER_CALL(err, cuMemcpyDtoDAsync, set_address(o, SET_NORMAL + done),
                         set_address(o, SET_NORMAL), bytes, o->rig->stream))
            return false;
    }
    return true;
}

bool operands_fill(Operands *o, Error *err) {
    Span poisoned = {o->expected, (int64_t)(set_address(o, SET_NORMAL + 1) - o->expected)};
    if (!rig_set(o->rig, poisoned, POISON_BYTE, err)) return false;
    for (DataSet set = SET_EXACT; set <= SET_NORMAL; set++)
        if (!fill_set(o, set, err) || !operands_compute_reference(o, set, err)) return false;

    CompareArgs inputs_only = operands_comparison(o, SET_EXACT);
    inputs_only.output.bytes = 0;
    Findings findings;
    if (!copy_normal_set(o, err) || !operands_judge(o, HELPER_AUDIT, &inputs_only, &findings, err))
        return error_context(err, "making the inputs and the reference");
    o->exact_checksum = findings.input_checksum;
    return true;
}

bool operands_create(Operands *o, Rig *rig, const Problem *problem, Error *err) {
    *o = (Operands){.rig = rig,
                    .problem = *problem,
                    .formula = formula_of(problem),
                    .floor_us = gpu_floor_us(&rig->gpu, problem)};
    int64_t affordable = MAX(MIN_PROBES, MIN(MAX_PROBES, PROBE_TERMS / MAX(problem->k, 1)));
    o->probe_count = (int)MIN(affordable, matrix_size(&o->formula.operands[PTR_D]));
    rig->patience_s = min_patience_s + patience_over_floor * o->floor_us * 1e-6;
    lay_out_set(o);
    return reserve(o, err) && operands_fill(o, err);
}
