#include "engine/config.h"

#include "base/numbers.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum { WGMMA = 1 << FAMILY_WGMMA, MMA = 1 << FAMILY_MMA, SIMT = 1 << FAMILY_SIMT, ALL = WGMMA | MMA | SIMT };
enum { COMPILED, RUN_TIME };

#define FIELD(name) #name, offsetof(Config, name)
#define WORDS(...) 0, COUNT_OF(((const char *[]){__VA_ARGS__})) - 1, (const char *const[]){__VA_ARGS__}, NULL
#define NUMBERS(min, max, ...)                                                                               \
    min, max, NULL, (const int[]) {                                                                          \
        __VA_ARGS__, -1                                                                                      \
    }
#define RANGE(min, max) min, max, NULL, NULL
#define SWITCH WORDS("off", "on")
#define EVICTIONS WORDS("normal", "first", "last")
#define TILE_SIDES                                                                                           \
    NUMBERS(1, 4096, 8, 16, 24, 32, 40, 48, 56, 64, 72, 80, 88, 96, 104, 112, 120, 128, 136, 144, 152, 160,  \
            168, 176, 184, 192, 200, 208, 216, 224, 232, 240, 248, 256, 288, 320, 384)

/* clang-format off */
const Knob knobs[KNOB_COUNT] = {
    {FIELD(family), ALL, COMPILED, FAMILY_WGMMA, WORDS("wgmma", "mma", "simt"),
     "the main loop: TMA and wgmma, cp.async and mma.sync, or CUDA cores"},
    {FIELD(tile_m), ALL, COMPILED, 128, TILE_SIDES, "rows of D a block computes"},
    {FIELD(tile_n), ALL, COMPILED, 128, TILE_SIDES, "columns of D a block computes (with swiglu, gate and up together)"},
    {FIELD(tile_k), ALL, COMPILED, 64, NUMBERS(1, 1024, 8, 16, 32, 64, 128, 192, 256, 512), "elements of K in a stage"},
    {FIELD(stages), ALL, COMPILED, 4, RANGE(1, MAX_STAGES), "K tiles held in shared memory"},
    {FIELD(split_k), ALL, RUN_TIME, 1,
     NUMBERS(1, MAX_SPLITS, 1, 2, 3, 4, 5, 6, 7, 8, 10, 11, 12, 14, 16, 22, 24, 32, 44, 48, 64, 66, 96, 128, 132, 256, 264),
     "blocks that share one tile's K"},
    {FIELD(reduction), ALL, COMPILED, REDUCTION_SERIAL, WORDS("serial", "atomic", "cluster", "last", "separate"),
     "how splits combine: in turns, by fp32 atomics, in peers' shared memory, the last to arrive sums, "
     "or a second launch does"},
    {FIELD(cluster_k), ALL, COMPILED, 1, NUMBERS(1, 16, 1, 2, 4, 8, 16),
     "with reduction=last or separate, splits that first combine within a cluster"},
    {FIELD(smem_epilogue), WGMMA | MMA, COMPILED, STAGE_OFF, WORDS("off", "accumulator", "output"),
     "store from registers; stage fp32, then apply the epilogue; or apply it, then stage D's type"},
    {FIELD(smem_swizzle), WGMMA | MMA, COMPILED, ON, SWITCH, "swizzle the epilogue's buffer"},
    {FIELD(smem_reuse), WGMMA | MMA, COMPILED, OFF, SWITCH,
     "put the epilogue's and the cluster reduction's buffers in the main loop's memory"},
    {FIELD(smem_buffers), WGMMA | MMA, COMPILED, 1, NUMBERS(1, 8, 1, 2, 4),
     "128-byte-wide pieces of its rows that a warp can hold staged"},
    {FIELD(swap), WGMMA, COMPILED, OFF, SWITCH, "give B, not A, the instruction's 64-row side"},
    {FIELD(consumers), WGMMA, COMPILED, 1, RANGE(1, 4), "warpgroups that multiply"},
    {FIELD(teamwork), WGMMA, COMPILED, TEAM_ROWS, WORDS("rows", "cols", "pingpong"),
     "consumers divide the 64-row side, divide the other side, or take whole tiles in turn"},
    {FIELD(mma_lag), WGMMA, COMPILED, 1, RANGE(0, 1), "stages whose wgmma may still run when the next is issued"},
    {FIELD(cluster_m), WGMMA, COMPILED, 1, NUMBERS(1, 4, 1, 2, 4), "blocks along M that share B by multicast"},
    {FIELD(cluster_n), WGMMA, COMPILED, 1, NUMBERS(1, 4, 1, 2, 4), "blocks along N that share A by multicast"},
    {FIELD(warps_m), MMA, COMPILED, 2, NUMBERS(1, 8, 1, 2, 4, 8), "warps along M"},
    {FIELD(warps_n), MMA, COMPILED, 2, NUMBERS(1, 8, 1, 2, 4, 8), "warps along N"},
    {FIELD(thread_m), SIMT, COMPILED, 8, NUMBERS(1, 16, 1, 2, 4, 8, 16), "rows of the tile a thread holds"},
    {FIELD(thread_n), SIMT, COMPILED, 8, NUMBERS(1, 16, 1, 2, 4, 8, 16), "columns of the tile a thread holds"},
    {FIELD(vthreads), SIMT, COMPILED, 2, NUMBERS(1, 4, 1, 2, 4), "virtual threads along the shorter side of a thread's tile; each holds a square"},
    {FIELD(thread_order), SIMT, COMPILED, ORDER_ROWS, WORDS("rows", "cols"),
     "a thread multiplies its tile row by row, or column by column"},
    {FIELD(in_order), SIMT, COMPILED, OFF, SWITCH,
     "hold the CUDA compiler to that order, which spares the register file conflicts but takes more registers"},
    {FIELD(unroll), SIMT, COMPILED, 8, NUMBERS(2, 32, 2, 4, 8, 16), "steps along K that are written out together"},
    {FIELD(smem_order), SIMT, COMPILED, ORDER_K_OUTER, WORDS("k_outer", "own"),
     "transpose a K-major operand on its way to shared memory, or keep its order and read 4 of K at a time"},
    {FIELD(grid), WGMMA, COMPILED, GRID_TILES, WORDS("tiles", "persistent", "even", "stream_k"),
     "a block a tile; resident blocks loop over tiles; the fewest such blocks with as many waves; "
     "or they also share out the last wave's K"},
    {FIELD(blocks_per_sm), ALL, COMPILED, 1, NUMBERS(1, 8, 1, 2, 3, 4), "blocks that must fit on an SM together"},
    {FIELD(tile_group), ALL, RUN_TIME, 8, NUMBERS(1, 1024, 1, 2, 4, 8, 16, 32),
     "rows of tiles (of clusters, with multicast) walked together, for reuse in L2"},
    {FIELD(load_a), ALL, RUN_TIME, LOAD_DIRECT, WORDS("direct", "repack", "realign"),
     "read A in place if the family can, else from an aligned copy; from a copy always; "
     "or with wgmma, in place and shift it in shared memory"},
    {FIELD(load_b), ALL, RUN_TIME, LOAD_DIRECT, WORDS("direct", "repack", "realign"), "the same for B"},
    {FIELD(interleave), WGMMA, COMPILED, OFF, SWITCH,
     "make each tile of rows that are misaligned alike, and shift it to match: along N for an unaligned D "
     "in layout TN, along K for an unaligned A in layout TT"},
    {FIELD(evict_a), WGMMA, RUN_TIME, EVICT_NORMAL, EVICTIONS, "A's priority for eviction from L2"},
    {FIELD(evict_b), WGMMA, RUN_TIME, EVICT_NORMAL, EVICTIONS, "the same for B"},
    {FIELD(evict_d), WGMMA, RUN_TIME, EVICT_NORMAL, EVICTIONS, "the same for D, where TMA stores it"},
    {FIELD(l2_promotion), WGMMA, RUN_TIME, 1, WORDS("none", "128", "256"), "bytes that a TMA miss brings into L2"},
    {FIELD(pdl), ALL, RUN_TIME, PDL_EARLY, WORDS("off", "early", "late", "exit"),
     "programmatic dependent launch (sm_90 on): the next kernel may start at once, after the main loop, "
     "or when this one has left the SMs, which places its neighbouring blocks in one GPC"},
};
/* clang-format on */

