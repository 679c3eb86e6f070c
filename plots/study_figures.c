/* The figures of a study. Each shows a few of the varied knobs, and the fastest point over the others. */
#include "plots/figures.h"

#include "base/numbers.h"
#include "base/words.h"

#include <math.h>
#include <stdlib.h>

typedef struct {
    const Study *study;
    Method method;
    bool predicted; /* nothing was timed, so the cost model's times stand in */
    int knob_count;
    const Knob *shown[STUDY_MAX_KNOBS];
    int count;
    const StudyPoint **points; /* one for each combination of the shown knobs, in their order */
} View;

void figure_describe(Figure *figure, const char *problem, const char *gpu, const Timing *baseline,
                     Method method) {
    figure_text(figure, "subtitle", "%s on %s", problem, gpu);
    figure_text(figure, "time_label", "time %s (µs)", method == METHOD_GRAPH ? "in a graph" : "alone");
    figure_number(figure, "baseline_us", time_by(baseline, method).us);
}

static int value_of(const View *view, int point, int knob) {
    return knob < view->knob_count ? knob_get(view->shown[knob], &view->points[point]->config) : 0;
}

static Time point_time(const View *view, const StudyPoint *point) {
    return view->predicted ? (Time){point->predicted_us, 0} : time_by(&point->timing, view->method);
}

static Time time_of(const View *view, int point) {
    return point_time(view, view->points[point]);
}

static void describe(Figure *figure, const View *view) {
    figure_describe(figure, view->study->problem, view->study->gpu, &view->study->baseline, view->method);
    figure_number(figure, "is_predicted", view->predicted);
    figure_text(figure, "quantity", "%s", view->predicted ? "Predicted time" : "Time");
    if (view->predicted) figure_text(figure, "time_label", "predicted time, not measured (µs)");
}

static Label knobs_label(const View *view, int point) {
    Label label = {""};
    for (int k = 0; k < view->knob_count; k++) {
        const Knob *knob = view->shown[k];
        string_append(label.text, sizeof label.text, "%s%s=%s", k ? "  " : "", knob->name,
                      knob_format(knob, value_of(view, point, k)).text);
    }
    return label;
}

static int compare_ints(const void *a, const void *b) {
    return *(const int *)a - *(const int *)b;
}

/* The distinct values of one knob, ascending. No knob has more than this many. */
typedef struct {
    int count, values[4097];
} Scale;

/* Also sets AXIS_knob, and AXIS_values as an array of their texts. */
static void scale_create(Scale *scale, Figure *figure, const View *view, int knob, const char *axis) {
    bool seen[COUNT_OF(scale->values)] = {0};
    for (int i = 0; i < view->count; i++)
        seen[MIN(value_of(view, i, knob), COUNT_OF(seen) - 1)] = true;
    scale->count = 0;
    for (int value = 0; value < COUNT_OF(seen); value++)
        if (seen[value]) scale->values[scale->count++] = value;
    const Knob *shown = knob < view->knob_count ? view->shown[knob] : NULL;
    fprintf(figure->variables, "%s_knob = '%s'\narray %s_values[%d] = [", axis, shown ? shown->name : "",
            axis, scale->count);
    for (int i = 0; i < scale->count; i++)
        fprintf(figure->variables, "%s'%s'", i ? ", " : "",
                shown ? knob_format(shown, scale->values[i]).text : "");
    fputs("]\n", figure->variables);
}

/* From 1, as gnuplot's arrays are. */
static int scale_place(const Scale *scale, int value) {
    const int *found = bsearch(&value, scale->values, (size_t)scale->count, sizeof(int), compare_ints);
    return found ? (int)(found - scale->values) + 1 : scale->count;
}

/* The first knob runs across. The second runs up a heat map, or picks the curve. */
static void feed_grid(Figure *figure, const void *subject) {
    const View *view = subject;
    Scale across, up;
    scale_create(&across, figure, view, 0, "first");
    scale_create(&up, figure, view, 1, "second");
    fputs("first\tsecond\tvalue\tus\tspread\tlabel\n", figure->data);
    for (int i = 0; i < view->count; i++) {
        cell_number(figure, scale_place(&across, value_of(view, i, 0)));
        cell_number(figure, scale_place(&up, value_of(view, i, 1)));
        cell_positive(figure, value_of(view, i, 0), &figure->x);
        cell_positive(figure, time_of(view, i).us, &figure->y);
        cell_number(figure, time_of(view, i).spread);
        cell_label(figure, knobs_label(view, i).text);
    }
    describe(figure, view);
}

static void conflict_cells(Figure *figure, const Counters *counters) {
    cell_number(figure, counters->present ? (double)counters->load_conflicts : NAN);
    cell_number(figure, counters->present ? (double)counters->store_conflicts : NAN);
    if (counters->present)
        range_include(&figure->x, (double)(counters->load_conflicts + counters->store_conflicts));
}

static void feed_bars(Figure *figure, const void *subject) {
    const View *view = subject;
    int lines = 0, longest = 0;
    fputs("row\tus\tspread\tloads\tstores\tpredicted_loads\tpredicted_stores\tlabel\n", figure->data);
    for (int i = 0; i < view->count; i++) {
        cell_number(figure, ++lines);
        cell_positive(figure, time_of(view, i).us, &figure->y);
        cell_number(figure, time_of(view, i).spread);
        conflict_cells(figure, &view->points[i]->counters);
        conflict_cells(figure, &view->points[i]->predicted_counters);
        int length = cell_label(figure, knobs_label(view, i).text);
        longest = MAX(longest, length);
    }
    figure_number(figure, "lines", lines);
    figure_number(figure, "label_length", longest);
    describe(figure, view);
}

