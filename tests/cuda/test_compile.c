/* NVRTC's verdicts, the disk cache and the compile pool. A stand-in generator records what it is asked for
 * and can be held up, which shows what is compiled and in which order. */
#include "base/files.h"
#include "engine/cuda/pool.h"
#include "engine/generate.h"

#include <ftw.h>
#include <glob.h>
#include <limits.h>
#include <math.h>
#include <semaphore.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <cmocka.h>

enum { PLAIN, SPILLS, SERIALISED, SETMAXNREG, BROKEN, GATED };

#define KERNEL "extern \"C\" __global__ void "
#define WGMMA_N8                                                                                             \
    "asm volatile(\"wgmma.fence.sync.aligned;"                                                               \
    "wgmma.mma_async.sync.aligned.m64n8k16.f32.bf16.bf16 {%0,%1,%2,%3}, %4, %4, 1, 1, 1, 0, 0;"              \
    "wgmma.commit_group.sync.aligned;\" : \"+f\"(d.x), \"+f\"(d.y), \"+f\"(d.z), \"+f\"(d.w) : "             \
    "\"l\"(tile));"

static const char *const sources[] = {
    [PLAIN] = KERNEL "k(float *p) { p[0] = 1; }",
    [SPILLS] = KERNEL "__launch_bounds__(1024, 2) k(volatile float *p) { float v[48];\n"
                      "for (int i = 0; i < 48; i++) v[i] = p[i];\n"
                      "for (int i = 0; i < 48; i++) p[i] = v[47 - i]; }",
    [SERIALISED] =
        KERNEL "k(float4 *p, long tile, int n) { float4 d = *p; for (int i = 0; i < n; i++) {" WGMMA_N8
               "d.x *= 3; asm volatile(\"wgmma.wait_group.sync.aligned 1;\"); } *p = d; }",
    [SETMAXNREG] = KERNEL "k(float *p) { asm volatile(\"setmaxnreg.dec.sync.aligned.u32 40;\"); p[0] = 1; }",
    [BROKEN] = KERNEL "k() { undeclared = 1; }",
    [GATED] = KERNEL "k() {}",
};

static struct {
    char folder[64];
    int generated[16], count; /* each request's tile_n */
    sem_t entered, gate;
} world;

static KernelSpec spec_of(int source, int id) {
    return (KernelSpec){.arch = 90, .config = {.tile_m = source, .tile_n = id}};
}

bool kernel_generate(const KernelSpec *spec, Listing listing, FILE *out, Error *err) {
    (void)listing, (void)err;
    world.generated[world.count++] = spec->config.tile_n;
    if (spec->config.tile_m == GATED) {
        sem_post(&world.entered);
        sem_wait(&world.gate);
    }
    return fputs(sources[spec->config.tile_m], out) >= 0;
}

static int enter_empty_cache(void **state) {
    (void)state;
    world.count = 0;
    snprintf(world.folder, sizeof world.folder, "/tmp/mmtune-cache-XXXXXX");
    return !mkdtemp(world.folder) || setenv("MMTUNE_CACHE", world.folder, 1) ||
           sem_init(&world.entered, 0, 0) || sem_init(&world.gate, 0, 0);
}

static int remove_visited(const char *path, const struct stat *status, int type, struct FTW *walk) {
    (void)status, (void)type, (void)walk;
    return remove(path);
}

static int remove_cache(void **state) {
    (void)state;
    return nftw(world.folder, remove_visited, 8, FTW_DEPTH | FTW_PHYS);
}

static void find_only_entry(const char *subfolder, char path[PATH_MAX]) {
    glob_t found;
    snprintf(path, PATH_MAX, "%s%s/*-nvrtc*/*", world.folder, subfolder);
    assert_int_equal(glob(path, 0, NULL, &found), 0);
    assert_int_equal(found.gl_pathc, 1);
    snprintf(path, PATH_MAX, "%s", found.gl_pathv[0]);
    globfree(&found);
}

static void expect_cubin(KernelSpec spec, int generated) {
    Cubin cubin;
    Error err;
    assert_true(cubin_for_spec(&spec, &cubin, &err));
    assert_memory_equal(cubin.image, "\177ELF", 4);
    assert_in_range(cubin.registers, 1, 32);
    assert_int_equal(world.count, generated);
    cubin_free(&cubin);
}

static void expect_failure(int source, ErrorKind kind, const char *reason, int generated) {
    KernelSpec spec = spec_of(source, 0);
    Cubin cubin;
    Error err;
    assert_false(cubin_for_spec(&spec, &cubin, &err));
    if (!strstr(err.text, reason)) fail_msg("'%s' is not in '%s'", reason, err.text);
    assert_int_equal(err.kind, kind);
    assert_int_equal(world.count, generated);
}

static void slow_code_is_rejected_once_and_bugs_every_time(void **state) {
    (void)state;
    for (int cached = 0; cached <= 1; cached++) {
        expect_failure(SPILLS, ERR_ILLEGAL, "spills", cached ? 3 : 1);
        expect_failure(SERIALISED, ERR_ILLEGAL, "serialized due to", cached ? 3 : 2);
        expect_failure(SETMAXNREG, ERR_ILLEGAL, "'setmaxnreg' ignored", 3);
    }
    expect_failure(BROKEN, ERR_INTERNAL, "undeclared", 4);
    expect_failure(BROKEN, ERR_INTERNAL, "undeclared", 5);
}

