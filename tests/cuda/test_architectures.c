/* What the model picks for each architecture fits that GPU, and compiles for it without spilling. */
#include "base/numbers.h"
#include "engine/cuda/nvrtc.h"
#include "engine/generate.h"
#include "engine/model/pick.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>

#include <cmocka.h>

enum { SKIPPED = 77 };

static const char *const gpu_names[] = {"a100", "a10", "l40s", "b200", "rtx5090"};
static const PlanOptions options = {.workspace_limit = DEFAULT_WORKSPACE_BYTES};

/* False if a kernel spills, which a sweep takes as a reason to try the next pick. */
static bool compile_plan(const Plan *plan, const Gpu *gpu) {
    for (int i = 0; i < plan->launch_count; i++)
        assert_in_range(plan->launches[i].smem_bytes, 0, gpu->smem_per_block);
    for (int i = 0; i < plan->kernel_count; i++) {
        char *source;
        size_t size;
        Cubin cubin;
        Error err;
        FILE *out = open_memstream(&source, &size);
        bool generated = kernel_generate(&plan->kernels[i], SHOW_CUDA, out, &err);
        fclose(out);
        bool compiled = generated && nvrtc_compile(source, gpu->arch, &cubin, &err);
        free(source);
        if (generated && !compiled && err.kind == ERR_ILLEGAL) return false;
        if (!compiled) fail_msg("sm_%d, %s: %s", gpu->arch, config_format(&plan->config).text, err.text);
        cubin_free(&cubin);
    }
    return true;
}

static void compile_best(Problem problem, Family family) {
    for (int i = 0; i < COUNT_OF(gpu_names); i++) {
        Gpu gpu;
        Pick picks[16];
        Plan plan;
        Error err;
        assert_true(gpu_named(gpu_names[i], &gpu, &err));
        Goal goal = {.problem = &problem, .gpu = &gpu, .options = options};
        int count = model_best(&goal, picks, COUNT_OF(picks), &err);
        bool compiled = false;
        for (const Pick *pick = picks; pick < picks + count && !compiled; pick++) {
            assert_int_equal(pick->config.family, family);
            assert_true(plan_create(&problem, &pick->config, &gpu, &options, &plan, &err));
            compiled = compile_plan(&plan, &gpu);
            plan_destroy(&plan);
        }
        if (!compiled) fail_msg("none of the model's %d best compiles for the %s", count, gpu.model);
    }
}

static void mma_compiles_everywhere(void **state) {
    (void)state;
    compile_best(problem_matmul(4096, 4096, 4096, "TN", DTYPE_BF16), FAMILY_MMA);
    compile_best(problem_matmul(63, 1002, 8192, "NT", DTYPE_FP16), FAMILY_MMA);
}

static void simt_compiles_everywhere(void **state) {
    (void)state;
    compile_best(problem_matmul(16, 4096, 4096, "TN", DTYPE_FP32), FAMILY_SIMT);
}

int main(void) {
    int version;
    Error err;
    if (!nvrtc_version(&version, &err)) return SKIPPED;
    const struct CMUnitTest tests[] = {cmocka_unit_test(mma_compiles_everywhere),
                                       cmocka_unit_test(simt_compiles_everywhere)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
