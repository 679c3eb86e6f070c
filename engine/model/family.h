/* What the model needs to know of each family of main loop. Each has a file of its own. */
#pragma once

#include "engine/model/shortlist.h"

/* One SM's cycles for one K tile of one block. */
typedef struct {
    double math_cycles, smem_cycles;
} StepCost;

typedef struct {
    StepCost (*step_cost)(const Problem *problem, const Outline *outline, const Gpu *gpu);
    /* Offers each tile that is worth a look to shortlist_add_tile. */
    void (*seed)(const Goal *goal, Shortlist *list);
    /* Gives the knobs in `open` their usual values, given the others. Stages are derived afterwards. */
    void (*derive)(const Goal *goal, Config *config, KnobSet open);
} FamilyModel;

extern const FamilyModel wgmma_model, mma_model, simt_model;

static inline const FamilyModel *family_model(int family) {
    return family == FAMILY_WGMMA ? &wgmma_model : family == FAMILY_MMA ? &mma_model : &simt_model;
}

/* For use in `derive`. */
#define DERIVE(config, open, knob, value) ((open)&KNOB_BIT(knob) ? (void)((config)->knob = (value)) : (void)0)

/* Cycles that one SM takes for these operations at its share of the GPU's rate. */
static inline double flop_cycles(const Gpu *gpu, double flops, double tflops) {
    return flops * gpu->sm_count * gpu->clock_mhz / (tflops * 1e6);
}

/* The cp.async instructions, counted by warps, that bring one operand's part of a stage. */
double async_copies(const Outline *outline, TensorMapSlot operand, int widest_bytes);
/* How much longer arithmetic takes where an SM has too few warps to keep it busy. */
double few_warps_factor(const Outline *outline, const Gpu *gpu);
int usual_reduction(const Goal *goal, const Config *config);
