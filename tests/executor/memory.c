/* Every access to shared or global memory comes through here, and is checked byte by byte. */
#include "tests/executor/machine.h"

enum { REGION_SHIFT = 44 }; /* a global address holds its region's number up here */

Touch touch_begin(Warp *warp, Lanes lanes, AccessKind kind, Track track) {
    Access access = {.stmt = warp->stmt,
                     .agent = warp->agent + (int)track,
                     .time = warp->now,
                     .lanes = lanes,
                     .track = (uint8_t)track,
                     .kind = (uint8_t)kind,
                     .warp = (uint8_t)warp->index,
                     .block = warp->block->index};
    if (track != TRACK_THREAD) {
        Groups *groups = &warp->groups[track][first_lane(lanes)];
        access.time = groups->issued = groups->committed + 1;
        warp->last_issued[track] = warp->stmt;
    }
    bool async_proxy = track == TRACK_TMA_STORE || track == TRACK_WGMMA;
    return (Touch){.warp = warp, .access = access, .async_proxy = async_proxy, .from = UINT32_MAX};
}

uint32_t access_record(Machine *machine, const Access *access) {
    if (machine->access_count == MAX_ACCESSES)
        machine_fault(machine, FAULT_NO_KERNEL, "more than %d accesses is too many to follow", MAX_ACCESSES);
    machine->accesses[machine->access_count] = *access;
    return machine->access_count++;
}

uint32_t garbage_here(Warp *warp) {
    Touch touch = touch_begin(warp, warp->active, ACCESS_READ, TRACK_THREAD);
    return access_record(warp->machine, &touch.access);
}

static void check_ordered(const Touch *touch, Place place, uint32_t earlier) {
    const Warp *warp = touch->warp;
    if (earlier < warp->machine->first_access) return;
    const Access *other = &warp->machine->accesses[earlier];
    Lanes lanes = touch->access.lanes;
    if (warp_knows(warp, lanes, other, touch->async_proxy && place.region->shared)) return;
    warp_fault(warp, warp_knows(warp, lanes, other, false) ? FAULT_PROXY : FAULT_RACE,
               "lane %d %s byte %ld of %s, which was %s\n  by %s", first_lane(lanes),
               touch->access.kind == ACCESS_READ ? "reads" : "writes", place.offset, place.region->name,
               other->kind == ACCESS_READ ? "read" : "written", describe_access(other).text);
}

/* Checks the touch against one byte's history, and returns its new history. Reads do not conflict with reads,
 * nor atomics with atomics. */
static uint32_t extend_history(const Touch *touch, Place place, uint32_t history) {
    Machine *machine = touch->warp->machine;
    if (history == PADDING)
        warp_fault(touch->warp, FAULT_BOUNDS, "lane %d touches byte %ld of %s, which is between its rows",
                   first_lane(touch->access.lanes), place.offset, place.region->name);
    if (!place.region->writable) return history;

    const Access *latest = &machine->accesses[history];
    Access access = touch->access;
    check_ordered(touch, place, latest->write);
    if (latest->kinds_since_write & ~access.kind)
        for (uint32_t i = history; i != latest->write; i = machine->accesses[i].previous)
            if (machine->accesses[i].kind != access.kind) check_ordered(touch, place, i);

    if (access.kind == ACCESS_WRITE) {
        access.write = machine->access_count;
    } else {
        access.previous = history;
        access.write = latest->write;
        access.kinds_since_write = latest->kinds_since_write | access.kind;
        if (latest->origin) access.origin = latest->origin;
        if (access.origin == UNWRITTEN && access.kind == ACCESS_ATOMIC) access.origin = machine->access_count;
    }
    return access_record(machine, &access);
}

/* Garbage from memory that nothing wrote starts with the read. */
static uint32_t origin_of(const Machine *machine, uint32_t history) {
    uint32_t origin = machine->accesses[history].origin;
    return origin == UNWRITTEN ? history : origin;
}

