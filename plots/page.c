#include "plots/page.h"

#include "base/numbers.h"
#include "base/text.h"

#include <stdlib.h>

/* Browsers take seconds over an SVG with thousands of points, so the page shows a larger one's PNG. */
enum { MAX_SVG_BYTES = 300 << 10, MAX_PNG_BYTES = 64 << 20 };

static void write_text(FILE *out, const char *text) {
    for (; *text; text++)
        if (strchr("<>&\"'", *text))
            fprintf(out, "&#%d;", *text);
        else
            fputc(*text, out);
}

static void write_element(FILE *out, const char *tag, const char *text) {
    fprintf(out, "<%s>", tag);
    write_text(out, text);
    fprintf(out, "</%.*s>", (int)strcspn(tag, " "), tag);
}

/* As an image, an SVG keeps its ids to itself and can run nothing. */
static void write_exhibit(FILE *out, const Exhibit *exhibit, const char *directory) {
    size_t size;
    Error ignored;
    char *svg = file_read(plot_path(directory, exhibit->name, ".svg").text, MAX_SVG_BYTES, &size, &ignored);
    char *image =
        svg ? svg
            : file_read(plot_path(directory, exhibit->name, ".png").text, MAX_PNG_BYTES, &size, &ignored);
    if (!image) {
        fprintf(out,
                "<p class=note>gnuplot did not draw <code>%s.gp</code>. Install it with <code>apt install "
                "gnuplot-nox</code>, and plot again.</p>\n",
                exhibit->name);
        return;
    }
    fprintf(out, "<figure><img alt=\"%s\" src=\"data:image/%s,", exhibit->name, svg ? "svg+xml" : "png");
    for (const unsigned char *c = (unsigned char *)image; c < (unsigned char *)image + size; c++)
        if (*c < ' ' || *c > '~' || strchr("\"#%&<>", *c))
            fprintf(out, "%%%02X", *c);
        else
            fputc(*c, out);
    fprintf(out, "\">\n<figcaption>%s <code>%s.gp</code></figcaption></figure>\n", exhibit->caption,
            exhibit->name);
    free(image);
}

static void write_gallery(FILE *out, const Gallery *gallery, const char *directory) {
    for (int i = 0; i < gallery->count; i++)
        write_exhibit(out, &gallery->exhibits[i], directory);
}

static void write_card(FILE *out, double value, int decimals, const char *unit, const char *meaning) {
    fprintf(out, "<div><b>%.*f%s</b>%s</div>\n", decimals, value, unit, meaning);
}

static void write_ratio(FILE *out, double ratio) {
    if (ratio > 0)
        fprintf(out, "<td class=%s>%.2f×", ratio < 0.995 ? "slower" : "faster", ratio);
    else
        fputs("<td>–", out);
}

static void write_us(FILE *out, double us) {
    if (us > 0)
        fprintf(out, "<td>%.*f", us < 100 ? 2 : 1, us);
    else
        fputs("<td>–", out);
}

static void write_cards(FILE *out, const Totals *gpu) {
    fputs("<div class=cards>\n", out);
    if (gpu->graph > 0) write_card(out, gpu->graph, 2, "×", "cuBLASLt's speed in a graph, geometric mean");
    if (gpu->alone > 0) write_card(out, gpu->alone, 2, "×", "its speed alone, geometric mean");
    if (gpu->compared > 0)
        fprintf(out, "<div><b>%d of %d</b>faster than cuBLASLt</div>\n", gpu->faster, gpu->compared);
    if (gpu->baseline_us > 0) {
        double scale = gpu->baseline_us < 1e4 ? 1 : 1e-3;
        const char *unit = scale == 1 ? "µs" : "ms";
        fprintf(out, "<div><b>%.1f %s</b>saved of cuBLASLt's %.1f %s, counting every call</div>\n",
                (gpu->baseline_us - gpu->ours_us) * scale, unit, gpu->baseline_us * scale, unit);
    }
    if (gpu->measured > gpu->compared)
        write_card(out, gpu->measured - gpu->compared, 0, "", "measured with no baseline");
    if (gpu->count > gpu->measured)
        write_card(out, gpu->count - gpu->measured, 0, "", "predicted, not measured");
    fputs("</div>\n", out);
}