static void append(ConfigText *list, const char *separator, const char *item) {
    size_t used = strlen(list->text);
    snprintf(list->text + used, sizeof list->text - used, "%s%.40s", used ? separator : "", item);
}

const Knob *knob_find(const char *name, Error *err) {
    for (int i = 0; i < KNOB_COUNT; i++)
        if (strcasecmp(knobs[i].name, name) == 0) return &knobs[i];
    ConfigText valid = {""};
    for (int i = 0; i < KNOB_COUNT; i++)
        append(&valid, ", ", knobs[i].name);
    error_format(err, ERR_USAGE, "no knob '%.40s'; the knobs are %s", name, valid.text);
    return NULL;
}

bool knob_parse(const Knob *knob, const char *text, int *value, Error *err) {
    if (knob->names) {
        ConfigText valid = {""};
        for (*value = knob->min; *value <= knob->max; ++*value) {
            if (strcasecmp(knob->names[*value], text) == 0) return true;
            append(&valid, ", ", knob->names[*value]);
        }
        return error_set(err, ERR_USAGE, "%s=%.40s is not one of %s", knob->name, text, valid.text);
    }
    char *end;
    long number = strtol(text, &end, 10);
    if (end == text || *end || number < knob->min || number > knob->max)
        return error_set(err, ERR_USAGE, "%s=%.40s is not an integer from %d to %d", knob->name, text,
                         knob->min, knob->max);
    *value = (int)number;
    return true;
}

