/* A lab with no GPU and no compiler, for testing searches. Its clock is simulated, and its times come from a
 * function that the test chooses. */
#pragma once

#include "search/lab.h"

enum { FAKE_MAX_KERNELS = 1 << 15, FAKE_COMPILERS = 16 };

typedef struct FakeLab FakeLab;

struct FakeLab {
    Lab lab;
    /* One call's time, before noise. */
    double (*true_us)(const FakeLab *fake, const Problem *problem, const Config *config);
    const void *data;
    /* Each may be NULL. */
    Outcome (*screened)(const Config *config);
    Outcome (*raced)(const Config *config);
    void (*started)(FakeLab *fake);
    double noise; /* of a screening, as a fraction; a race has none */
    bool refuses_counters;

    double seconds;
    int searches, screenings, compiles, countings;
    Race last_race;

    Problem problem;
    unsigned seed;
    double compiler_free_at[FAKE_COMPILERS];
    struct {
        uint64_t hash;
        double ready_at;
    } kernels[FAKE_MAX_KERNELS];
};

/* An H100 whose times are `uneven_us`. The caller frees it. */
FakeLab *fake_lab_create(void);

/* The cost model's time, bent by a few percent for each knob's value in a way that the model cannot know. */
double uneven_us(const FakeLab *fake, const Problem *problem, const Config *config);

/* The cost model's time for a legal config. */
double modelled_us(const Gpu *gpu, const Problem *problem, const Config *config);