static void write_groups(FILE *out, const Summary *summary, int first, int end) {
    fputs("<table class=groups><tr><th>Group<th>Problems<th>Measured<th>In a graph<th>Alone<th>Lowest\n",
          out);
    while (first < end) {
        Totals group = totals_of_group(summary, first);
        first += group.count;
        fputs("<tr>", out);
        write_element(out, "td", group.rows->group);
        fprintf(out, "<td>%d<td>%d", group.count, group.measured);
        write_ratio(out, group.graph);
        write_ratio(out, group.alone);
        write_ratio(out, group.lowest);
        fputc('\n', out);
    }
    fputs("</table>\n", out);
}

static void write_summary(FILE *out, const Summary *summary) {
    for (int first = 0; first < summary->count;) {
        Totals gpu = totals_of_gpu(summary, first);
        const char *model = gpu.rows->entry->gpu.model;
        write_element(out, "h2", *model ? model : "An unnamed GPU");
        write_cards(out, &gpu);
        if (gpu.compared > 0)
            write_groups(out, summary, first, first + gpu.count);
        else
            fputs("<p class=note>Nothing here was timed beside cuBLASLt, so there is no speed-up to show. "
                  "For that, "
                  "run <code>mmtune sweep</code> on the GPU, without <code>--predict</code>.</p>\n",
                  out);
        first += gpu.count;
    }
}

static void write_configs(FILE *out, const Entry *entry) {
    if (entry->best.present) write_element(out, "code", config_format(&entry->best.config).text);
    if (!entry->atomic.present) return;
    fputs("<small>Not the same bits on every run", out);
    if (headline_us(&entry->atomic.timing) > 0) fprintf(out, ", %.2f µs", headline_us(&entry->atomic.timing));
    fputs(":</small>", out);
    write_element(out, "code", config_format(&entry->atomic.config).text);
}

static void write_winner(FILE *out, const Row *row) {
    const Entry *entry = row->entry;
    const Winner *winner = entry_winner(entry);
    double us = headline_us(&winner->timing);
    fputs("<tr><td>", out);
    write_element(out, "span", problem_label(&entry->problem).text);
    if (entry->name[0]) write_element(out, "small", entry->name);
    if (entry->source == SOURCE_PREDICTED) {
        fputs("<td colspan=6 class=predicted>predicted, not measured", out);
        if (entry->predicted_us > 0) fprintf(out, ": about %.1f µs", entry->predicted_us);
    } else {
        write_us(out, us);
        if (winner->throttled) fputs("<small>throttled</small>", out);
        write_us(out, headline_us(&entry->baseline.timing));
        write_ratio(out, row->graph);
        write_ratio(out, row->alone);
        fputs("<td>", out);
        if (us > 0 && entry_floor_us(entry) > 0) fprintf(out, "%.0f%%", 100 * entry_floor_us(entry) / us);
        const Counters *counters = &winner->counters;
        if (counters->present)
            fprintf(out, "<td>%lld / %lld", (long long)counters->load_conflicts,
                    (long long)counters->store_conflicts);
        else
            fputs("<td>–", out);
    }
    fputs("<td class=config>", out);
    write_configs(out, entry);
    fputc('\n', out);
}

static void write_winners(FILE *out, const Summary *summary) {
    fputs("<h2>Winners</h2>\n<div class=scroll><table class=winners><tr><th>Problem<th>µs<th>cuBLASLt "
          "µs<th>In a graph<th>Alone"
          "<th>Floor / time<th>Load / store conflicts<th class=config>Config\n",
          out);
    for (int first = 0; first < summary->count;) {
        Totals group = totals_of_group(summary, first);
        first += group.count;
        fputs("<tr class=group>", out);
        write_element(out, "td colspan=8", group_label(summary, group.rows).text);
        for (int i = 0; i < group.count; i++)
            write_winner(out, &group.rows[i]);
    }
    fputs("</table></div>\n", out);
}

