#include "measure/report.h"

#include "problems/workload.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

void report_csv_header(FILE *out) {
    fputs(
        "group,name,problem,match,m,n,k,ratio,ratio_alone,us,alone_us,cublaslt_us,cublaslt_alone_us,floor_us,"
        "floor_share,"
        "spread,error,cublaslt_error,throttled,config\n",
        out);
}

static double floor_share(const Entry *entry) {
    Time time = entry_winner(entry)->timing.graph;
    return time_present(time) ? gpu_floor_us(&entry->gpu, &entry->problem) / time.us : 0;
}

static void print_cell(FILE *out, bool present, double value) {
    if (present) fprintf(out, "%.5g", value);
    fputc(',', out);
}

void report_csv_row(const Entry *entry, const char *match, FILE *out) {
    const Winner *ours = entry_winner(entry);
    const Timing *time = &ours->timing, *base = &entry->baseline.timing;
    ProblemText label = problem_label(&entry->problem);
    const char *texts[] = {entry->group, entry->name, label.text, match};
    for (size_t i = 0; i < sizeof texts / sizeof *texts; i++) {
        csv_write_text(texts[i], out);
        fputc(',', out);
    }
    fprintf(out, "%lld,%lld,%lld,", (long long)entry->problem.m, (long long)entry->problem.n,
            (long long)entry->problem.k);
    const double figures[] = {time_speedup(time->graph, base->graph),
                              time_speedup(time->alone, base->alone),
                              time->graph.us,
                              time->alone.us,
                              base->graph.us,
                              base->alone.us,
                              gpu_floor_us(&entry->gpu, &entry->problem),
                              floor_share(entry)};
    for (size_t i = 0; i < sizeof figures / sizeof *figures; i++)
        print_cell(out, figures[i] > 0, figures[i]);
    print_cell(out, time_present(time->graph), time->graph.spread);
    print_cell(out, ours->accuracy.present, ours->accuracy.error);
    print_cell(out, entry->baseline.accuracy.present, entry->baseline.accuracy.error);
    fprintf(out, "%d,%s\n", ours->throttled, config_format(&ours->config).text);
}

typedef struct {
    int count;
    double log_sum;
} Mean;

static void mean_add(Mean *mean, double value) {
    if (value <= 0) return;
    mean->count++;
    mean->log_sum += log(value);
}

static void print_mean(FILE *out, Mean mean) {
    if (mean.count > 0)
        fprintf(out, " %7.3f", exp(mean.log_sum / mean.count));
    else
        fprintf(out, " %7s", "-");
}

static void print_group(const char *name, const Entry *entries, int count, FILE *out) {
    Mean graph = {0}, alone = {0}, share = {0};
    const Entry *worst = NULL;
    double worst_ratio = INFINITY;
    for (const Entry *entry = entries; entry < entries + count; entry++) {
        const Timing *ours = &entry_winner(entry)->timing, *base = &entry->baseline.timing;
        double ratio = time_speedup(ours->graph, base->graph);
        mean_add(&graph, ratio);
        mean_add(&alone, time_speedup(ours->alone, base->alone));
        mean_add(&share, floor_share(entry));
        if (ratio > 0 && ratio < worst_ratio) worst = entry, worst_ratio = ratio;
    }
    fprintf(out, "%-12s %8d", name, count);
    print_mean(out, graph);
    print_mean(out, alone);
    print_mean(out, share);
    if (worst) fprintf(out, " %7.3f  %s", worst_ratio, problem_label(&worst->problem).text);
    fputc('\n', out);
}

static int compare_groups(const void *left, const void *right) {
    return strcmp(((const Entry *)left)->group, ((const Entry *)right)->group);
}

void report_groups(Entry *entries, int count, FILE *out) {
    qsort(entries, (size_t)count, sizeof(Entry), compare_groups);
    fprintf(out, "%-12s %8s %7s %7s %7s %7s\n", "group", "problems", "graph", "alone", "floor", "worst");
    for (int first = 0, end = 0; first < count; first = end) {
        while (end < count && compare_groups(&entries[first], &entries[end]) == 0)
            end++;
        if (entries[first].group[0]) print_group(entries[first].group, entries + first, end - first, out);
    }
    print_group("all", entries, count, out);
}
