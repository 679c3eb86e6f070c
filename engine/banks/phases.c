/* There are 32 banks of 4 bytes. A phase serves as many lanes as could fill them: the warp, a half of it for
 * 8 bytes each, or a quarter for 16. It takes a pass for each different word that one bank must give. */
#include "engine/banks/phases.h"

#include "base/numbers.h"

enum { BANKS = 32, BANK_BYTES = 4 };

static bool takes_part(const WarpAccess *a, int lane) {
    return a->lanes >> lane & 1;
}

static bool asks_in_pairs(const WarpAccess *a, int distance) {
    for (int lane = 0; lane < WARP_THREADS; lane++)
        if (takes_part(a, lane) && takes_part(a, lane ^ distance) &&
            a->addresses[lane] != a->addresses[lane ^ distance])
            return false;
    return true;
}

/* Accesses are aligned, so two that meet in any bank meet in their first. */
static int passes_of_phase(const WarpAccess *a, int first_lane, int lanes) {
    int words[BANKS] = {0}, most = 0;
    for (int lane = first_lane; lane < first_lane + lanes; lane++) {
        int64_t word = a->addresses[lane] / BANK_BYTES;
        bool is_new = takes_part(a, lane);
        for (int other = first_lane; is_new && other < lane; other++)
            is_new = !takes_part(a, other) || a->addresses[other] / BANK_BYTES != word;
        if (!is_new) continue;
        int passes = ++words[word & (BANKS - 1)];
        most = MAX(most, passes);
    }
    return most;
}

Service banks_serve(const WarpAccess *a) {
    int lanes = BANKS * BANK_BYTES / MAX(a->width, BANK_BYTES);
    if (lanes < WARP_THREADS && a->may_share && (asks_in_pairs(a, 1) || asks_in_pairs(a, 2))) lanes *= 2;
    Service service = {0};
    for (int first = 0; first < WARP_THREADS; first += lanes) {
        int passes = passes_of_phase(a, first, lanes);
        if (!passes) continue;
        service.phases++;
        service.conflicts += passes - 1;
        service.ways = MAX(service.ways, passes);
    }
    return service;
}
