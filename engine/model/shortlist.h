/* The fastest configs seen so far, at most one from each niche of look-alikes. Zeroed, it is empty. */
#pragma once

#include "engine/model/draft.h"

enum { SHORTLIST_CAPACITY = 96 };

typedef struct {
    int count;
    Pick picks[SHORTLIST_CAPACITY];
    uint64_t niches[SHORTLIST_CAPACITY];
    Error refusal; /* why the first config that was turned away is illegal */
} Shortlist;

/* Equal for look-alikes. */
uint64_t config_niche(const Config *config);

void shortlist_add(Shortlist *list, const Pick *pick);

/* Adds this tile with each promising split of K, the knobs in `open` derived. */
void shortlist_add_tile(Shortlist *list, const Goal *goal, Config config, KnobSet open);

/* The fastest, then each time the one that is best for its speed and its unlikeness to those taken. */
int shortlist_take_diverse(const Shortlist *list, Pick *picks, int capacity);
