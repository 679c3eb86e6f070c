/* index.html: one page that needs no other file. */
#pragma once

#include "plots/figures.h"
#include "plots/plots.h"

/* The tuned file's gallery comes first, then one for each study. `example` is the problem that the page's
 * suggested commands name, or NULL. */
bool page_write(const Report *report, const Summary *summary, const Gallery *galleries, const Entry *example,
                const char *directory, Error *err);
