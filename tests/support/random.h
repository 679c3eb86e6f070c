/* Seeded random numbers, the same on every machine. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <xxhash.h>

typedef struct {
    uint64_t seed, draws;
} Random;

static inline int random_below(Random *random, int limit) {
    random->draws++;
    return (int)(XXH3_64bits_withSeed(&random->draws, sizeof random->draws, random->seed) % (uint64_t)limit);
}

static inline bool random_one_in(Random *random, int odds) {
    return random_below(random, odds) == 0;
}
