/* Runs one bf16 linear layer from a tuned file, and checks it. Exits with 77 where there is no GPU.
 *
 *     cc linear.c $(pkg-config --cflags --libs mmtune) -o linear && ./linear tuned.json
 */
#include <mmtune.h>

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

enum { M = 16, N = 4096, K = 4096, BF16_ONE = 0x3f80, BF16_4096 = 0x4580 };

static void check(mmtune_status status) {
    if (status == MMTUNE_OK) return;
    fprintf(stderr, "%s\n", mmtune_last_error());
    exit(status == MMTUNE_MISSING ? 77 : 1);
}

/* Your program has cudaMalloc and cudaDeviceSynchronize for these two. They use the driver alone so that the
 * example builds without a CUDA toolkit. */
static void *allocate(void *cuda, size_t bytes) {
    int (*allocate_managed)(void **, size_t, unsigned) = dlsym(cuda, "cuMemAllocManaged");
    void *pointer = NULL;
    if (bytes == 0 || allocate_managed(&pointer, bytes, 1) == 0) return pointer;
    fprintf(stderr, "cannot allocate %zu bytes\n", bytes);
    exit(1);
}

static int synchronize(void *cuda) {
    int (*wait)(void) = dlsym(cuda, "cuCtxSynchronize");
    return wait();
}

static uint16_t *ones(void *cuda, size_t count) {
    uint16_t *values = allocate(cuda, count * sizeof *values);
    for (size_t i = 0; i < count; i++)
        values[i] = BF16_ONE;
    return values;
}

int main(int argc, char **argv) {
    if (argc != 2) {
        fprintf(stderr, "usage: linear TUNED_FILE_OR_BUNDLE\n");
        return 2;
    }
    mmtune_library *library;
    mmtune_plan *plan;
    check(mmtune_open(argv[1], NULL, &library));
    check(mmtune_plan_create(library, &(mmtune_problem){.m = M, .n = N, .k = K}, &plan));
    const mmtune_plan_info *info = mmtune_plan_describe(plan);
    const char *const matches[] = {"exact", "nearby", "predicted"};
    printf("%s: %s\n", matches[info->match], info->config);

    void *cuda = dlopen("libcuda.so.1", RTLD_LAZY);
    uint16_t *y = ones(cuda, (size_t)M * N);
    mmtune_args args = {.a = ones(cuda, (size_t)M * K), .b = ones(cuda, (size_t)N * K), .d = y};
    args.workspace_bytes = mmtune_max_workspace_bytes(library);
    args.workspace = allocate(cuda, args.workspace_bytes);
    check(mmtune_workspace_init(args.workspace, args.workspace_bytes, NULL));
    check(mmtune_run(plan, &args, NULL));

    bool right = synchronize(cuda) == 0;
    for (int i = 0; right && i < M * N; i++)
        right = y[i] == BF16_4096;
    puts(right ? "the result is right" : "the result is wrong");
    mmtune_plan_destroy(plan);
    mmtune_close(library);
    return right ? 0 : 1;
}
