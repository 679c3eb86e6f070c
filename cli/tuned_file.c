#include "cli/tuned_file.h"

#include <stdio.h>

void report_skipped(const Tuned *tuned) {
    for (int i = 0; i < tuned_skipped_count(tuned); i++)
        fprintf(stderr, "mmtune: passing over %s\n", tuned_skipped_reason(tuned, i));
}

Tuned *load_and_report(const char *path, Error *err) {
    Tuned *tuned = tuned_load(path, err);
    if (tuned) report_skipped(tuned);
    return tuned;
}
