/* The end of a search: the fastest candidates race, and the result is an entry. */
#pragma once

#include "search/search.h"

/* Sets the entry's winners and baseline. The winners of `earlier`, which may be NULL, race too; `displaces`
 * says whether they had their chance. ERR_ILLEGAL if no candidate passes. */
bool finals_run(Search *search, const Entry *earlier, Entry *entry, bool *displaces, Error *err);
