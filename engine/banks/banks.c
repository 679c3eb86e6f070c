#include "engine/banks/banks.h"

#include "engine/banks/trace.h"
#include "engine/generate.h"
#include "engine/lower.h"

typedef struct {
    double loads, stores;
    FILE *out; /* NULL if only the totals are wanted */
} Tally;

static void print_site(const Site *site, FILE *out) {
    const Stmt *s = site->stmt;
    const Operand *place = s->operands;
    while (!place->buffer)
        place++;
    fprintf(out, "%12.0f %12.0f %12.0f %4d  %s %s[", site->runs, site->phases, site->conflicts, site->ways,
            instructions[s->opcode].name, place->buffer->name);
    expr_print(place->values[0], out);
    fputs("]\n", out);
}

static void add_sites(const Site *list, Tally *tally) {
    for (const Site *site = list; site; site = site->next) {
        if (site->use == 'r') tally->loads += site->conflicts;
        if (site->use == 's') tally->stores += site->conflicts;
        if (site->use && tally->out) print_site(site, tally->out);
        add_sites(site->body, tally);
    }
}

static bool add_kernel(const Plan *plan, int kernel, Tally *tally, Error *err) {
    Arena *arena = arena_create(KERNEL_ARENA_BYTES, err);
    Ir *ir = arena ? kernel_schedule(arena, &plan->kernels[kernel], err) : NULL;
    bool ok = ir && kernel_lower(ir, err);
    Site *sites = ok ? trace_sites(ir) : NULL;
    for (int i = 0; sites && i < plan->launch_count; i++)
        if (plan->launches[i].kernel == kernel) trace_launch(ir, sites, &plan->launches[i]);
    if (sites && tally->out)
        fprintf(tally->out, "%12s %12s %12s %4s  in %s\n", "runs", "phases", "conflicts", "ways",
                kernel_name(&plan->kernels[kernel]));
    add_sites(sites, tally);
    arena_destroy(arena);
    return ok;
}

static bool add_plan(const Plan *plan, Tally *tally, Error *err) {
    for (int kernel = 0; kernel < plan->kernel_count; kernel++)
        if (!add_kernel(plan, kernel, tally, err)) return false;
    return true;
}

bool plan_predict_conflicts(const Plan *plan, int64_t *loads, int64_t *stores, Error *err) {
    Tally tally = {0};
    if (!add_plan(plan, &tally, err)) return false;
    *loads = (int64_t)(tally.loads + 0.5), *stores = (int64_t)(tally.stores + 0.5);
    return true;
}

bool plan_show_conflicts(const Plan *plan, FILE *out, Error *err) {
    Tally tally = {.out = out};
    if (!add_plan(plan, &tally, err)) return false;
    fprintf(out,
            "Predicted conflicts in one call, asynchronous copies apart: %.0f in loads, %.0f in stores\n",
            tally.loads, tally.stores);
    return true;
}
