/* Says what went wrong, and in which statement. */
#include "tests/executor/machine.h"

#include <stdarg.h>
#include <string.h>

const char *const fault_names[FAULT_COUNT] = {
    [FAULT_NONE] = "no fault",
    [FAULT_NO_KERNEL] = "no kernel",
    [FAULT_WRONG_RESULT] = "wrong result",
    [FAULT_RACE] = "race",
    [FAULT_PROXY] = "missing proxy fence",
    [FAULT_BOUNDS] = "out of bounds",
    [FAULT_UNINITIALISED] = "uninitialised value",
    [FAULT_IN_FLIGHT] = "wgmma hazard",
    [FAULT_EARLY_ACCESS] = "access before grid.wait",
    [FAULT_EARLY_EXIT] = "early exit",
    [FAULT_DIVERGENCE] = "divergence",
    [FAULT_RANGE] = "integer out of range",
    [FAULT_COUNTER] = "counter not reset",
    [FAULT_DEADLOCK] = "deadlock",
    [FAULT_ILLEGAL] = "illegal operation",
};

/* Cuts off what does not fit. */
static FILE *open_description(Description *description) {
    *description = (Description){""};
    return fmemopen(description->text, sizeof description->text - 1, "w");
}

static void print_thread(int block, int warp, Lanes lanes, FILE *out) {
    fprintf(out, "block %d warp %d", block, warp);
    if (lanes == ALL_LANES) return;
    if (lanes & (lanes - 1))
        fprintf(out, " lanes %#x", lanes);
    else
        fprintf(out, " lane %d", first_lane(lanes));
}

Description describe_access(const Access *access) {
    Description description;
    FILE *out = open_description(&description);
    if (!out) return description;
    print_thread(access->block, access->warp, access->lanes, out);
    fputs(": ", out);
    stmt_print_line(access->stmt, out);
    fclose(out);
    return description;
}

Description describe_warp(const Warp *warp) {
    Description description;
    FILE *out = open_description(&description);
    if (!out) return description;
    print_thread(warp->block->index, warp->index, warp->active, out);
    for (int i = 1; i < warp->depth; i++) {
        const Stmt *owner = warp->frames[i].owner;
        if (owner->kind == STMT_ROLE) fprintf(out, ", %s", owner->name);
        if (owner->kind != STMT_FOR) continue;
        const Value *index = &warp->variables[warp->machine->variable_slots[owner->var->id]];
        fprintf(out, ", %s=%ld", owner->var->name, lane_of(index, first_lane(warp->active)));
    }
    fputs(": ", out);
    stmt_print_line(warp->stmt, out);
    fclose(out);
    return description;
}

static void write_report(Report *report, Fault fault, const char *format, va_list arguments) {
    report->fault = fault;
    size_t used = (size_t)snprintf(report->text, sizeof report->text, "%s: ", fault_names[fault]);
    vsnprintf(report->text + used, sizeof report->text - used, format, arguments);
}

void machine_fault(Machine *machine, Fault fault, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    write_report(machine->report, fault, format, arguments);
    va_end(arguments);
    longjmp(machine->on_fault, 1);
}

void warp_fault(const Warp *warp, Fault fault, const char *format, ...) {
    Machine *machine = warp->machine;
    Report *report = machine->report;
    va_list arguments;
    va_start(arguments, format);
    write_report(report, fault, format, arguments);
    va_end(arguments);
    size_t used = strlen(report->text);
    snprintf(report->text + used, sizeof report->text - used, "\n  in kernel %d, %s", machine->launch->kernel,
             describe_warp(warp).text);
    longjmp(machine->on_fault, 1);
}
