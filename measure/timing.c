#include "measure/timing.h"

#include "base/numbers.h"
#include "measure/throttle.h"
#include "measure/trace.h"

#include <assert.h>
#include <math.h>

enum { MAX_TRACE_ATTEMPTS = 4 };

/* A screening run lasts about RUN_US. Calls over LONG_CALL_US gain too little from overlap to need a second.
 */
enum { RUN_US = 40, MAX_RUN_CALLS = 6, LONG_CALL_US = 150 };

typedef struct {
    CUgraphExec exec;
    int calls;
} Graph;

typedef struct {
    Operands *operands;
    Contender *contenders;
    int count;
    const StoppingRule *rule;
    double best_sum_us;
    bool estimates_graph; /* a traced sample counts for both figures */
    int rounds;
    Graph graphs[MAX_CONTENDERS];
} Contest;

Timing contender_timing(const Contender *contender) {
    return (Timing){samples_time(&contender->graph), samples_time(&contender->alone)};
}

/* Ours are ranked by the sum. The baseline keeps its best time by each method, so each has its own ranking.
 */
static double standing(const Contender *contender, bool in_graph) {
    Timing timing = contender_timing(contender);
    if (contender->side != SIDE_BASELINE) return timing_sum_us(&timing);
    return in_graph ? timing.graph.us : timing.alone.us;
}

static bool wants_more(const Contest *contest, const Contender *contender, bool in_graph) {
    double leader = contest->best_sum_us > 0 ? contest->best_sum_us : INFINITY;
    for (const Contender *rival = contest->contenders; rival < contest->contenders + contest->count; rival++)
        if (rival->side == contender->side && time_present(samples_time(&rival->graph)))
            leader = fmin(leader, standing(rival, in_graph));
    int count = in_graph ? contender->graph.count : contender->alone.count;
    return rule_wants_more(contest->rule, count, standing(contender, in_graph), leader);
}

/* Who runs in the next round. Each round starts with another, so that none always follows the same rival. */
static int pick_round(Contest *contest, bool in_graph, Contender **round) {
    int picked = 0;
    for (int i = 0; i < contest->count; i++) {
        Contender *contender = &contest->contenders[(i + contest->rounds) % contest->count];
        bool for_graph = contest->estimates_graph && wants_more(contest, contender, true);
        if (for_graph || wants_more(contest, contender, in_graph)) round[picked++] = contender;
    }
    contest->rounds += picked > 0;
    return picked;
}

static bool enqueue_calls(Operands *operands, const Runner *runner, int calls, Error *err) {
    for (int i = 0; i < calls; i++) {
        Call call = operands_next_call(operands);
        if (!rig_run(operands->rig, runner, &call, err)) return false;
    }
    return true;
}

/* Waiting after each run costs microseconds, and leaves no doubt about who faulted. */
static bool trace_round(Operands *operands, Contender **round, int count, int calls, Timing *timings,
                        Error *err) {
    for (int attempt = 0; attempt < MAX_TRACE_ATTEMPTS; attempt++) {
        for (int i = 0; i < count; i++)
            if (!rig_hold_cold(operands->rig, err) ||
                !enqueue_calls(operands, round[i]->runner, calls, err) || !rig_wait(operands->rig, err))
                return false;
        TracedRun runs[MAX_CONTENDERS];
        bool complete = false;
        if (!trace_take(runs, count, &complete, err)) return false;
        for (int i = 0; i < count && complete; i++)
            complete = timing_of_run(runs[i].intervals, runs[i].count, calls, &timings[i]);
        if (complete) return true;
    }
    return error_set(err, ERR_CUDA, "CUPTI lost activity records %d times in a row", MAX_TRACE_ATTEMPTS);
}

/* Takes traced samples until the rule is content. */
static bool sample_traced(Contest *contest, int calls, Error *err) {
    Contender *round[MAX_CONTENDERS];
    for (int count = 0; (count = pick_round(contest, false, round)) > 0;) {
        Timing timings[MAX_CONTENDERS];
        if (!trace_switch(true, err) || !trace_round(contest->operands, round, count, calls, timings, err))
            return false;
        for (int i = 0; i < count; i++) {
            samples_add(&round[i]->alone, timings[i].alone.us);
            if (contest->estimates_graph) samples_add(&round[i]->graph, timings[i].graph.us);
        }
    }
    return true;
}

