#include "measure/fusion.h"

bool fusion_of(const Problem *problem, int count, Fusion *fusion) {
    *fusion = (Fusion){0};
    const Step *step = problem->epilogue.steps, *end = step + count;
    for (int i = count; i < problem->epilogue.count; i++)
        fusion->rest.steps[fusion->rest.count++] = step[i];

    /* Only fp8 takes scales, they leave C alone, and rows and columns come as a pair. */
    if (dtype_bytes(problem->dtype) == 1 && problem->beta == 0) {
        fusion->tensor_scales = count >= 1 && step[0] == STEP_TENSOR_SCALE;
        fusion->vector_scales = count >= 2 && ((step[0] == STEP_ROW_SCALE && step[1] == STEP_COL_SCALE) ||
                                               (step[0] == STEP_COL_SCALE && step[1] == STEP_ROW_SCALE));
        step += fusion->tensor_scales + 2 * fusion->vector_scales;
    }
    for (; step < end && (*step == STEP_BIAS || (*step == STEP_RESIDUAL && problem->beta == 0)); step++) {
        fusion->bias |= *step == STEP_BIAS;
        fusion->residual |= *step == STEP_RESIDUAL;
    }
    fusion->relu = step < end && *step == STEP_RELU;
    fusion->gelu = step < end && *step == STEP_GELU;
    return step + fusion->relu + fusion->gelu == end;
}