static void write_missing_studies(FILE *out, const Report *report, const Gallery *galleries,
                                  const Entry *example) {
    static const struct {
        const FigureKind *kind;
        const char *what, *knobs;
    } wanted[] = {
        {&figure_tiles, "The tile heat map", "tile_m,tile_n"},
        {&figure_split_k, "Time against split_k for each reduction", "split_k,reduction"},
        {&figure_smem_epilogue, "The shared-memory epilogues with their bank conflicts",
         "smem_epilogue,smem_swizzle"},
    };
    bool any = false;
    for (int w = 0; w < COUNT_OF(wanted); w++) {
        bool drawn = false;
        for (int i = 1; i <= report->study_count; i++)
            drawn |= gallery_has(&galleries[i], wanted[w].kind);
        if (drawn) continue;
        if (!any)
            fputs(
                "<h2>More about one problem</h2>\n<p>These figures, and best time against search time, come "
                "from "
                "<code>mmtune study</code>, which needs the GPU. Give its CSV to <code>mmtune plot</code> to "
                "have them on this page.</p>\n",
                out);
        any = true;
        fprintf(out, "<p>%s:</p><pre>mmtune study %s --vary %s -o %s</pre>\n", wanted[w].what,
                example ? problem_arguments(&example->problem).text : "PROBLEM", wanted[w].knobs,
                wanted[w].kind->name);
    }
}

static void write_study(FILE *out, const Study *study, const Gallery *gallery, const char *directory) {
    fputs("<h2>Study of ", out);
    for (int k = 0; k < study->knob_count; k++)
        fprintf(out, "%s%s", k ? ", " : "", study->varied[k]->name);
    fputs("</h2>\n<p>", out);
    write_text(out, study->problem);
    const StudyPoint *best = NULL;
    int timed = 0;
    for (const StudyPoint *point = study->points; point < study->points + study->point_count; point++) {
        if (headline_us(&point->timing) == 0) continue;
        timed++;
        if (!best || headline_us(&point->timing) < headline_us(&best->timing)) best = point;
    }
    fprintf(out, ": %d of %d points were timed.", timed, study->point_count);
    if (timed == 0 && gallery->count > 0) fputs(" The figures show the cost model's predictions.", out);
    if (best)
        fprintf(out, " The fastest took %.2f µs:</p><pre>%s</pre>\n", headline_us(&best->timing),
                config_format(&best->config).text);
    write_gallery(out, gallery, directory);
}

bool page_write(const Report *report, const Summary *summary, const Gallery *galleries, const Entry *example,
                const char *directory, Error *err) {
    Text page;
    if (!text_open(&page, err)) return false;
    FILE *out = page.out;
    fprintf(out,
            "<!doctype html>\n<html lang=en>\n<meta charset=utf-8>\n"
            "<meta name=viewport content=\"width=device-width, initial-scale=1\">\n"
            "<title>mmtune report</title>\n<style>\n%s</style>\n<h1>mmtune report</h1>\n",
            embedded_find(plot_files, "page.css")->text);
    write_summary(out, summary);
    if (report->tuned && summary->count == 0)
        fputs("<p class=note>The tuned file has no entries to show.</p>\n", out);
    if (report->tuned && tuned_skipped_count(report->tuned) > 0)
        fprintf(out, "<p class=note>Entries that this version of mmtune cannot read are left out: %d.</p>\n",
                tuned_skipped_count(report->tuned));
    write_gallery(out, &galleries[0], directory);
    for (int i = 0; i < report->study_count; i++)
        write_study(out, &report->studies[i], &galleries[i + 1], directory);
    write_missing_studies(out, report, galleries, example);
    if (summary->count > 0) write_winners(out, summary);
    fputs("</html>\n", out);
    return text_save(&page, plot_path(directory, "index", ".html").text, FILE_DISPOSABLE, err);
}
