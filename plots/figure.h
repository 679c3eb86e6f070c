/* One figure is three files: a script that users may edit, its data, and the variables (name, title, ranges)
 * that go with the data. Users' text reaches the last two only, escaped. */
#pragma once

#include "base/embedded.h"
#include "base/error.h"

#include <stdio.h>

extern const EmbeddedFile plot_files[];

typedef struct {
    double min, max; /* of the positive values seen; zeros before the first */
} Range;

typedef struct {
    FILE *data, *variables;
    Range x, y; /* become the variables x_min, x_max, y_min and y_max */
} Figure;

typedef struct {
    const char *name, *script, *caption;
    void (*feed)(Figure *figure, const void *subject);
} FigureKind;

typedef struct {
    char name[48];
    const char *caption;
} Exhibit;

enum { MAX_EXHIBITS = 8 };

/* The figures under one heading of the page. */
typedef struct {
    char prefix[24]; /* of their files' names */
    int count;
    Exhibit exhibits[MAX_EXHIBITS];
} Gallery;

/* Writes the three files, and removes images of earlier data. */
bool gallery_add(Gallery *gallery, const FigureKind *kind, const void *subject, const char *directory,
                 Error *err);
bool gallery_has(const Gallery *gallery, const FigureKind *kind);
/* Runs gnuplot on each script. ERR_MISSING where it is not installed. */
bool gallery_render(const Gallery *gallery, const char *directory, Error *err);

typedef struct {
    char text[4200];
} PlotPath;

PlotPath plot_path(const char *directory, const char *name, const char *extension);

void figure_number(Figure *figure, const char *variable, double value);
void figure_text(Figure *figure, const char *variable, const char *format, ...) PRINTF_LIKE(3);

/* A row of data is its numbers, then its label. */
void cell_number(Figure *figure, double value);
/* NaN where it is 0, which means absent. Widens `range` unless that is NULL. */
void cell_positive(Figure *figure, double value, Range *range);
/* Ends the row, and gives the label's length in characters. */
int cell_label(Figure *figure, const char *text);

void range_include(Range *range, double value);