/* An empty D takes no launch, so there is nothing to time. */
static bool is_empty(const Operands *operands) {
    return matrix_size(&operands->formula.operands[PTR_D]) == 0;
}

bool timing_screen(Operands *operands, Contender *contenders, int count, double best_sum_us, Error *err) {
    assert(count <= MAX_CONTENDERS);
    Contest contest = {.operands = operands,
                       .contenders = contenders,
                       .count = count,
                       .rule = &rule_screen,
                       .best_sum_us = best_sum_us,
                       .estimates_graph = true};
    double floor_us = operands->floor_us;
    int calls = floor_us > LONG_CALL_US ? 1 : (int)fmin(MAX_RUN_CALLS, 2 + RUN_US / floor_us);
    return is_empty(operands) || sample_traced(&contest, calls, err);
}

static bool build_graph(Operands *operands, const Contender *contender, Graph *graph, Error *err) {
    CUstream stream = operands->rig->stream;
    graph->calls = (int)fmax(1, fmin(MAX_GRAPH_CALLS, round(GRAPH_US / samples_time(&contender->alone).us)));
    if (!DRIVER_CALL(err, cuStreamBeginCapture, stream, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL)) return false;
    bool ok = enqueue_calls(operands, contender->runner, graph->calls, err);
    CUgraph captured = NULL;
    CUresult ended = driver.cuStreamEndCapture(stream, &captured);
    ok = ok && driver_check(ended, "cuStreamEndCapture", err) &&
         DRIVER_CALL(err, cuGraphInstantiateWithFlags, &graph->exec, captured, 0) &&
         DRIVER_CALL(err, cuGraphUpload, graph->exec, stream);
    if (captured) driver.cuGraphDestroy(captured);
    return ok && rig_wait(operands->rig, err);
}

static bool replay(Contest *contest, Contender *contender, Error *err) {
    Rig *rig = contest->operands->rig;
    Graph *graph = &contest->graphs[contender - contest->contenders];
    if (!graph->exec && !build_graph(contest->operands, contender, graph, err)) return false;
    float ms = 0;
    rig->health->suspect = contender->runner->id;
    if (!rig_hold_cold(rig, err) || !DRIVER_CALL(err, cuGraphLaunch, graph->exec, rig->stream) ||
        !DRIVER_CALL(err, cuEventRecord, rig->end, rig->stream) || !rig_wait(rig, err) ||
        !DRIVER_CALL(err, cuEventElapsedTime, &ms, rig->start, rig->end))
        return false;
    samples_add(&contender->graph, 1e3 * ms / graph->calls);
    return true;
}

static bool sample_graphs(Contest *contest, Error *err) {
    Contender *round[MAX_CONTENDERS];
    for (int count = 0; (count = pick_round(contest, true, round)) > 0;) {
        if (!trace_switch(false, err)) return false;
        for (int i = 0; i < count; i++)
            if (!replay(contest, round[i], err)) return false;
    }
    return true;
}

bool timing_race(Operands *operands, Contender *contenders, int count, const StoppingRule *rule,
                 bool *throttled, Error *err) {
    assert(count <= MAX_CONTENDERS);
    *throttled = false;
    if (is_empty(operands)) return true;

    /* The first isolated calls size the graphs. */
    const StoppingRule opening = {.min = rule->min, .max = rule->min};
    Contest contest = {.operands = operands, .contenders = contenders, .count = count, .rule = &opening};
    bool ok = sample_traced(&contest, 1, err);
    contest.rule = rule;

    /* New samples of one kind can bring a contender back for the other. */
    for (int before = -1; ok && before != contest.rounds;) {
        bool is_first = before < 0;
        before = contest.rounds;
        ok = sample_graphs(&contest, err);
        if (ok && is_first) *throttled = gpu_is_throttled(operands->rig->device);
        ok = ok && sample_traced(&contest, 1, err);
    }
    for (int i = 0; i < count && !operands->rig->health->lost; i++)
        if (contest.graphs[i].exec) driver.cuGraphExecDestroy(contest.graphs[i].exec);
    return ok;
}