static void check_allowed(const Touch *touch, Place place, int bytes) {
    const Warp *warp = touch->warp;
    const Region *region = place.region;
    Lanes lanes = touch->access.lanes;
    if (place.offset < 0 || place.offset + bytes > region->size)
        warp_fault(warp, FAULT_BOUNDS, "lane %d touches %d bytes at %ld of %s, which has %ld",
                   first_lane(lanes), bytes, place.offset, region->name, region->size);
    if (region->shared) return;
    if (!region->writable && touch->access.kind != ACCESS_READ)
        warp_fault(warp, FAULT_BOUNDS, "%s is an input, and is written", region->name);
    bool waited =
        warp->known.after_predecessor || (!(lanes & ~warp->informed) && warp->told.after_predecessor);
    if (!waited && !region->constant)
        warp_fault(warp, FAULT_EARLY_ACCESS, "the previous kernel may still be using %s", region->name);
}

uint32_t touch_bytes(Touch *touch, Place place, int bytes) {
    check_allowed(touch, place, bytes);
    uint32_t *history = place.region->history + place.offset, origin = 0;
    for (int i = 0; i < bytes;) {
        uint32_t from = history[i];
        if (from != touch->from) {
            touch->to = extend_history(touch, (Place){place.region, place.offset + i}, from);
            touch->from = from;
        }
        uint32_t to = touch->to;
        origin = MAX(origin, origin_of(touch->warp->machine, to));
        for (; i < bytes && history[i] == from; i++)
            history[i] = to;
    }
    return origin;
}

void read_words(Touch *touch, Place place, int bytes, Word *words) {
    bool has_garbage = touch_bytes(touch, place, bytes);
    for (int i = 0; i < bytes; i += 4) {
        uint32_t bits = 0, origin = 0;
        unsigned bad = 0;
        for (int byte = 0; byte < MIN(bytes - i, 4); byte++) {
            int64_t at = place.offset + i + byte;
            bits |= (uint32_t)place.region->data[at] << 8 * byte;
            uint32_t from = has_garbage ? origin_of(touch->warp->machine, place.region->history[at]) : 0;
            if (from) origin = from, bad |= 1u << byte;
        }
        words[i / 4] = bits | garbage(origin, bad);
    }
}

static uint32_t byte_origin(const Word *words, int byte) {
    return garbage_bytes(words[byte / 4]) >> byte % 4 & 1 ? garbage_origin(words[byte / 4]) : 0;
}

void write_words(Touch *touch, Place place, int bytes, const Word *words) {
    for (int first = 0, end = 0; first < bytes; first = end) {
        uint32_t origin = byte_origin(words, first);
        while (end < bytes && byte_origin(words, end) == origin)
            end++;
        if (origin != touch->access.origin) touch->access.origin = origin, touch->from = UINT32_MAX;
        touch_bytes(touch, (Place){place.region, place.offset + first}, end - first);
    }
    for (int i = 0; i < bytes; i++)
        place.region->data[place.offset + i] = (uint8_t)(words[i / 4] >> 8 * (i % 4));
}

uint64_t global_address(Pointer pointer, int misalignment) {
    return ((2 * (uint64_t)pointer + 1) << (REGION_SHIFT - 1)) + (uint64_t)misalignment;
}

static void check_aligned(const Warp *warp, Place place, int align) {
    if ((place.region->address + (uint64_t)place.offset) & (uint64_t)(align - 1))
        warp_fault(warp, FAULT_ILLEGAL, "byte %ld of %s is not aligned to %d", place.offset,
                   place.region->name, align);
}

Place global_place(Warp *warp, uint64_t address, int align) {
    uint64_t pointer = address >> REGION_SHIFT;
    if (pointer >= PTR_COUNT || !warp->machine->globals[pointer].size)
        warp_fault(warp, FAULT_BOUNDS, "address %#lx is in no buffer that this problem has", address);
    Region *region = &warp->machine->globals[pointer];
    Place place = {region, (int64_t)(address - region->address)};
    check_aligned(warp, place, align);
    return place;
}

Place shared_place(Warp *warp, Block *block, const Buffer *buffer, int64_t offset, int bytes, int align) {
    if (offset < buffer->offset || offset + bytes > buffer->offset + buffer_bytes(buffer))
        warp_fault(warp, FAULT_BOUNDS, "%d bytes at %ld of %s, which has %d", bytes, offset - buffer->offset,
                   buffer->name, buffer_bytes(buffer));
    Place place = {&block->shared, offset};
    check_aligned(warp, place, align);
    return place;
}
