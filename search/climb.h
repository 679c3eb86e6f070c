/* Local search: each round tries the most promising neighbours of the configs that lead. */
#pragma once

#include "search/search.h"

enum { CLIMB_MEMORY = 4096 };

/* What changing a knob from one value to another did, the last time that it was tried. Starts zeroed. */
typedef struct {
    struct {
        uint64_t change;
        double ratio;
    } lessons[CLIMB_MEMORY];
} Climber;

typedef struct {
    int parents;   /* leaders whose neighbours count */
    int compiles;  /* moves that may each need a new kernel */
    int ready;     /* further moves, whose kernels exist */
    double reach;  /* moves expected to be over this many times the best are left out */
    bool thrifty;  /* compile nothing if a third of the moves that were wanted are built already */
    bool settling; /* only moves that keep the parent's kernel, so that what is cached changes nothing */
} Round;

bool climb_round(Search *search, Climber *climber, Round round, Error *err);
