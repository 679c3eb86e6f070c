/* Candidates come from the problem's own entry, then from the nearest entries, then from the cost model. The
 * first whose kernels load is the choice. */
#include "deploy/choose.h"

#include "base/numbers.h"
#include "deploy/shrink.h"
#include "engine/generate.h"

#include <math.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_NEIGHBOURS = 8, MAX_PREDICTIONS = 8 };

/* Distances are in doublings of size. */
static const double OTHER_GPU_DISTANCE = 0.5;
static const double NEAR_DISTANCE = 2; /* beyond this, all of a bundle's kernels compete with neighbours */
/* How much slower than predicted a config may be: a neighbour's, and one that no measurement supports. */
static const double DOUBT_PER_DOUBLING = 0.03, DOUBT_UNMEASURED = 0.06;

typedef struct {
    const Entry *entry;
    double distance;
} Neighbour;

typedef struct {
    Config config;
    double us; /* predicted, for ranking */
    mmtune_match match;
    const Entry *entry; /* or NULL */
} Candidate;

typedef struct {
    const Request *request;
    const Bundle *bundle; /* NULL when kernels are compiled */
    Neighbour neighbours[MAX_NEIGHBOURS];
    int neighbour_count;
    Candidate *candidates;
    int candidate_count;
    PlanChoice *choice;
} Chooser;

PRINTF_LIKE(2) static void note(PlanChoice *choice, const char *format, ...) {
    size_t used = strlen(choice->note);
    if (used && used + 2 < sizeof choice->note) used += (size_t)snprintf(choice->note + used, 3, "; ");
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(choice->note + used, sizeof choice->note - used, format, arguments);
    va_end(arguments);
}

/* NULL if the entry has only an atomic config, and the goal allows none. */
static const Winner *allowed_winner(const Entry *entry, const Goal *goal) {
    if (goal->atomics && entry->atomic.present) return &entry->atomic;
    return entry->best.present ? &entry->best : NULL;
}

/* An entry written by hand may name no GPU, and then is a neighbour on any. */
static bool is_foreign(const Entry *entry, const Gpu *gpu) {
    return entry->gpu.arch != 0 && entry->gpu.arch != gpu->arch;
}

static void keep_if_near(Chooser *c, Neighbour neighbour) {
    int at = c->neighbour_count;
    for (; at > 0 && neighbour.distance < c->neighbours[at - 1].distance; at--)
        if (at < MAX_NEIGHBOURS) c->neighbours[at] = c->neighbours[at - 1];
    if (at < MAX_NEIGHBOURS) c->neighbours[at] = neighbour;
    c->neighbour_count = MIN(c->neighbour_count + 1, MAX_NEIGHBOURS);
}

static void find_neighbours(Chooser *c) {
    const Goal *goal = &c->request->goal;
    for (int i = 0, count = tuned_count(c->request->tuned); i < count; i++) {
        const Entry *entry = tuned_entry(c->request->tuned, i);
        if (is_foreign(entry, goal->gpu) || !allowed_winner(entry, goal)) continue;
        double distance = problem_distance(&entry->problem, goal->problem);
        if (gpu_compare(&entry->gpu, goal->gpu) != 0) distance += OTHER_GPU_DISTANCE;
        if (isfinite(distance)) keep_if_near(c, (Neighbour){entry, distance});
    }
}

static void note_unusable(const Request *request, PlanChoice *choice) {
    int foreign = 0, skipped = tuned_skipped_count(request->tuned);
    for (int i = 0, count = tuned_count(request->tuned); i < count; i++)
        foreign += is_foreign(tuned_entry(request->tuned, i), request->goal.gpu);
    if (foreign)
        note(choice, "entries for another architecture than sm_%d: %d", request->goal.gpu->arch, foreign);
    if (skipped)
        note(choice, "entries that this version cannot build: %d (%s)", skipped,
             tuned_skipped_reason(request->tuned, 0));
    if (request->bundle && strcmp(request->bundle->generator, generator_version) != 0)
        note(choice, "the bundle's cubins are from generator %s, not %s: run mmtune bundle again",
             request->bundle->generator, generator_version);
}

static bool try_candidate(const Chooser *c, const Candidate *candidate, Error *err) {
    const Request *request = c->request;
    const Goal *goal = &request->goal;
    PlanChoice *choice = c->choice;
    if (!plan_create(goal->problem, &candidate->config, goal->gpu, &goal->options, &choice->plan, err))
        return false;
    bool ok = (goal->atomics || config_is_reproducible(&choice->plan.config) ||
               error_set(err, ERR_ILLEGAL, "it reduces by atomics, which were not allowed")) &&
              (!c->bundle || bundle_covers(c->bundle, &choice->plan, err)) &&
              request->load(&choice->plan, c->bundle, request->context, err);
    if (!ok) {
        plan_destroy(&choice->plan);
        return false;
    }
    choice->match = candidate->match;
    if (!candidate->entry) return true;
    const Timing *ours = &allowed_winner(candidate->entry, goal)->timing;
    choice->ratio = time_speedup(ours->graph, candidate->entry->baseline.timing.graph);
    choice->ratio_alone = time_speedup(ours->alone, candidate->entry->baseline.timing.alone);
    return true;
}

static bool try_own_entry(const Chooser *c, Error *err) {
    const Goal *goal = &c->request->goal;
    const Entry *entry = tuned_find(c->request->tuned, goal->problem, goal->gpu);
    if (!entry) return error_set(err, ERR_ILLEGAL, "it has no entry");
    Candidate candidate = {.match = entry->source == SOURCE_MEASURED ? MMTUNE_EXACT : MMTUNE_PREDICTED,
                           .entry = entry};
    const Winner *winner = allowed_winner(entry, goal);
    candidate.config = (winner ? winner : &entry->atomic)->config;
    if (try_candidate(c, &candidate, err)) return true;
    note(c->choice, "the problem's own entry: %s", err->text);
    return false;
}

