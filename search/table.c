#include "search/table.h"

#include "base/numbers.h"

#include <math.h>
#include <string.h>

static bool has_winner(const SweepRow *row) {
    return row->state == ROW_TUNED || row->state == ROW_KEPT;
}

static void write_ratio(double ratio, FILE *out) {
    if (ratio > 0)
        fprintf(out, " %8.2fx", ratio);
    else
        fprintf(out, " %9s", "-");
}

static void write_row(const SweepRow *row, const Gpu *gpu, int width, FILE *out) {
    bool predicted = row->source == SOURCE_PREDICTED;
    double us = predicted ? row->predicted_us : row->timing.graph.us;
    fprintf(out, "%-*s %9.2f%c %5.0f%%", width, problem_label(&row->item->problem).text, us,
            predicted ? '*' : ' ', us > 0 ? 100 * gpu_floor_us(gpu, &row->item->problem) / us : 0);
    write_ratio(time_speedup(row->timing.graph, row->baseline.graph), out);
    write_ratio(time_speedup(row->timing.alone, row->baseline.alone), out);
    fprintf(out, "  %s\n", config_format(&row->config).text);
}

static void write_totals(const SweepResult *result, FILE *out) {
    int compared = 0;
    double log_graph = 0, log_alone = 0, ours_us = 0, theirs_us = 0, calls = 0;
    for (const SweepRow *row = result->rows; row < result->rows + result->count; row++) {
        double graph = time_speedup(row->timing.graph, row->baseline.graph);
        double alone = time_speedup(row->timing.alone, row->baseline.alone);
        if (!has_winner(row) || graph <= 0 || alone <= 0) continue;
        double repeats = (double)MAX(row->item->calls, 1);
        compared++;
        log_graph += log(graph);
        log_alone += log(alone);
        ours_us += repeats * row->timing.graph.us;
        theirs_us += repeats * row->baseline.graph.us;
        calls += repeats;
    }
    if (compared < 2 && calls < 2) return;
    fprintf(out, "\nGeometric mean of %d against cuBLASLt: %.3fx in a graph, %.3fx alone.\n", compared,
            exp(log_graph / compared), exp(log_alone / compared));
    fprintf(out, "Their %.0f calls take %.3f ms against cuBLASLt's %.3f ms: %.3f ms (%.1f%%) %s.\n", calls,
            ours_us / 1e3, theirs_us / 1e3, fabs(theirs_us - ours_us) / 1e3,
            100 * fabs(1 - ours_us / theirs_us), ours_us <= theirs_us ? "saved" : "lost");
}

void table_write(const SweepResult *result, const Gpu *gpu, FILE *out) {
    int width = 0;
    bool any_predicted = false;
    for (const SweepRow *row = result->rows; row < result->rows + result->count; row++) {
        if (!has_winner(row)) continue;
        width = MAX(width, (int)strlen(problem_label(&row->item->problem).text));
        any_predicted = any_predicted || row->source == SOURCE_PREDICTED;
    }
    if (width == 0) return;
    fprintf(out, "%-*s %9s  %6s %9s %9s  %s\n", width, "problem", "us", "floor", "cuBLASLt", "alone",
            "winner");
    for (const SweepRow *row = result->rows; row < result->rows + result->count; row++)
        if (has_winner(row)) write_row(row, gpu, width, out);
    if (any_predicted) fprintf(out, "\n* predicted for the %s by the cost model, not measured\n", gpu->model);
    write_totals(result, out);
}
