#include "search/space.h"

#include <math.h>

__extension__ typedef unsigned __int128 Index;

/* One family's part of the space. */
typedef struct {
    KnobValues choices[KNOB_COUNT];
    Index size, stride, at, visited;
} Part;

static Index common_divisor(Index a, Index b) {
    while (b) {
        Index rest = a % b;
        a = b;
        b = rest;
    }
    return a;
}

static void part_init(Part *part, const Pins *pins, int family) {
    *part = (Part){.size = 1};
    for (int i = 0; i < KNOB_COUNT; i++) {
        bool is_family = &knobs[i] == KNOB_OF(family);
        bool varies = knob_applies(&knobs[i], family) && !is_family;
        part->choices[i] =
            varies ? pins_values(pins, &knobs[i]) : (KnobValues){1, {is_family ? family : knobs[i].fallback}};
        part->size *= (unsigned)part->choices[i].count;
    }
    /* Steps of the golden ratio spread most evenly, and a coprime step comes to every index once. */
    part->stride = (Index)((double)part->size * 0.6180339887498949) + 1;
    while (common_divisor(part->stride, part->size) != 1)
        part->stride++;
}

static Config part_next(Part *part) {
    Config config;
    Index rest = part->at;
    for (int i = 0; i < KNOB_COUNT; i++) {
        Index count = (unsigned)part->choices[i].count;
        knob_set(&knobs[i], &config, part->choices[i].values[rest % count]);
        rest /= count;
    }
    part->at = (part->at + part->stride) % part->size;
    part->visited++;
    return config;
}

double space_size(const Pins *pins) {
    KnobValues families = pins_values(pins, KNOB_OF(family));
    double size = 0;
    for (int i = 0; i < families.count; i++) {
        Part part;
        part_init(&part, pins, families.values[i]);
        size += (double)part.size;
    }
    return size;
}

/* Of the combinations that differ only in knobs with no effect, one stands for all. */
static bool is_representative(const Part *part, const Config *config) {
    Config normal = *config;
    config_normalize(&normal);
    for (int i = 0; i < KNOB_COUNT; i++) {
        const KnobValues *choices = &part->choices[i];
        int wanted = choices->values[0], value = knob_get(&knobs[i], config);
        if (value == knob_get(&knobs[i], &normal)) continue;
        for (int j = 0; j < choices->count; j++)
            if (choices->values[j] == knob_get(&knobs[i], &normal)) wanted = choices->values[j];
        if (value != wanted) return false;
    }
    return true;
}

void space_walk(const Goal *goal, SpaceVisitor *visit, void *context) {
    KnobValues families = pins_values(goal->pins, KNOB_OF(family));
    Part parts[FAMILY_COUNT];
    for (int i = 0; i < families.count; i++)
        part_init(&parts[i], goal->pins, families.values[i]);
    for (bool more = true; more;) {
        more = false;
        for (Part *part = parts; part < parts + families.count; part++) {
            if (part->visited == part->size) continue;
            more = true;
            Config config = part_next(part);
            Pick pick;
            Error why;
            bool legal = is_representative(part, &config) && model_price(goal, &config, &pick, &why);
            if ((legal || part->visited % 4096 == 0) && !visit(context, legal ? &pick : NULL)) return;
        }
    }
}

static bool count_legal(void *count, const Pick *pick) {
    *(int64_t *)count += pick != NULL;
    return true;
}

int64_t space_count_legal(const Goal *goal) {
    if (space_size(goal->pins) > SPACE_MAX_COMBINATIONS) return -1;
    int64_t count = 0;
    space_walk(goal, count_legal, &count);
    return count;
}

double pins_combinations(const Pins *pins) {
    double count = 1;
    for (int i = 0; pins && i < KNOB_COUNT; i++)
        count *= fmax(pins->knobs[i].count, 1);
    return count;
}

void pins_combination(const Pins *pins, int index, Pins *one) {
    *one = *pins;
    for (int i = KNOB_COUNT - 1; i >= 0; i--) {
        int count = pins->knobs[i].count;
        if (count == 0) continue;
        pins_fix(one, &knobs[i], pins->knobs[i].values[index % count]);
        index /= count;
    }
}
