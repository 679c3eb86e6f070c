/* A workload as CSV. */
#include "problems/workload.h"

#include <csv.h>
#include <inttypes.h>
#include <string.h>

/* A leading ' gets a guard too, so that the reader can tell it from one. */
bool csv_needs_guard(const char *text) {
    return text[0] && strchr("=+-@\t\r'", text[0]);
}

void csv_write_text(const char *text, FILE *out) {
    char cell[1024];
    snprintf(cell, sizeof cell, "%s%s", csv_needs_guard(text) ? "'" : "", text);
    if (strpbrk(cell, ",;\"\t\r\n"))
        csv_fwrite(out, cell, strlen(cell));
    else
        fputs(cell, out);
}

void workload_write_csv(const Workload *workload, FILE *out) {
    bool shown[FIELD_COUNT] = {
        [FIELD_M] = true,     [FIELD_N] = true,         [FIELD_K] = true,     [FIELD_LAYOUT] = true,
        [FIELD_DTYPE] = true, [FIELD_OUT_DTYPE] = true, [FIELD_BATCH] = true, [FIELD_EPILOGUE] = true};
    for (Field field = 0; field < FIELD_COUNT; field++) {
        for (int i = 0; i < workload->count && !shown[field]; i++)
            shown[field] = problem_states(&workload->items[i].problem, field);
        if (shown[field]) fprintf(out, "%s,", field_table[field].name);
    }
    fputs("calls,group,name\n", out);
    for (int i = 0; i < workload->count; i++) {
        const WorkloadItem *item = &workload->items[i];
        for (Field field = 0; field < FIELD_COUNT; field++)
            if (shown[field]) fprintf(out, "%s,", problem_field(&item->problem, field).text);
        fprintf(out, "%" PRId64 ",", item->calls);
        csv_write_text(item->group, out);
        fputc(',', out);
        csv_write_text(item->name, out);
        fputc('\n', out);
    }
}
