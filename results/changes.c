#include "results/changes.h"

#include <math.h>
#include <string.h>

#define MIN_NOISE 0.02 /* what two runs of one kernel differ by, however tight each one's samples */
#define MAX_DRIFT 0.15 /* what a GPU's power state can account for */

static double spread_of(const Timing *timing) {
    return (timing->graph.spread * timing->graph.us + timing->alone.spread * timing->alone.us) /
           timing_sum_us(timing);
}

/* cuBLASLt is timed interleaved with the winner, so where it moved the same way, that much was the GPU. */
static double drift(const Entry *before, const Entry *after, bool slower) {
    TimePair baseline = timing_common_us(&before->baseline.timing, &after->baseline.timing);
    if (baseline.a == 0 || strcmp(before->versions.cublaslt, after->versions.cublaslt) != 0) return 0;
    double ratio = slower ? baseline.b / baseline.a : baseline.a / baseline.b;
    return fmin(fmax(ratio - 1, 0), MAX_DRIFT);
}

Change entry_change(const Entry *before, const Entry *after) {
    if (!before || !after) return (Change){.kind = before ? CHANGE_REMOVED : CHANGE_ADDED};
    const Timing *old = &entry_winner(before)->timing, *new = &entry_winner(after)->timing;
    TimePair sums = timing_common_us(old, new);
    if (sums.a == 0) return (Change){.kind = CHANGE_UNTIMED};

    bool slower = sums.b > sums.a;
    double noise = fmax(MIN_NOISE, 2 * hypot(spread_of(old), spread_of(new))) + drift(before, after, slower);
    bool counts = fmax(sums.a, sums.b) > fmin(sums.a, sums.b) * (1 + noise);
    int methods = (time_present(old->graph) && time_present(new->graph)) +
                  (time_present(old->alone) && time_present(new->alone));
    ChangeKind kind = slower ? CHANGE_SLOWER : CHANGE_FASTER;
    return (Change){counts ? kind : CHANGE_NONE, sums.a / methods, sums.b / methods, noise};
}
