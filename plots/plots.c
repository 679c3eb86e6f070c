#include "plots/plots.h"

#include "base/files.h"
#include "plots/page.h"

#include <stdlib.h>

/* The matmul that takes most of the workload's time, measured if any is. NULL where there is none. */
static const Entry *heaviest_entry(const Summary *summary) {
    const Entry *heaviest = NULL;
    double most_us = 0;
    for (const Row *row = summary->rows; row < summary->rows + summary->count; row++) {
        const Entry *entry = row->entry;
        double us = headline_us(&entry_winner(entry)->timing) * (double)(entry->calls ? entry->calls : 1);
        if (entry->problem.kind == PROBLEM_MATMUL && (!heaviest || us > most_us))
            heaviest = entry, most_us = us;
    }
    return heaviest;
}

static bool draw(const Report *report, const Summary *summary, Gallery *galleries, const char *directory,
                 Error *err) {
    const Entry *example = heaviest_entry(summary);
    bool ok = directory_create(directory, err) && add_tuned_figures(&galleries[0], summary, directory, err) &&
              (!example || add_sweep_progress(&galleries[0], example, report->trials_path, directory, err));
    for (int i = 1; ok && i <= report->study_count; i++) {
        if (report->tuned || report->study_count > 1)
            snprintf(galleries[i].prefix, sizeof galleries[i].prefix, "study%d-", i);
        ok = add_study_figures(&galleries[i], &report->studies[i - 1], directory, err);
    }
    if (!ok) return false;
    /* The page is worth having even if gnuplot is missing or fails. */
    for (int i = 0; ok && i <= report->study_count; i++)
        ok = gallery_render(&galleries[i], directory, err);
    return page_write(report, summary, galleries, example, directory, err) && ok;
}

bool plots_draw(const Report *report, const char *directory, Error *err) {
    Summary summary;
    if (!summary_create(report->tuned, &summary, err)) return false;
    Gallery *galleries = calloc((size_t)report->study_count + 1, sizeof(Gallery));
    bool ok = galleries ? draw(report, &summary, galleries, directory, err)
                        : error_set(err, ERR_SYSTEM, "out of memory");
    free(galleries);
    free(summary.rows);
    return ok;
}
