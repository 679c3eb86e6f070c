#include "measure/check.h"

#include "base/numbers.h"
#include "measure/formula.h"

#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static void add_reason(Verdict *verdict, const char *format, ...) PRINTF_LIKE(2);

static void add_reason(Verdict *verdict, const char *format, ...) {
    char text[sizeof verdict->reason];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    size_t length = strlen(verdict->reason);
    snprintf(verdict->reason + length, sizeof verdict->reason - length, "%s%s", length ? "; " : "", text);
    verdict->wrong = true;
}

static void describe_mismatches(Verdict *verdict, const Findings *f, const Matrix *d, int64_t compared,
                                const char *data) {
    if (f->wrong == 0) return;
    add_reason(verdict,
               "%llu of %lld wrong on %s data (%llu unwritten), within rows %llu-%llu, columns %llu-%llu",
               f->wrong, (long long)compared, data, f->skipped, ~f->box_start_inverted[1], f->box_end[1],
               ~f->box_start_inverted[2], f->box_end[2]);
    if (d->batch > 1) add_reason(verdict, "batches %llu-%llu", ~f->box_start_inverted[0], f->box_end[0]);
    for (unsigned i = 0; i < MIN(f->shown, SHOWN_MISMATCHES); i++) {
        const Mismatch *m = &f->mismatches[i];
        add_reason(verdict, "[%lld,%lld] is %.7g, not %.7g", m->index / d->cols % d->rows, m->index % d->cols,
                   m->got, m->expected);
    }
}

Verdict verdict_of_audit(const Findings *f, const Matrix *d, uint64_t input_checksum) {
    Verdict verdict = {0};
    if (f->input_checksum != input_checksum) add_reason(&verdict, "wrote to its inputs or their guard bands");
    if (f->dirty_guards) add_reason(&verdict, "wrote %u words outside its workspace", f->dirty_guards);
    if (f->dirty_counters) add_reason(&verdict, "left %u workspace counters above zero", f->dirty_counters);
    if (f->different > f->wrong)
        add_reason(&verdict, "wrote %llu elements of D's padding or guard bands", f->different - f->wrong);
    describe_mismatches(&verdict, f, d, matrix_size(d), "integer");
    return verdict;
}

/* The scratch is poisoned too: the last candidate's partial sums would be right, and would hide a race. */
static bool run_poisoned(Operands *o, const Runner *runner, DataSet set, CompareArgs *args, Error *err) {
    Rig *rig = o->rig;
    int64_t scratch_bytes = ROUND_UP(MAX(runner->workspace_bytes - WORKSPACE_COUNTER_BYTES, 0), 16);
    CUdeviceptr scratch = rig->workspace + WORKSPACE_COUNTER_BYTES;
    *args = operands_comparison(o, set);
    args->counters = (Span){rig->workspace, WORKSPACE_COUNTER_BYTES};
    args->guards[0] = (Span){rig->workspace - GUARD_BYTES, GUARD_BYTES};
    args->guards[1] = (Span){scratch + (uint64_t)scratch_bytes, GUARD_BYTES};
    Call call = operands_call(o, (int)set);
    return rig_set(rig, args->output, POISON_BYTE, err) &&
           rig_set(rig, (Span){scratch, scratch_bytes + GUARD_BYTES}, POISON_BYTE, err) &&
           rig_run(rig, runner, &call, err);
}

/* Adds where the wrong elements lie to what the audit found. */
static bool locate(Operands *o, const CompareArgs *args, Findings *findings, Error *err) {
    Findings audit = *findings;
    if (!operands_judge(o, HELPER_LOCATE, args, findings, err)) return false;
    findings->different = audit.different;
    findings->input_checksum = audit.input_checksum;
    findings->dirty_counters = audit.dirty_counters;
    findings->dirty_guards = audit.dirty_guards;
    return true;
}

bool check_exact(Operands *o, const Runner *runner, Verdict *verdict, Error *err) {
    CompareArgs args;
    Findings findings;
    if (!run_poisoned(o, runner, SET_EXACT, &args, err) ||
        !operands_judge(o, HELPER_AUDIT, &args, &findings, err) ||
        (findings.different && !locate(o, &args, &findings, err)))
        return false;
    *verdict = verdict_of_audit(&findings, &args.d, o->exact_checksum);
    /* A stray write may have gone anywhere, and the next candidate must not take the blame. */
    bool strayed = findings.input_checksum != o->exact_checksum || findings.different > findings.wrong;
    return !strayed || operands_fill(o, err);
}

bool check_probes(Operands *o, const Runner *runner, DataSet set, Verdict *verdict, Error *err) {
    CompareArgs args;
    Findings findings;
    if (!run_poisoned(o, runner, set, &args, err) ||
        !operands_judge(o, HELPER_COMPARE_PROBES, &args, &findings, err))
        return false;
    *verdict = (Verdict){.error = findings.expected_squares > 0
                                      ? sqrt(findings.error_squares / findings.expected_squares)
                                      : 0};
    const char *data = set == SET_NORMAL ? "normal" : o->formula.fold_count ? "one-sided" : "cancelling";
    describe_mismatches(verdict, &findings, &args.d, args.probe_count, data);
    return true;
}

typedef struct {
    const Runner *runner;
    size_t bytes;
} InPlace;

static bool enqueue_in_place(void *self, const Call *call, CUstream stream, Error *err) {
    const InPlace *in_place = self;
    Call aliased = *call;
    aliased.pointers[PTR_C] = call->pointers[PTR_D];
    return DRIVER_CALL(err, cuMemcpyDtoDAsync, call->pointers[PTR_D], call->pointers[PTR_C], in_place->bytes,
                       stream) &&
           in_place->runner->enqueue(in_place->runner->self, &aliased, stream, err);
}

/* Wherever a caller could pass one buffer as both C and D. */
static bool check_in_place(Operands *o, const Runner *runner, Verdict *verdict, Error *err) {
    const Problem *p = &o->problem;
    InPlace in_place = {runner, (size_t)matrix_bytes(&o->formula.operands[PTR_C])};
    if (in_place.bytes == 0 || p->c.ld != p->d.ld || p->c.batch_stride != p->d.batch_stride ||
        p->c.align > p->d.align)
        return true;
    Runner aliasing = {enqueue_in_place, &in_place, runner->workspace_bytes, runner->id};
    Verdict found;
    if (!check_exact(o, &aliasing, &found, err)) return false;
    if (found.wrong) add_reason(verdict, "with C the same buffer as D: %s", found.reason);
    return true;
}

bool check_thoroughly(Operands *o, const Runner *runner, Verdict *verdict, Error *err) {
    if (!check_exact(o, runner, verdict, err) ||
        (!verdict->wrong && !check_in_place(o, runner, verdict, err)))
        return false;
    for (DataSet set = SET_HARD; set <= SET_NORMAL && !verdict->wrong; set++)
        if (!check_probes(o, runner, set, verdict, err)) return false;
    return true;
}