static void a_hit_needs_no_generator_and_damage_is_rebuilt(void **state) {
    (void)state;
    KernelSpec spec = spec_of(PLAIN, 0);
    assert_false(cubin_is_cached(&spec));
    expect_cubin(spec, 1);
    assert_true(cubin_is_cached(&spec));
    expect_cubin(spec, 1);

    char path[PATH_MAX];
    size_t size;
    Error err;
    find_only_entry("", path);
    char *entry = file_read(path, 1 << 20, &size, &err);
    const size_t flips[] = {size / 2, size - 16, size - 1}; /* the code, the register count, the checksum */
    const off_t lengths[] = {(off_t)size - 1, 3, 0};
    for (int i = 0; i < 3; i++) {
        entry[flips[i]] ^= 1;
        assert_true(file_write_atomic(path, entry, size, FILE_DISPOSABLE, &err));
        entry[flips[i]] ^= 1;
        expect_cubin(spec, 2 + 2 * i);
        assert_int_equal(truncate(path, lengths[i]), 0);
        expect_cubin(spec, 3 + 2 * i);
    }
    expect_cubin(spec, 7);
    free(entry);
}

static void an_unwritable_cache_only_costs_time(void **state) {
    (void)state;
    setenv("MMTUNE_CACHE", "/dev/null/cache", 1);
    expect_cubin(spec_of(PLAIN, 0), 1);
    expect_cubin(spec_of(PLAIN, 0), 2);
}

static void the_cache_follows_xdg_and_then_home(void **state) {
    (void)state;
    char path[PATH_MAX];
    setenv("MMTUNE_CACHE", "", 1);
    setenv("XDG_CACHE_HOME", world.folder, 1);
    setenv("HOME", world.folder, 1);
    expect_cubin(spec_of(PLAIN, 0), 1);
    find_only_entry("/mmtune", path);
    unsetenv("XDG_CACHE_HOME");
    expect_cubin(spec_of(PLAIN, 0), 2);
    find_only_entry("/.cache/mmtune", path);
}

static void source_is_cached_for_each_architecture(void **state) {
    (void)state;
    Cubin ampere, hopper, again;
    Error err;
    assert_true(cubin_for_source(sources[PLAIN], 80, &ampere, &err));
    assert_true(cubin_for_source(sources[PLAIN], 90, &hopper, &err));
    assert_true(cubin_for_source(sources[PLAIN], 80, &again, &err));
    assert_int_equal(again.size, ampere.size);
    assert_memory_equal(again.image, ampere.image, ampere.size);
    assert_memory_not_equal(hopper.image, ampere.image, 64);
    cubin_free(&ampere);
    cubin_free(&hopper);
    cubin_free(&again);
}

static void the_pool_compiles_once_in_rank_order(void **state) {
    (void)state;
    setenv("MMTUNE_CACHE", "/dev/null/cache", 1); /* so that only the pool can save a compile */
    Error err;
    CompilePool *pool = pool_create(1, &err);
    const KernelSpec specs[] = {spec_of(GATED, 0),      spec_of(PLAIN, 1), spec_of(PLAIN, 2),
                                spec_of(SETMAXNREG, 3), spec_of(PLAIN, 4), spec_of(PLAIN, 5)};
    assert_true(pool_submit(pool, &specs[0], 0, &err));
    sem_wait(&world.entered);
    assert_true(pool_submit(pool, &specs[5], 0, &err));
    pool_cancel(pool);
    assert_int_equal(pool_wait_any(pool, &specs[5], 1, INFINITY), -1);

    const int requests[][2] = {{0, 0}, {1, 7}, {2, 5}, {3, 5}, {4, 9}, {4, 1}, {2, 8}}; /* spec, rank */
    for (size_t i = 0; i < sizeof requests / sizeof *requests; i++)
        assert_true(pool_submit(pool, &specs[requests[i][0]], requests[i][1], &err));
    assert_int_equal(pool_wait_any(pool, specs, 6, 0), -1);
    assert_int_equal(pool_wait_any(pool, specs, 6, 0.01), -1);
    sem_post(&world.gate);
    assert_int_equal(pool_wait_any(pool, &specs[1], 1, INFINITY), 0);

    Cubin cubin;
    assert_false(pool_get(pool, &specs[3], &cubin, &err));
    assert_int_equal(err.kind, ERR_ILLEGAL);
    assert_true(pool_get(pool, &specs[2], NULL, &err));
    assert_true(pool_get(pool, &specs[5], &cubin, &err));
    pool_destroy(pool);
    assert_memory_equal(cubin.image, "\177ELF", 4);
    cubin_free(&cubin);

    const int order[] = {0, 4, 2, 3, 1, 5};
    assert_int_equal(world.count, 6);
    assert_memory_equal(world.generated, order, sizeof order);
}

#define CACHE_TEST(test) cmocka_unit_test_setup_teardown(test, enter_empty_cache, remove_cache)

int main(void) {
    const struct CMUnitTest tests[] = {
        CACHE_TEST(slow_code_is_rejected_once_and_bugs_every_time),
        CACHE_TEST(a_hit_needs_no_generator_and_damage_is_rebuilt),
        CACHE_TEST(an_unwritable_cache_only_costs_time),
        CACHE_TEST(the_cache_follows_xdg_and_then_home),
        CACHE_TEST(source_is_cached_for_each_architecture),
        CACHE_TEST(the_pool_compiles_once_in_rank_order),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
