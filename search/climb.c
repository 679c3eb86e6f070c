#include "search/climb.h"

#include "base/numbers.h"
#include "engine/model/moves.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_MOVES = 4096 };

typedef struct {
    Pick pick;
    const Knob *knob;
    uint64_t change;
    double parent_us;
    double hoped_us; /* what it may measure, if things go well */
    bool built, taken;
} Move;

typedef struct {
    Search *search;
    Climber *climber;
    bool settling;
    Pick parent;
    double parent_predicted_us;
    int count, taken_count;
    Move moves[MAX_MOVES];
    Pick taken[MAX_MOVES];
} Menu;

/* The model errs most on the knobs that matter most, so their moves get more benefit of the doubt. */
static double optimism(const Knob *knob) {
    const KnobSet major = TILE_KNOBS | TEAM_KNOBS | KNOB_BIT(tile_k) | KNOB_BIT(split_k) |
                          KNOB_BIT(blocks_per_sm) | KNOB_BIT(thread_m) | KNOB_BIT(thread_n);
    const KnobSet middling = GRID_KNOBS | KNOB_BIT(stages) | KNOB_BIT(smem_epilogue) | KNOB_BIT(pdl);
    return knob_in(knob, major) ? 0.945 : knob_in(knob, middling) ? 0.955 : 0.985;
}

static uint64_t change_of(const Knob *knob, const Config *from, const Config *to) {
    return ((uint64_t)(knob - knobs + 1) * 8191 + (uint64_t)knob_get(knob, from)) * 131071 +
           (uint64_t)knob_get(knob, to);
}

static void note_move(void *context, const Knob *knob, const Pick *pick) {
    Menu *menu = context;
    if (menu->count == MAX_MOVES || search_find(menu->search, &pick->config)) return;
    if (menu->settling && !configs_share_kernel(&menu->search->goal, &menu->parent.config, &pick->config))
        return;
    for (int i = 0; i < menu->count; i++)
        if (memcmp(&menu->moves[i].pick.config, &pick->config, sizeof(Config)) == 0) return;
    uint64_t change = change_of(knob, &menu->parent.config, &pick->config);
    double ratio = pow(pick->us / menu->parent_predicted_us, 0.6) * optimism(knob);
    /* A change that helped one config tends to help the next, which is how separate gains get combined. */
    if (menu->climber->lessons[change % CLIMB_MEMORY].change == change)
        ratio =
            0.3 * ratio + 0.7 * pow(menu->climber->lessons[change % CLIMB_MEMORY].ratio, 2) * optimism(knob);
    Lab *lab = menu->search->lab;
    menu->moves[menu->count++] = (Move){*pick,
                                        knob,
                                        change,
                                        menu->parent.us,
                                        menu->parent.us * ratio,
                                        lab->is_built(lab, &menu->search->goal, &pick->config),
                                        false};
}

static void add_moves_of(Menu *menu, const Pick *parent) {
    Goal unpinned = menu->search->goal;
    unpinned.pins = NULL;
    Pick priced;
    Error why;
    if (!model_price(&unpinned, &parent->config, &priced, &why)) return;
    menu->parent = *parent;
    menu->parent_predicted_us = priced.us;
    moves_visit(&menu->search->goal, &parent->config, ALL_KNOBS, note_move, menu);
}

/* Takes the most hopeful move that is built, or else that changes the kernel. Other moves of its knob then
 * look a little worse, so that a round asks many different questions. */
static Move *take(Menu *menu, bool built, double limit_us) {
    Move *best = NULL;
    for (Move *move = menu->moves; move < menu->moves + menu->count; move++) {
        bool eligible = built ? move->built : !(move->built && move->knob->run_time);
        if (eligible && !move->taken && move->hoped_us <= limit_us &&
            (!best || move->hoped_us < best->hoped_us))
            best = move;
    }
    if (!best) return NULL;
    best->taken = true;
    for (Move *move = menu->moves; move < menu->moves + menu->count; move++)
        if (move->knob == best->knob) move->hoped_us *= move->change == best->change ? 1.03 : 1.012;
    return best;
}

static void choose(Menu *menu, Round round) {
    const Search *search = menu->search;
    double limit_us = round.reach * fmax(search->fastest.us, search->fastest_reproducible.us);
    int wanted = 0, built = 0;
    for (const Move *move; wanted < round.compiles && (move = take(menu, false, limit_us)); wanted++)
        built += move->built;
    for (int i = 0; i < round.ready && take(menu, true, limit_us); i++)
        continue;
    bool compiles = !round.thrifty || 3 * built < wanted;
    for (const Move *move = menu->moves; move < menu->moves + menu->count; move++)
        if (move->taken && (move->built || compiles)) menu->taken[menu->taken_count++] = move->pick;
}

static void learn(const Menu *menu) {
    /* Backwards, so that the best parent's lessons are the ones that stay. */
    for (int i = menu->count - 1; i >= 0; i--) {
        const Move *move = &menu->moves[i];
        const Point *point = move->taken ? search_find(menu->search, &move->pick.config) : NULL;
        if (!point) continue;
        menu->climber->lessons[move->change % CLIMB_MEMORY].change = move->change;
        menu->climber->lessons[move->change % CLIMB_MEMORY].ratio =
            fmin(point->sum_us / move->parent_us, 1.2);
    }
}

bool climb_round(Search *search, Climber *climber, Round round, Error *err) {
    if (search_is_over(search)) return true;
    Menu *menu = calloc(1, sizeof *menu);
    if (!menu) return error_set(err, ERR_SYSTEM, "out of memory");
    menu->search = search;
    menu->climber = climber;
    menu->settling = round.settling;

    Pick parents[SHORTLIST_CAPACITY];
    int count = shortlist_take_diverse(&search->leaders, parents, round.parents);
    if (search->fastest_reproducible.us > search->fastest.us)
        add_moves_of(menu, &search->fastest_reproducible);
    for (int i = 0; i < count; i++)
        add_moves_of(menu, &parents[i]);
    choose(menu, round);
    bool ok = search_try(search, menu->taken, menu->taken_count, "climb", err);
    learn(menu);
    free(menu);
    return ok;
}
