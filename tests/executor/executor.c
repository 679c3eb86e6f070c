/* A whole case: plan it, lower its kernels, run every launch, and compare D with the reference. */
#include "engine/lower.h"
#include "tests/executor/matrices.h"

#include <math.h>

#define ARENA_BYTES (16ULL << 30) /* of address space */

static const Ir *lower(Machine *machine, const KernelSpec *spec, const RunOptions *options) {
    Error err;
    Ir *ir = kernel_schedule(machine->arena, spec, &err);
    if (!ir || !kernel_lower(ir, &err)) machine_fault(machine, FAULT_NO_KERNEL, "%s", err.text);
    if (options->edit) options->edit(ir, options->context);
    return ir;
}

static void check_counters(Machine *machine) {
    const Region *workspace = &machine->globals[PTR_WORKSPACE];
    const uint32_t *counters = (const uint32_t *)workspace->data;
    for (int64_t i = 0; i < MIN(workspace->size, WORKSPACE_COUNTER_BYTES) / 4; i++)
        if (counters[i])
            machine_fault(machine, FAULT_COUNTER, "counter %ld is left at %u; it was last touched\n  by %s",
                          i, counters[i],
                          describe_access(&machine->accesses[workspace->history[4 * i]]).text);
}

static void check_initialised(Machine *machine, const Matrix *d, int64_t layer, int64_t row, int64_t col) {
    for (int i = 0; i < dtype_bytes(d->dtype); i++) {
        const Access *latest = &machine->accesses[d->region->history[matrix_offset(d, layer, row, col) + i]];
        if (latest->origin == UNWRITTEN)
            machine_fault(machine, FAULT_WRONG_RESULT, "D[%ld, %ld, %ld] is never written", layer, row, col);
        if (latest->origin)
            machine_fault(machine, FAULT_UNINITIALISED,
                          "D[%ld, %ld, %ld] is garbage\n  from %s\n  stored by %s", layer, row, col,
                          describe_access(&machine->accesses[latest->origin]).text,
                          describe_access(latest).text);
    }
}

static bool matches(double value, Expected expected) {
    if (isnan(expected.value)) return isnan(value);
    return isinf(expected.value) ? value == expected.value
                                 : fabs(value - expected.value) <= expected.tolerance;
}

static void check_output(Machine *machine, const Matrix *d, const Expected *expected) {
    int64_t count = d->layers * d->rows * d->cols, wrong = 0, first = 0;
    for (int64_t i = count - 1; i >= 0; i--) {
        int64_t layer = i / d->cols / d->rows, row = i / d->cols % d->rows, col = i % d->cols;
        check_initialised(machine, d, layer, row, col);
        if (!matches(matrix_at(d, layer, row, col), expected[i])) wrong++, first = i;
    }
    if (!wrong) return;
    int64_t layer = first / d->cols / d->rows, row = first / d->cols % d->rows, col = first % d->cols;
    const Access *writer = &machine->accesses[d->region->history[matrix_offset(d, layer, row, col)]];
    machine_fault(machine, FAULT_WRONG_RESULT,
                  "%ld of %ld; D[%ld, %ld, %ld] is %.9g, not %.9g +- %.2g\n  stored by %s", wrong, count,
                  layer, row, col, matrix_at(d, layer, row, col), expected[first].value,
                  expected[first].tolerance, writer->stmt ? describe_access(writer).text : "nothing");
}

static void run_plan(Machine *machine, const Case *test, const Gpu *gpu, const Plan *plan,
                     const RunOptions *options) {
    machine->accesses = ARENA_NEW(machine->arena, Access, MAX_ACCESSES);
    machine->accesses[UNWRITTEN] = (Access){.write = UNWRITTEN, .origin = UNWRITTEN};
    machine->access_count = FIRST_ACCESS;
    machine->landings = ARENA_NEW(machine->arena, Landing, MAX_LANDINGS);
    const Ir *kernels[MAX_PLAN_KERNELS];
    for (int i = 0; i < plan->kernel_count; i++)
        kernels[i] = lower(machine, &plan->kernels[i], options);

    Matrix matrices[PTR_COUNT];
    Call call = matrices_create(machine, test, plan->workspace_bytes, matrices);
    const Expected *expected = reference_compute(machine->arena, &test->problem, matrices);
    for (const Launch *launch = plan->launches; launch != plan->launches + plan->launch_count; launch++) {
        machine->launch = launch;
        machine->ir = kernels[launch->kernel];
        launch_bind(plan, launch, &call, &machine->args);
        for (int slot = 0; slot < MAP_COUNT; slot++)
            machine->map_addresses[slot] = address_resolve(launch->maps[slot].address, &call);
        launch_run(machine, gpu);
        check_counters(machine);
    }
    check_output(machine, &matrices[PTR_D], expected);
}

static bool no_kernel(Report *report, const Error *err) {
    report->fault = FAULT_NO_KERNEL;
    snprintf(report->text, sizeof report->text, "%s: %s", fault_names[FAULT_NO_KERNEL], err->text);
    return false;
}

bool executor_run(const Case *test, const Gpu *gpu, const RunOptions *options, Report *report) {
    *report = (Report){FAULT_NONE, ""};
    PlanOptions limits = {.workspace_limit =
                              options->workspace_limit ? options->workspace_limit : DEFAULT_WORKSPACE_BYTES};
    Plan plan;
    Error err;
    if (!plan_create(&test->problem, &test->config, gpu, &limits, &plan, &err))
        return no_kernel(report, &err);
    Machine machine = {
        .arena = arena_create(ARENA_BYTES, &err), .report = report, .random = {.seed = options->seed}};
    if (machine.arena) {
        if (!setjmp(machine.on_fault)) run_plan(&machine, test, gpu, &plan, options);
        arena_destroy(machine.arena);
    } else {
        no_kernel(report, &err);
    }
    plan_destroy(&plan);
    return report->fault == FAULT_NONE;
}
