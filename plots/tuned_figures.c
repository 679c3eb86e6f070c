/* The figures of a whole tuned file. */
#include "plots/figures.h"

#include "base/numbers.h"

#include <math.h>
#include <stdlib.h>

enum { MAX_NAMED_ROWS = 120, MAX_ROOFS = 8 };

static void describe(Figure *figure, const Summary *summary) {
    Totals all = totals_of_all(summary);
    figure_text(figure, "subtitle", "%s: %d measured, %d predicted",
                summary->several_gpus ? "Several GPUs" : summary->rows->entry->gpu.model, all.measured,
                all.count - all.measured);
    figure_number(figure, "count", all.count);
    figure_number(figure, "has_floor", entry_floor_us(summary->rows[summary->count - 1].entry) > 0);
    figure_number(figure, "measured", all.measured);
    figure_number(figure, "compared", all.compared);
}

/* A line of the figure, at `row` from the top. A group's has its geometric means. */
static int speedup_line(Figure *figure, double row, bool is_group, double graph, double alone,
                        const char *label) {
    cell_number(figure, row);
    cell_number(figure, is_group);
    cell_positive(figure, graph, &figure->x);
    cell_positive(figure, alone, &figure->x);
    return cell_label(figure, label);
}

typedef enum { A_LINE_EACH, A_LINE_A_GROUP } Spacing;

static void feed_speedups(Figure *figure, const Summary *summary, Spacing spacing) {
    int lines = 0, longest = 0;
    fputs("row\tis_group\tgraph\talone\tlabel\n", figure->data);
    for (int first = 0; first < summary->count;) {
        Totals group = totals_of_group(summary, first);
        first += group.count;
        if (group.compared == 0) continue;
        int length = speedup_line(figure, ++lines, true, group.graph, group.alone,
                                  group_label(summary, group.rows).text);
        longest = MAX(longest, length);
        for (int i = 0; i < group.compared; i++) {
            /* Steps of the golden ratio spread any number of points evenly across a group's line. */
            double row = spacing == A_LINE_EACH ? ++lines : lines + 0.5 * (fmod(0.5 + i * 0.618034, 1) - 0.5);
            length = speedup_line(figure, row, false, group.rows[i].graph, group.rows[i].alone,
                                  row_label(&group.rows[i]).text);
            if (spacing == A_LINE_EACH) longest = MAX(longest, length);
        }
    }
    figure_number(figure, "lines", lines);
    figure_number(figure, "label_length", longest);
    describe(figure, summary);
}

static void feed_by_problem(Figure *figure, const void *summary) {
    feed_speedups(figure, summary, A_LINE_EACH);
}

static void feed_by_group(Figure *figure, const void *summary) {
    feed_speedups(figure, summary, A_LINE_A_GROUP);
}

