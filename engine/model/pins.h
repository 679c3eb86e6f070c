/* The values that a user allows each knob: what --set says. Zeroed, it allows everything. */
#pragma once

#include "engine/config.h"

#include <stdint.h>
#include <stdio.h>

typedef uint64_t KnobSet; /* bit i stands for knobs[i] */
#define KNOB_OF(field) (&knobs[offsetof(Config, field) / sizeof(int)])
#define KNOB_BIT(field) ((KnobSet)1 << offsetof(Config, field) / sizeof(int))
#define ALL_KNOBS (~(KnobSet)0)

static inline KnobSet knob_bit(const Knob *knob) {
    return (KnobSet)1 << (knob - knobs);
}

static inline bool knob_in(const Knob *knob, KnobSet set) {
    return (set & knob_bit(knob)) != 0;
}

enum { MAX_KNOB_VALUES = 64 };

typedef struct {
    int count;
    int values[MAX_KNOB_VALUES]; /* ascending */
} KnobValues;

typedef struct {
    KnobSet pinned;
    KnobValues knobs[KNOB_COUNT];
} Pins;

/* `pins` may be NULL. */
static inline bool pins_include(const Pins *pins, const Knob *knob) {
    return pins && knob_in(knob, pins->pinned);
}

/* Reads "KNOB=V[,V...]", or several with spaces between. A knob given again gains values. */
bool pins_add(Pins *pins, const char *text, Error *err);
/* Allows this knob the one value. */
void pins_fix(Pins *pins, const Knob *knob, int value);
/* Writes " KNOB=V,V" for each pinned knob: the same text for equal pins. */
void pins_print(const Pins *pins, FILE *out);

/* The pinned values, or else those that the knob table lists. `pins` may be NULL. */
KnobValues pins_values(const Pins *pins, const Knob *knob);
/* Moves each pinned knob to its nearest allowed value. */
void pins_apply(const Pins *pins, Config *config);
/* Whether each pinned knob has an allowed value, or other pins leave it no effect. */
bool pins_allow(const Pins *pins, const Config *config);