/* Lists a config as adapted to the problem. A bundle may lack that kernel, so there it is also listed as it
 * is, and unsplit. */
static void add_candidate(Chooser *c, Candidate origin, double doubt) {
    const Goal *goal = &c->request->goal;
    Config unsplit = origin.config;
    unsplit.split_k = 1;
    Pick picks[3];
    Error ignored;
    int count = model_adapt(goal, &origin.config, &picks[0], &ignored);
    if (c->bundle) count += model_price(goal, &origin.config, &picks[count], &ignored);
    if (c->bundle) count += model_price(goal, &unsplit, &picks[count], &ignored);
    for (int i = 0; i < count; i++)
        c->candidates[c->candidate_count++] =
            (Candidate){picks[i].config, picks[i].us * (1 + doubt), origin.match, origin.entry};
}

/* A tile that overhangs the matrix is slow, so a neighbour also competes with its tile fitted to M: exactly,
 * or in the steps that a bundle holds. */
static void add_resized(Chooser *c, Candidate origin, double doubt) {
    const Goal *goal = &c->request->goal;
    const Problem *own = &origin.entry->problem;
    Pick fitted[SHRUNK_STEPS];
    int count = 0;
    if (c->bundle) {
        for (int step = 0; step < SHRUNK_STEPS; step++)
            count += shrink_winner(goal, own, &origin.config, step, &fitted[count]);
    } else {
        count = model_resize(goal, &origin.config, own->m, fitted);
    }
    for (int i = 0; i < count; i++) {
        origin.config = fitted[i].config;
        add_candidate(c, origin, doubt);
    }
}

static void add_neighbours(Chooser *c) {
    for (int i = 0; i < c->neighbour_count; i++) {
        const Entry *entry = c->neighbours[i].entry;
        Candidate origin = {.config = allowed_winner(entry, &c->request->goal)->config,
                            .match = entry->source == SOURCE_MEASURED ? MMTUNE_NEARBY : MMTUNE_PREDICTED,
                            .entry = entry};
        double doubt = DOUBT_PER_DOUBLING * c->neighbours[i].distance;
        add_candidate(c, origin, doubt);
        add_resized(c, origin, doubt);
    }
}

static void add_predictions(Chooser *c) {
    const double doubt = DOUBT_UNMEASURED;
    if (c->bundle) {
        for (int i = 0; i < c->bundle->count; i++)
            add_candidate(c, (Candidate){c->bundle->kernels[i].config, 0, MMTUNE_PREDICTED, NULL}, doubt);
        return;
    }
    Pick picks[MAX_PREDICTIONS];
    Error ignored;
    int count = model_best(&c->request->goal, picks, MAX_PREDICTIONS, &ignored);
    for (int i = 0; i < count; i++)
        c->candidates[c->candidate_count++] =
            (Candidate){picks[i].config, picks[i].us * (1 + doubt), MMTUNE_PREDICTED, NULL};
}

static int compare_times(const void *a, const void *b) {
    double left = ((const Candidate *)a)->us, right = ((const Candidate *)b)->us;
    return (left > right) - (left < right);
}

/* Fastest first, and empties the list. */
static bool try_candidates(Chooser *c, Error *err) {
    int count = c->candidate_count;
    c->candidate_count = 0;
    qsort(c->candidates, (size_t)count, sizeof *c->candidates, compare_times);
    error_format(err, ERR_ILLEGAL, "no config is legal");
    for (int i = 0; i < count && err->kind == ERR_ILLEGAL; i++)
        if (try_candidate(c, &c->candidates[i], err)) return true;
    return false;
}

static bool try_others(Chooser *c, Error *err) {
    if (c->neighbour_count == 0) find_neighbours(c);
    add_neighbours(c);
    if (c->bundle && c->neighbour_count > 0 && c->neighbours[0].distance <= NEAR_DISTANCE) {
        if (try_candidates(c, err)) return true;
        if (err->kind != ERR_ILLEGAL) return false;
    }
    add_predictions(c);
    return try_candidates(c, err);
}

static bool try_all(Chooser *c, const Bundle *bundle, Error *err) {
    c->bundle = bundle;
    return try_own_entry(c, err) || (err->kind == ERR_ILLEGAL && try_others(c, err));
}

bool choose_plan(const Request *request, PlanChoice *choice, Error *err) {
    *choice = (PlanChoice){0};
    if (!plan_supports(request->goal.problem, request->goal.gpu, err)) return false;
    note_unusable(request, choice);
    const Bundle *bundle = request->bundle && request->bundle->count ? request->bundle : NULL;
    int capacity = 3 * (MAX_NEIGHBOURS * (1 + SHRUNK_STEPS) + (bundle ? bundle->count : 0)) + MAX_PREDICTIONS;
    Chooser c = {.request = request, .choice = choice};
    c.candidates = malloc((size_t)capacity * sizeof *c.candidates);
    if (!c.candidates) return error_set(err, ERR_SYSTEM, "out of memory");

    bool ok = try_all(&c, bundle, err);
    if (!ok && bundle && err->kind == ERR_ILLEGAL) {
        note(choice, "no kernel in the bundle serves this problem");
        ok = try_all(&c, NULL, err);
    }
    free(c.candidates);
    if (ok) return true;
    if (err->kind == ERR_ILLEGAL) err->kind = ERR_UNSUPPORTED;
    if (choice->note[0]) error_prepend(err, "%s", choice->note);
    return error_context(err, "%s", problem_label(request->goal.problem).text);
}