ConfigText knob_format(const Knob *knob, int value) {
    ConfigText result;
    if (knob->names)
        snprintf(result.text, sizeof result.text, "%s", knob->names[value]);
    else
        snprintf(result.text, sizeof result.text, "%d", value);
    return result;
}

Config config_default(Family family) {
    Config config;
    for (int i = 0; i < KNOB_COUNT; i++)
        knob_set(&knobs[i], &config, knobs[i].fallback);
    config.family = (int)family;
    return config;
}

void config_normalize(Config *c) {
    for (int i = 0; i < KNOB_COUNT; i++)
        if (!knob_applies(&knobs[i], c->family)) knob_set(&knobs[i], c, knobs[i].fallback);
    const Config fallback = config_default((Family)c->family);
    if (c->grid == GRID_STREAM_K) c->split_k = 1;
    if (c->split_k == 1) c->reduction = c->grid == GRID_STREAM_K ? REDUCTION_LAST : fallback.reduction;
    if (c->reduction < REDUCTION_LAST || c->split_k == 1) c->cluster_k = 1;
    if (c->cluster_k > 1 && c->cluster_k == c->split_k) c->reduction = REDUCTION_CLUSTER, c->cluster_k = 1;
    if (c->stages == 1 && c->family == FAMILY_WGMMA) c->mma_lag = 0;
    if (c->family == FAMILY_SIMT) c->unroll = MIN(c->unroll, MAX(2, c->tile_k));
    if (c->consumers == 1) c->teamwork = fallback.teamwork;
    if (c->smem_epilogue != STAGE_OUTPUT) c->evict_d = fallback.evict_d;
    if (c->smem_epilogue != STAGE_OFF) return;
    c->smem_swizzle = fallback.smem_swizzle;
    c->smem_buffers = fallback.smem_buffers;
    if (c->reduction != REDUCTION_CLUSTER && c->cluster_k == 1) c->smem_reuse = fallback.smem_reuse;
}

bool config_is_reproducible(const Config *config) {
    return config->split_k == 1 || config->reduction != REDUCTION_ATOMIC;
}

ConfigText config_format(const Config *config) {
    ConfigText result = {""};
    for (int i = 0; i < KNOB_COUNT; i++) {
        const Knob *knob = &knobs[i];
        int value = knob_get(knob, config);
        bool always = knob->offset <= offsetof(Config, stages) ||
                      (knob->offset == offsetof(Config, reduction) && config->split_k > 1);
        if (!always && value == knob->fallback) continue;
        append(&result, " ", knob->name);
        append(&result, "=", knob_format(knob, value).text);
    }
    return result;
}

bool config_parse(const char *text, Config *config, Error *err) {
    *config = config_default(FAMILY_WGMMA);
    char name[41], word[41];
    for (int used; *(text += strspn(text, " ")); text += used) {
        if (sscanf(text, "%40[^= ]=%40[^ ]%n", name, word, &used) != 2)
            return error_set(err, ERR_USAGE, "expected KNOB=VALUE at '%.40s'", text);
        const Knob *knob = knob_find(name, err);
        int value;
        if (!knob || !knob_parse(knob, word, &value, err)) return false;
        knob_set(knob, config, value);
    }
    return true;
}
