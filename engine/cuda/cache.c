/* An entry is a cubin, or the reason for a rejection, followed by a Trailer. Each pair of generator and NVRTC
 * has a folder of its own, so that an old one is easy to delete. */
#include "engine/cuda/cache.h"

#include "base/files.h"
#include "base/text.h"
#include "engine/generate.h"

#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <xxhash.h>

enum { MAX_ENTRY_BYTES = 64 << 20, REJECTED = -1 };

typedef struct {
    int64_t registers; /* or REJECTED */
    uint64_t checksum; /* of all before it, seeded by the key so that no entry passes for another */
} Trailer;

typedef struct {
    XXH128_hash_t key;
    char folder[PATH_MAX], path[PATH_MAX + 40]; /* empty where there is no home for a cache */
} Slot;

static const char *nonempty_variable(const char *name) {
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

static bool slot_find(const void *key, size_t key_bytes, int arch, Slot *slot, Error *err) {
    static const char *const homes[][2] = {
        {"MMTUNE_CACHE", ""}, {"XDG_CACHE_HOME", "/mmtune"}, {"HOME", "/.cache/mmtune"}, {NULL}};
    int version, home = 0;
    if (!nvrtc_version(&version, err)) return false;
    *slot = (Slot){.key = XXH3_128bits_withSeed(key, key_bytes, (uint64_t)arch)};
    while (homes[home][0] && !nonempty_variable(homes[home][0]))
        home++;
    if (!homes[home][0]) return true;
    snprintf(slot->folder, sizeof slot->folder, "%s%s/%s-nvrtc%d", nonempty_variable(homes[home][0]),
             homes[home][1], generator_version, version);
    snprintf(slot->path, sizeof slot->path, "%s/%016" PRIx64 "%016" PRIx64, slot->folder, slot->key.high64,
             slot->key.low64);
    return true;
}

static uint64_t entry_checksum(const Slot *slot, const char *entry, size_t size) {
    return XXH3_64bits_withSeed(entry, size - sizeof(uint64_t), slot->key.low64);
}

/* False on a miss. On a hit, `cubin` is the whole entry, less its trailer. */
static bool entry_read(const Slot *slot, Cubin *cubin) {
    Error missed;
    Trailer trailer;
    size_t size;
    char *entry = file_read(slot->path, MAX_ENTRY_BYTES, &size, &missed);
    if (entry && size > sizeof trailer) {
        memcpy(&trailer, entry + size - sizeof trailer, sizeof trailer);
        if (trailer.checksum == entry_checksum(slot, entry, size)) {
            *cubin = (Cubin){entry, size - sizeof trailer, (int)trailer.registers};
            return true;
        }
    }
    free(entry);
    return false;
}

static void entry_write(const Slot *slot, const void *body, size_t body_size, int registers) {
    Trailer trailer = {.registers = registers};
    size_t size = body_size + sizeof trailer;
    char *entry = malloc(size);
    if (!entry) return;
    memcpy(entry, body, body_size);
    memcpy(entry + body_size, &trailer, sizeof trailer);
    trailer.checksum = entry_checksum(slot, entry, size);
    memcpy(entry + body_size, &trailer, sizeof trailer);
    Error ignored;
    if (directory_create(slot->folder, &ignored))
        file_write_atomic(slot->path, entry, size, FILE_DISPOSABLE, &ignored);
    free(entry);
}

/* Turns a remembered rejection back into an error. */
static bool entry_verdict(Cubin *cubin, Error *err) {
    if (cubin->registers != REJECTED) return true;
    error_format(err, ERR_ILLEGAL, "%.*s", (int)cubin->size, (const char *)cubin->image);
    cubin_free(cubin);
    return false;
}

static bool compile_into(const Slot *slot, const char *source, int arch, Cubin *cubin, Error *err) {
    bool ok = nvrtc_compile(source, arch, cubin, err);
    if (ok)
        entry_write(slot, cubin->image, cubin->size, cubin->registers);
    else if (err->kind == ERR_ILLEGAL)
        entry_write(slot, err->text, strlen(err->text), REJECTED);
    return ok;
}

bool cubin_for_source(const char *source, int arch, Cubin *cubin, Error *err) {
    *cubin = (Cubin){0};
    Slot slot;
    if (!slot_find(source, strlen(source), arch, &slot, err)) return false;
    return entry_read(&slot, cubin) ? entry_verdict(cubin, err)
                                    : compile_into(&slot, source, arch, cubin, err);
}

bool cubin_for_spec(const KernelSpec *spec, Cubin *cubin, Error *err) {
    *cubin = (Cubin){0};
    Slot slot;
    if (!slot_find(spec, sizeof *spec, spec->arch, &slot, err)) return false;
    if (entry_read(&slot, cubin)) return entry_verdict(cubin, err);

    Text source;
    if (!text_open(&source, err)) return false;
    bool ok = kernel_generate(spec, SHOW_CUDA, source.out, err) && text_finish(&source, err) &&
              compile_into(&slot, source.data, spec->arch, cubin, err);
    text_close(&source);
    return ok;
}

bool cubin_is_cached(const KernelSpec *spec) {
    Slot slot;
    Error ignored;
    return slot_find(spec, sizeof *spec, spec->arch, &slot, &ignored) && access(slot.path, R_OK) == 0;
}
