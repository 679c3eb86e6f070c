#include "engine/model/reduction.h"

#include "base/numbers.h"
#include "engine/model/costs.h"
#include "engine/model/family.h"
#include "engine/plan/geometry.h"

#include <math.h>
#include <string.h>

enum { SEED_THREADS_PER_SM = 1024, MOST_THREAD_SIDE = 16, MOST_TILE_SIDE = 4096 };
enum { SLOTS_AT_ONCE = 16, LINE_BYTES = 128 };

/* Instructions that one of a block's warps issues. */
static double warp_instructions(const Outline *o, const Geometry *g, double steps) {
    const ReductionGeometry *r = &g->reduction;
    double per_element = g->planes + (dtype_bytes(o->spec.dtype) == 2);
    double shuffles =
        g->planes * r->thread_results * log2((double)r->sharers.count / sharers_warps(r->sharers));
    double step =
        costs.fold_step_instructions + r->loads * (costs.fold_load_instructions + r->vector * per_element);
    return costs.fold_block_instructions + steps * step + costs.fold_shuffle_instructions * shuffles;
}

static double combining_us(const Outline *o, const Geometry *g, const Gpu *gpu) {
    const Config *c = &o->config;
    if (c->split_k == 1) return 0;
    if (c->reduction == REDUCTION_SERIAL) return (c->split_k - 1) * costs.turn_us;
    /* Every split steps the same counters. */
    double queue_us = c->split_k * o->footprint.math_warps * costs.fold_counter_cycles / gpu->clock_mhz;
    if (c->reduction == REDUCTION_ATOMIC) return costs.atomic_us + (2 + g->planes) * queue_us;
    int ways = MAX(1, MIN(SLOTS_AT_ONCE, 2 * SLOTS_AT_ONCE / o->footprint.accumulators));
    int trips = CEIL_DIV(c->split_k, ways * (WARP_THREADS / g->reduction.holding_lanes));
    return costs.fold_last_us + queue_us + trips * costs.fold_l2_latency_us;
}

/* A tile that is narrower than A reads short pieces of many rows, which DRAM serves more slowly. */
static double dram_us(const Problem *p, const Geometry *g, const Gpu *gpu) {
    double piece = (double)g->reduction.step_cols * dtype_bytes(p->dtype);
    double waste = g->reduction.step_cols < reduction_extent(p).cols ? costs.narrow_row_bytes / piece : 0;
    return problem_bytes(p) * (1 + waste) / (gpu->dram_tb_per_s * 1e6);
}

/* Cycles for one of a warp's loads: one for each cache line that it touches. */
static double load_cycles(const Problem *p, const ReductionGeometry *r) {
    int lanes = MIN(r->threads_n, WARP_THREADS), rows = WARP_THREADS / lanes, element = dtype_bytes(p->dtype);
    double apart = fmin(rows, ceil((double)rows * (double)p->a.ld * element / LINE_BYTES));
    return fmax(apart, (double)WARP_THREADS * r->vector * element / LINE_BYTES) * LINE_BYTES /
           costs.fold_load_rate;
}

Prediction reduction_predict(const Problem *p, const Outline *o, const Gpu *gpu) {
    Geometry g;
    Error ignored;
    geometry_compute(&o->spec, &g, &ignored); /* as it did for the outline */
    double blocks = (double)MAX(o->blocks, 1), steps = ceil((double)o->k_tiles / o->config.split_k);
    double sm_warps = ceil(blocks / gpu->sm_count) * o->footprint.threads / WARP_THREADS;
    Prediction prediction = {.waves = fmax(1, blocks / (gpu->sm_count * o->footprint.resident))};
    double *us = prediction.term_us;
    us[TERM_MATH] = sm_warps * warp_instructions(o, &g, steps) / costs.fold_issue_rate / gpu->clock_mhz;
    us[TERM_L2] = sm_warps * steps * g.reduction.loads * load_cycles(p, &g.reduction) / gpu->clock_mhz;
    us[TERM_DRAM] = dram_us(p, &g, gpu);
    /* A block's warps wait for their loads together, and then fold them. */
    double busy_us = us[TERM_MATH] + us[TERM_L2];
    double block_us =
        costs.fold_block_us + steps * costs.fold_dram_latency_us + busy_us / ceil(blocks / gpu->sm_count);
    us[TERM_LATENCY] = ceil(prediction.waves) * block_us;
    us[TERM_REDUCTION] = combining_us(o, &g, gpu);
    us[TERM_LAUNCH] = costs.launch_us + (o->config.pdl == PDL_OFF ? costs.no_pdl_us : 0);

    double norm = 0;
    for (int term = 0; term < TERM_COUNT; term++) {
        if (term <= TERM_LATENCY) norm += pow(us[term], costs.fold_overlap_power);
        if (us[term] > us[prediction.bound]) prediction.bound = (Term)term;
    }
    /* A thin last wave has too few loads in flight to keep DRAM busy. */
    double last_share = fmod(prediction.waves, 1) / prediction.waves;
    double tail_us = last_share > 0 ? fmax(0, block_us - last_share * us[TERM_DRAM]) : 0;
    prediction.us = pow(norm, 1 / costs.fold_overlap_power) + tail_us + costs.fold_exposed_share * busy_us +
                    us[TERM_REDUCTION] + us[TERM_LAUNCH];
    return prediction;
}