const FigureKind figure_tiles = {"tiles", "heat-map.gp", "Time for each tile. A grey cell could not run.",
                                 feed_grid};
const FigureKind figure_split_k = {
    "split-k", "curves.gp", "Splitting K fills idle SMs, and each reduction pays for it in its own way.",
    feed_grid};
const FigureKind figure_smem_epilogue = {
    "smem-epilogue", "bars.gp",
    "Ways to stage the output through shared memory, and the bank conflicts of one call.", feed_bars};
static const FigureKind figure_heat_map = {"heat-map", "heat-map.gp", "A grey cell could not run.",
                                           feed_grid};
static const FigureKind figure_curve = {
    "curve", "curves.gp", "A measured point has bars for the spread of its samples.", feed_grid};
static const FigureKind figure_bars = {"bars", "bars.gp", "Time, and the bank conflicts of one call.",
                                       feed_bars};

static int compare_shown(const View *view, const StudyPoint *a, const StudyPoint *b) {
    int order = 0;
    for (int k = 0; k < view->knob_count && order == 0; k++)
        order = knob_get(view->shown[k], &a->config) - knob_get(view->shown[k], &b->config);
    return order;
}

static int compare_points(const void *left, const void *right, void *context) {
    const View *view = context;
    const StudyPoint *a = *(const StudyPoint *const *)left, *b = *(const StudyPoint *const *)right;
    /* By rate, so that a point without a time comes last. */
    double a_us = point_time(view, a).us, b_us = point_time(view, b).us;
    double a_rate = a_us > 0 ? 1 / a_us : 0, b_rate = b_us > 0 ? 1 / b_us : 0;
    int order = compare_shown(view, a, b);
    return order ? order : (a_rate < b_rate) - (a_rate > b_rate);
}

static bool add_view(Gallery *gallery, const FigureKind *kind, View view, const char *directory, Error *err) {
    size_t total = (size_t)view.study->point_count;
    view.points = calloc(total, sizeof(StudyPoint *));
    if (!view.points) return error_set(err, ERR_SYSTEM, "out of memory");
    for (size_t i = 0; i < total; i++)
        view.points[i] = &view.study->points[i];
    qsort_r(view.points, total, sizeof(StudyPoint *), compare_points, &view);
    for (size_t i = 0; i < total; i++)
        if (view.count == 0 || compare_shown(&view, view.points[view.count - 1], view.points[i]) != 0)
            view.points[view.count++] = view.points[i];
    bool ok = gallery_add(gallery, kind, &view, directory, err);
    free(view.points);
    return ok;
}

/* A view of those of the named knobs that the study varies. `names` ends with NULL. */
static View view_of(View view, const char *const *names) {
    for (; *names; names++)
        for (int k = 0; k < view.study->knob_count; k++)
            if (strcmp(view.study->varied[k]->name, *names) == 0 && view.knob_count < STUDY_MAX_KNOBS)
                view.shown[view.knob_count++] = view.study->varied[k];
    return view;
}

static int count_timed(View view) {
    int count = 0;
    for (int i = 0; i < view.study->point_count; i++)
        count += time_present(point_time(&view, &view.study->points[i]));
    return count;
}

/* For a study that none of the named figures covers. */
static const FigureKind *general_kind(const View *view) {
    return view->knob_count == 2           ? &figure_heat_map
           : view->study->varied[0]->names ? &figure_bars
                                           : &figure_curve;
}

bool add_study_figures(Gallery *gallery, const Study *study, const char *directory, Error *err) {
    int in_graph = count_timed((View){.study = study, .method = METHOD_GRAPH});
    int alone = count_timed((View){.study = study, .method = METHOD_ALONE});
    const View blank = {.study = study,
                        .method = in_graph >= alone ? METHOD_GRAPH : METHOD_ALONE,
                        .predicted = in_graph + alone == 0};
    if (count_timed(blank) == 0 || study->knob_count == 0) return true;
    View tiles = view_of(blank, (const char *[]){"tile_n", "tile_m", NULL});
    View splits = view_of(blank, (const char *[]){"split_k", "reduction", NULL});
    View smem =
        view_of(blank, (const char *[]){"smem_epilogue", "smem_swizzle", "smem_reuse", "smem_buffers", NULL});
    View first_two = blank;
    for (; first_two.knob_count < MIN(study->knob_count, 2); first_two.knob_count++)
        first_two.shown[first_two.knob_count] = study->varied[first_two.knob_count];

    if (tiles.knob_count < 2) tiles.knob_count = 0;
    if (splits.knob_count > 0 && splits.shown[0]->names) splits.knob_count = 0;
    bool covered = tiles.knob_count + splits.knob_count + smem.knob_count >= study->knob_count;
    return (!tiles.knob_count || add_view(gallery, &figure_tiles, tiles, directory, err)) &&
           (!splits.knob_count || add_view(gallery, &figure_split_k, splits, directory, err)) &&
           (!smem.knob_count || add_view(gallery, &figure_smem_epilogue, smem, directory, err)) &&
           (covered || add_view(gallery, general_kind(&first_two), first_two, directory, err)) &&
           add_study_progress(gallery, study, first_two.method, directory, err);
}
