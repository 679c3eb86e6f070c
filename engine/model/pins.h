/* The values that a user allows each knob: what --set says. Zeroed, it allows everything. */
#pragma once

#include "engine/config.h"

enum { MAX_KNOB_VALUES = 64 };

typedef struct {
    int count;
    int values[MAX_KNOB_VALUES]; /* ascending */
} KnobValues;

typedef struct {
    KnobValues knobs[KNOB_COUNT]; /* count is 0 where the knob is free */
} Pins;

/* Reads "KNOB=V[,V...]", or several with spaces between. A knob given again gains values. */
bool pins_add(Pins *pins, const char *text, Error *err);
/* The same text for equal pins, for the caller to free. */
char *pins_format(const Pins *pins);

static inline const KnobValues *pins_of(const Pins *pins, const Knob *knob) {
    return &pins->knobs[knob - knobs];
}

/* The pinned values, or else those that the knob table lists. */
KnobValues pins_values(const Pins *pins, const Knob *knob);
/* Moves each pinned knob to its nearest allowed value. */
void pins_apply(const Pins *pins, Config *config);
/* Whether some choice of allowed values gives this normalised config. */
bool pins_allow(const Pins *pins, const Config *config);