static int compare_doubles(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

/* Each method's speed-ups are ranked on their own. */
static void feed_ranked(Figure *figure, const void *subject) {
    const Summary *summary = subject;
    double ranked[TUNED_MAX_ENTRIES];
    fputs("percent\tspeedup\tmethod\n", figure->data);
    for (Method method = METHOD_GRAPH; method <= METHOD_ALONE; method++) {
        int count = 0;
        for (const Row *row = summary->rows; row < summary->rows + summary->count; row++) {
            double speedup = method == METHOD_GRAPH ? row->graph : row->alone;
            if (speedup > 0) ranked[count++] = speedup;
        }
        qsort(ranked, (size_t)count, sizeof(double), compare_doubles);
        for (int i = 0; i < count; i++) {
            cell_number(figure, 100 * (i + 0.5) / count);
            cell_positive(figure, ranked[i], &figure->y);
            cell_label(figure, method == METHOD_GRAPH ? "graph" : "alone");
        }
    }
    describe(figure, summary);
}

/* The columns x, ours, baseline, floor and predicted: millions of `work` a microsecond, so tera a second. */
static void rate_line(Figure *figure, const Row *row, double x, double work, Range *floor_range) {
    const Entry *entry = row->entry;
    double predicted_us = entry->source == SOURCE_PREDICTED ? entry->predicted_us : 0;
    cell_positive(figure, x, &figure->x);
    cell_positive(figure, work * 1e-6 / headline_us(&entry_winner(entry)->timing), &figure->y);
    cell_positive(figure, work * 1e-6 / headline_us(&entry->baseline.timing), &figure->y);
    cell_positive(figure, work * 1e-6 / entry_floor_us(entry), floor_range);
    cell_positive(figure, work * 1e-6 / predicted_us, &figure->y);
    cell_label(figure, row_label(row).text);
}

static bool has_rate(const Row *row) {
    const Entry *entry = row->entry;
    return entry->source == SOURCE_PREDICTED ? entry->predicted_us > 0
                                             : headline_us(&entry_winner(entry)->timing) > 0;
}

static bool has_flop_rate(const Row *row) {
    return has_rate(row) && row->entry->problem.kind == PROBLEM_MATMUL;
}

static void feed_rates(Figure *figure, const Summary *summary, bool (*shown)(const Row *),
                       double (*work)(const Problem *)) {
    fputs("size\tours\tbaseline\tfloor\tpredicted\tlabel\n", figure->data);
    for (const Row *row = summary->rows; row < summary->rows + summary->count; row++)
        if (shown(row))
            rate_line(figure, row, work(&row->entry->problem), work(&row->entry->problem), &figure->y);
    describe(figure, summary);
}

static void feed_throughput(Figure *figure, const void *summary) {
    feed_rates(figure, summary, has_flop_rate, problem_flops);
    figure_text(figure, "heading", "Throughput against size");
    figure_text(figure, "size_label", "size (floating-point operations)");
    figure_text(figure, "rate_label", "throughput (TFLOP/s)");
}

static void feed_bandwidth(Figure *figure, const void *summary) {
    feed_rates(figure, summary, has_rate, problem_bytes);
    figure_text(figure, "heading", "Bandwidth against size");
    figure_text(figure, "size_label", "size (bytes, each input read once and the output written once)");
    figure_text(figure, "rate_label", "bandwidth (TB/s)");
}

typedef struct {
    int count;
    double tb_per_s[MAX_ROOFS], tflops[MAX_ROOFS];
} Roofs;

static void add_roof(Roofs *roofs, const Entry *entry) {
    if (entry_floor_us(entry) == 0 || roofs->count == MAX_ROOFS) return;
    double tflops = gpu_peak_tflops(&entry->gpu, &entry->problem);
    for (int i = 0; i < roofs->count; i++)
        if (roofs->tflops[i] == tflops && roofs->tb_per_s[i] == entry->gpu.dram_tb_per_s) return;
    roofs->tb_per_s[roofs->count] = entry->gpu.dram_tb_per_s;
    roofs->tflops[roofs->count++] = tflops;
}

static void feed_roofline(Figure *figure, const void *subject) {
    const Summary *summary = subject;
    Roofs roofs = {0};
    fputs("flops_per_byte\tours\tbaseline\tfloor\tpredicted\tlabel\n", figure->data);
    for (const Row *row = summary->rows; row < summary->rows + summary->count; row++) {
        if (!has_flop_rate(row)) continue;
        double flops = problem_flops(&row->entry->problem);
        rate_line(figure, row, flops / problem_bytes(&row->entry->problem), flops, NULL);
        add_roof(&roofs, row->entry);
    }
    figure_number(figure, "roofs", roofs.count);
    fprintf(figure->variables, "array roof_tb_per_s[%d] = [NaN]\narray roof_tflops[%d] = [NaN]\n", MAX_ROOFS,
            MAX_ROOFS);
    for (int i = 0; i < roofs.count; i++) {
        fprintf(figure->variables, "roof_tb_per_s[%d] = %e\nroof_tflops[%d] = %e\n", i + 1, roofs.tb_per_s[i],
                i + 1, roofs.tflops[i]);
        range_include(&figure->x, roofs.tflops[i] / roofs.tb_per_s[i]);
        range_include(&figure->y, roofs.tflops[i]);
    }
    describe(figure, summary);
}

static const FigureKind figure_speedup = {
    "speedup", "speedup.gp",
    "cuBLASLt's time divided by ours, for each measured problem. A group's line has its geometric mean.",
    feed_by_problem};
static const FigureKind figure_ranked = {
    "speedup", "speedup-ranked.gp",
    "There are too many problems to name here; the table of winners has them all.", feed_ranked};
static const FigureKind figure_groups = {
    "speedup-groups", "speedup-groups.gp",
    "Each dot is a measured problem, and each bar its group's geometric mean.", feed_by_group};
static const FigureKind figure_throughput = {"throughput", "rates.gp",
                                             "The floor is 1 µs plus the longer of moving the bytes and "
                                             "doing the arithmetic: no kernel beats it by much.",
                                             feed_throughput};
static const FigureKind figure_bandwidth = {
    "bandwidth", "rates.gp",
    "The same times as bytes a second, which is what limits thin problems and reductions.", feed_bandwidth};
static const FigureKind figure_roofline = {
    "roofline", "roofline.gp",
    "Under the slope a problem is bound by memory, and under the flat part by arithmetic at its precision.",
    feed_roofline};

static bool any_row(const Summary *summary, bool (*test)(const Row *)) {
    for (int i = 0; i < summary->count; i++)
        if (test(&summary->rows[i])) return true;
    return false;
}

bool add_tuned_figures(Gallery *gallery, const Summary *summary, const char *directory, Error *err) {
    int compared = totals_of_all(summary).compared;
    bool flops = any_row(summary, has_flop_rate);
    const FigureKind *kinds[] = {
        compared > 1 ? &figure_groups : NULL,
        compared > MAX_NAMED_ROWS ? &figure_ranked
        : compared > 0            ? &figure_speedup
                                  : NULL,
        flops ? &figure_throughput : NULL,
        any_row(summary, has_rate) ? &figure_bandwidth : NULL,
        flops ? &figure_roofline : NULL,
    };
    for (int i = 0; i < COUNT_OF(kinds); i++)
        if (kinds[i] && !gallery_add(gallery, kinds[i], summary, directory, err)) return false;
    return true;
}