void reduction_derive(Config *c, KnobSet open) {
    DERIVE(c, open, reduction, REDUCTION_LAST);
    DERIVE(c, open, stages, 1);
}

/* A thread's loads go first where they need no further sums: along the axis that is folded. */
static void seed_block(const Goal *goal, int threads_m, int threads_n, int thread_n, int loads,
                       Shortlist *list) {
    const Problem *p = goal->problem;
    ReductionExtent a = reduction_extent(p);
    Config c = config_default(FAMILY_SIMT);
    c.tile_n = threads_n * thread_n, c.thread_n = thread_n;
    if (c.tile_n >= 2 * a.cols && c.tile_n > 1 && a.rows > 1) return;
    c.stages = p->axis == AXIS_COLS ? loads : (int)MAX(1, MIN(loads, CEIL_DIV(a.cols, c.tile_n)));
    for (c.thread_m = 1; 2 * c.thread_m * c.stages <= loads && threads_m * c.thread_m < a.rows;)
        c.thread_m *= 2;
    c.tile_m = threads_m * c.thread_m;
    c.blocks_per_sm = MIN(KNOB_OF(blocks_per_sm)->max, SEED_THREADS_PER_SM / (threads_m * threads_n));
    shortlist_add_tile(list, goal, c, KNOB_BIT(reduction));
}

void reduction_seed(const Goal *goal, Shortlist *list) {
    const Problem *p = goal->problem;
    int vector = reduction_extent(p).align / dtype_bytes(p->dtype);
    for (int threads = 128; threads <= SEED_THREADS_PER_SM; threads *= 2)
        for (int threads_n = 1; threads_n <= threads; threads_n *= 2)
            for (int thread_n = vector; thread_n <= MOST_THREAD_SIDE; thread_n *= 2)
                for (int loads = 2; loads <= MOST_THREAD_SIDE && threads_n * thread_n <= MOST_TILE_SIDE;
                     loads *= 2)
                    seed_block(goal, threads / threads_n, threads_n, thread_n, loads, list);
}

typedef struct {
    const Goal *goal;
    const Config *from;
    KnobSet movable;
    MoveVisitor *visit;
    void *context;
} Mover;

static void offer(const Mover *m, const Knob *knob, Config config) {
    Pick pick;
    Error why;
    KnobSet open = m->from->split_k == 1 ? KNOB_BIT(reduction) : 0;
    if (knob_in(knob, m->movable) && draft_finish(m->goal, config, open, &pick, &why) &&
        memcmp(&pick.config, m->from, sizeof(Config)) != 0)
        m->visit(m->context, knob, &pick);
}

/* Doubles the knobs in `up` and halves those in `down`, and then the reverse. The splits keep the GPU as
 * full. */
static void offer_scaled(const Mover *m, const Knob *named, KnobSet up, KnobSet down) {
    if ((up | down) & ~m->movable) return;
    for (int reverse = 0; reverse < 2; reverse++) {
        Config c = *m->from;
        bool is_whole = true;
        for (const Knob *knob = knobs; knob < knobs + KNOB_COUNT; knob++) {
            int value = knob_get(knob, &c);
            if (knob_in(knob, reverse ? down : up)) knob_set(knob, &c, 2 * value);
            if (knob_in(knob, reverse ? up : down)) knob_set(knob, &c, value / 2), is_whole &= value > 1;
        }
        if (!is_whole) continue;
        int filling = draft_filling_split(m->goal, &c);
        if (filling != draft_filling_split(m->goal, m->from) && m->movable & KNOB_BIT(split_k))
            c.split_k = MIN(filling, MAX_SPLITS);
        offer(m, named, c);
    }
}

void reduction_moves_visit(const Goal *goal, const Config *from, KnobSet movable, MoveVisitor *visit,
                           void *context) {
    const Mover m = {goal, from, movable, visit, context};
    const KnobSet rows = KNOB_BIT(tile_m), cols = KNOB_BIT(tile_n), blocks = KNOB_BIT(blocks_per_sm);
    offer_scaled(&m, KNOB_OF(tile_n), cols, rows);
    offer_scaled(&m, KNOB_OF(tile_n), cols, blocks);
    offer_scaled(&m, KNOB_OF(tile_m), rows, blocks);
    offer_scaled(&m, KNOB_OF(thread_m), rows | KNOB_BIT(thread_m), 0);
    offer_scaled(&m, KNOB_OF(thread_n), cols | KNOB_BIT(thread_n), 0);
    offer_scaled(&m, KNOB_OF(stages), KNOB_BIT(stages), 0);
    offer_scaled(&m, KNOB_OF(blocks_per_sm), blocks, 0);
    offer_scaled(&m, KNOB_OF(split_k), KNOB_BIT(split_k), 0);

    for (const Knob *knob = knobs + 1; knob < knobs + KNOB_COUNT; knob++) {
        if (!pins_include(goal->pins, knob) && !knob_in(knob, KNOB_BIT(reduction) | KNOB_BIT(pdl))) continue;
        KnobValues choices = pins_values(goal->pins, knob);
        for (int i = 0; i < choices.count; i++) {
            Config c = *from;
            knob_set(knob, &c, choices.values[i]);
            offer(&m, knob, c);
        }
    }
}
