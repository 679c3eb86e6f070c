#include "plots/summary.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_GROUPS = 40 };

static int compare_groups(const Row *a, const Row *b) {
    int order = gpu_compare(&a->entry->gpu, &b->entry->gpu);
    return order ? order : strcmp(a->group, b->group);
}

static int compare_rows(const void *left, const void *right) {
    const Row *a = left, *b = right;
    int order = compare_groups(a, b);
    if (order == 0) order = (row_speedup(a) < row_speedup(b)) - (row_speedup(a) > row_speedup(b));
    return order ? order : entry_compare(a->entry, b->entry);
}

/* Gives the number of groups. */
static int sort_into_groups(Summary *summary, bool by_label) {
    for (Row *row = summary->rows; row < summary->rows + summary->count; row++) {
        const Problem *problem = &row->entry->problem;
        const char *type = problem->kind == PROBLEM_REDUCTION ? "reductions" : dtype_names[problem->dtype];
        row->group = by_label && row->entry->group[0] ? row->entry->group : type;
    }
    qsort(summary->rows, (size_t)summary->count, sizeof(Row), compare_rows);
    int groups = 0;
    for (int i = 0; i < summary->count; i += totals_of_group(summary, i).count)
        groups++;
    return groups;
}

bool summary_create(const Tuned *tuned, Summary *summary, Error *err) {
    int count = tuned ? tuned_count(tuned) : 0;
    *summary = (Summary){.rows = calloc((size_t)count + 1, sizeof(Row)), .count = count};
    if (!summary->rows) return error_set(err, ERR_SYSTEM, "out of memory");
    for (int i = 0; i < count; i++) {
        const Entry *entry = tuned_entry(tuned, i);
        const Timing *ours = &entry_winner(entry)->timing, *baseline = &entry->baseline.timing;
        summary->rows[i] = (Row){.entry = entry,
                                 .graph = time_speedup(ours->graph, baseline->graph),
                                 .alone = time_speedup(ours->alone, baseline->alone)};
    }
    if (sort_into_groups(summary, true) > MAX_GROUPS) sort_into_groups(summary, false);
    summary->several_gpus = totals_of_gpu(summary, 0).count < count;
    return true;
}

static Totals totals_of(const Row *rows, int count) {
    Totals totals = {.rows = rows, .count = count, .lowest = INFINITY};
    double graph_logs = 0, alone_logs = 0;
    int graph_count = 0, alone_count = 0;
    for (const Row *row = rows; row < rows + count; row++) {
        totals.measured += row->entry->source == SOURCE_MEASURED;
        if (row->graph > 0) graph_logs += log(row->graph), graph_count++;
        if (row->alone > 0) alone_logs += log(row->alone), alone_count++;
        double speedup = row_speedup(row);
        if (speedup == 0) continue;
        double us = headline_us(&entry_winner(row->entry)->timing) * (double)row->entry->calls;
        totals.compared++;
        totals.faster += speedup > 1;
        totals.lowest = fmin(totals.lowest, speedup);
        totals.ours_us += us;
        totals.baseline_us += us * speedup;
    }
    if (graph_count > 0) totals.graph = exp(graph_logs / graph_count);
    if (alone_count > 0) totals.alone = exp(alone_logs / alone_count);
    if (totals.compared == 0) totals.lowest = 0;
    return totals;
}

Totals totals_of_all(const Summary *summary) {
    return totals_of(summary->rows, summary->count);
}

Totals totals_of_gpu(const Summary *summary, int first) {
    const Row *rows = summary->rows + first;
    int count = 0;
    while (first + count < summary->count && gpu_compare(&rows->entry->gpu, &rows[count].entry->gpu) == 0)
        count++;
    return totals_of(rows, count);
}

Totals totals_of_group(const Summary *summary, int first) {
    const Row *rows = summary->rows + first;
    int count = 0;
    while (first + count < summary->count && compare_groups(rows, rows + count) == 0)
        count++;
    return totals_of(rows, count);
}

double entry_floor_us(const Entry *entry) {
    const Gpu *gpu = &entry->gpu;
    bool has_rates = gpu->dram_tb_per_s > 0 && gpu->tensor_tflops > 0 && gpu->fp32_tflops > 0;
    return has_rates ? gpu_floor_us(gpu, &entry->problem) : 0;
}

Label row_label(const Row *row) {
    Label label;
    const char *name = row->entry->name;
    snprintf(label.text, sizeof label.text, "%s%s%s", problem_label(&row->entry->problem).text,
             *name ? ", " : "", name);
    return label;
}

Label group_label(const Summary *summary, const Row *row) {
    Label label;
    snprintf(label.text, sizeof label.text, "%s%s%s", row->group, summary->several_gpus ? ", " : "",
             summary->several_gpus ? row->entry->gpu.model : "");
    return label;
}
