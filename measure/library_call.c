/* cuBLASLt is column-major, so it computes the transpose of D: its first operand is our B, and its second our
 * A. */
#include "measure/library_call.h"

#include "base/numbers.h"
#include "measure/formula.h"

#define SET_OPERATION(library, name, type, value, err)                                                       \
    CUBLASLT_CALL(err, cublasLtMatmulDescSetAttribute, (library)->operation, CUBLASLT_MATMUL_DESC_##name,    \
                  &(type){value}, sizeof(type))
#define SET_LAYOUT(layout, name, type, value, err)                                                           \
    CUBLASLT_CALL(err, cublasLtMatrixLayoutSetAttribute, layout, CUBLASLT_MATRIX_LAYOUT_##name,              \
                  &(type){value}, sizeof(type))
#define SET_PREFERENCE(preference, name, type, value, err)                                                   \
    CUBLASLT_CALL(err, cublasLtMatmulPreferenceSetAttribute, preference, CUBLASLT_MATMUL_PREF_##name,        \
                  &(type){value}, sizeof(type))

static const cudaDataType data_types[DTYPE_COUNT] = {[DTYPE_BF16] = CUDA_R_16BF,
                                                     [DTYPE_FP16] = CUDA_R_16F,
                                                     [DTYPE_FP32] = CUDA_R_32F,
                                                     [DTYPE_E4M3] = CUDA_R_8F_E4M3,
                                                     [DTYPE_E5M2] = CUDA_R_8F_E5M2};

static bool adds_c(const LibraryCall *library) {
    return library->operands->problem.beta != 0 || library->fusion.residual;
}

/* `inner` elements are contiguous. */
static bool create_layout(LibraryCall *library, Pointer operand, DType type, int64_t inner, int64_t outer,
                          Storage storage, Error *err) {
    cublasLtMatrixLayout_t *layout = &library->layouts[operand];
    int32_t batch = (int32_t)library->operands->problem.batch;
    return CUBLASLT_CALL(err, cublasLtMatrixLayoutCreate, layout, data_types[type], (uint64_t)inner,
                         (uint64_t)outer, storage.ld) &&
           (batch == 1 || (SET_LAYOUT(*layout, BATCH_COUNT, int32_t, batch, err) &&
                           SET_LAYOUT(*layout, STRIDED_BATCH_OFFSET, int64_t, storage.batch_stride, err)));
}

static bool create_layouts(LibraryCall *library, Error *err) {
    const Problem *p = &library->operands->problem;
    Storage d = library->wide.address ? (Storage){.ld = p->n, .batch_stride = p->m * p->n} : p->d;
    return create_layout(library, PTR_A, p->dtype, p->a_col_major ? p->m : p->k, p->a_col_major ? p->k : p->m,
                         p->a, err) &&
           create_layout(library, PTR_B, p->b_dtype, p->b_col_major ? p->k : p->n,
                         p->b_col_major ? p->n : p->k, p->b, err) &&
           create_layout(library, PTR_C, p->out_dtype, p->n, p->m, adds_c(library) ? p->c : d, err) &&
           create_layout(library, PTR_D, p->out_dtype, p->n, p->m, d, err);
}

static bool create_operation(LibraryCall *library, Error *err) {
    const Problem *p = &library->operands->problem;
    const Fusion *f = &library->fusion;
    cublasComputeType_t compute = p->math == MATH_TF32 ? CUBLAS_COMPUTE_32F_FAST_TF32 : CUBLAS_COMPUTE_32F;
    uint32_t epilogue = (f->bias ? CUBLASLT_EPILOGUE_BIAS : 0U) | (f->relu ? CUBLASLT_EPILOGUE_RELU : 0U) |
                        (f->gelu ? CUBLASLT_EPILOGUE_GELU : 0U);
    return CUBLASLT_CALL(err, cublasLtMatmulDescCreate, &library->operation, compute, CUDA_R_32F) &&
           SET_OPERATION(library, TRANSA, int32_t, p->b_col_major ? CUBLAS_OP_T : CUBLAS_OP_N, err) &&
           SET_OPERATION(library, TRANSB, int32_t, p->a_col_major ? CUBLAS_OP_T : CUBLAS_OP_N, err) &&
           (!epilogue || SET_OPERATION(library, EPILOGUE, uint32_t, epilogue, err)) &&
           (!f->bias ||
            SET_OPERATION(library, BIAS_DATA_TYPE, int32_t, (int32_t)data_types[p->out_dtype], err)) &&
           (!p->fast_accum || SET_OPERATION(library, FAST_ACCUM, int8_t, 1, err)) &&
           (!f->vector_scales ||
            (SET_OPERATION(library, A_SCALE_MODE, int32_t, CUBLASLT_MATMUL_MATRIX_SCALE_OUTER_VEC_32F, err) &&
             SET_OPERATION(library, B_SCALE_MODE, int32_t, CUBLASLT_MATMUL_MATRIX_SCALE_OUTER_VEC_32F, err)));
}

static bool bind_vectors(LibraryCall *library, const Call *call, Error *err) {
    const Fusion *f = &library->fusion;
    uint64_t first = call->pointers[f->vector_scales ? PTR_COL_SCALE : PTR_B_SCALE];
    uint64_t second = call->pointers[f->vector_scales ? PTR_ROW_SCALE : PTR_A_SCALE];
    return (!f->bias || SET_OPERATION(library, BIAS_POINTER, uint64_t, call->pointers[PTR_BIAS], err)) &&
           (!(f->tensor_scales || f->vector_scales) ||
            (SET_OPERATION(library, A_SCALE_POINTER, uint64_t, first, err) &&
             SET_OPERATION(library, B_SCALE_POINTER, uint64_t, second, err)));
}

static uint64_t product_pointer(const LibraryCall *library, const Call *call) {
    return library->wide.address ? library->wide.address : call->pointers[PTR_D];
}

static uint64_t c_pointer(const LibraryCall *library, const Call *call) {
    if (!adds_c(library)) return product_pointer(library, call);
    return call->pointers[library->fusion.residual ? PTR_RESIDUAL : PTR_C];
}

static uint32_t alignment_of(uint64_t pointer) {
    return (uint32_t)power_of_two_dividing((int64_t)pointer, 256);
}

static bool ask_heuristic(LibraryCall *library, Error *err) {
    Call call = operands_call(library->operands, SET_NORMAL);
    const cublasLtMatrixLayout_t *layouts = library->layouts;
    cublasLtMatmulPreference_t preference = NULL;
    if (!bind_vectors(library, &call, err) ||
        !CUBLASLT_CALL(err, cublasLtMatmulPreferenceCreate, &preference))
        return false;
    bool ok = SET_PREFERENCE(preference, MAX_WORKSPACE_BYTES, uint64_t, DEFAULT_WORKSPACE_BYTES, err) &&
              SET_PREFERENCE(preference, MIN_ALIGNMENT_A_BYTES, uint32_t, alignment_of(call.pointers[PTR_B]),
                             err) &&
              SET_PREFERENCE(preference, MIN_ALIGNMENT_B_BYTES, uint32_t, alignment_of(call.pointers[PTR_A]),
                             err) &&
              SET_PREFERENCE(preference, MIN_ALIGNMENT_C_BYTES, uint32_t,
                             alignment_of(c_pointer(library, &call)), err) &&
              SET_PREFERENCE(preference, MIN_ALIGNMENT_D_BYTES, uint32_t,
                             alignment_of(product_pointer(library, &call)), err) &&
              CUBLASLT_CALL(err, cublasLtMatmulAlgoGetHeuristic, library->handle, library->operation,
                            layouts[PTR_B], layouts[PTR_A], layouts[PTR_C], layouts[PTR_D], preference,
                            MAX_ALGORITHMS, library->algorithms, &library->algorithm_count);
    cublaslt.cublasLtMatmulPreferenceDestroy(preference);
    return ok && (library->algorithm_count > 0 || error_set(err, ERR_UNSUPPORTED, "cuBLASLt has no kernel"));
}

/* Elements that each thread of the elementwise kernel can move at once: up to 16 bytes of D. */
static int finish_width(const Operands *operands) {
    const Problem *p = &operands->problem;
    int bytes = dtype_bytes(p->out_dtype);
    int64_t strides = problem_out_cols(p) | p->c.ld | p->c.batch_stride | p->d.ld | p->d.batch_stride;
    int width = power_of_two_dividing(strides, MIN(p->c.align, p->d.align) / bytes);
    bool scales_are_narrow = epilogue_has(&p->epilogue, STEP_COL_SCALE) && p->c.align < 16;
    return scales_are_narrow ? 1 : width;
}

static bool load_finish(LibraryCall *library, Error *err) {
    const Operands *operands = library->operands;
    library->finish_width = finish_width(operands);
    Cubin cubin;
    if (!finish_compile(&library->fusion.rest, operands->problem.out_dtype, library->finish_width,
                        operands->rig->gpu.arch, &cubin, err))
        return false;
    bool ok = DRIVER_CALL(err, cuModuleLoadData, &library->module, cubin.image) &&
              DRIVER_CALL(err, cuModuleGetFunction, &library->finish, library->module, "measure_finish");
    cubin_free(&cubin);
    return ok;
}

static bool allocate_wide(LibraryCall *library, Error *err) {
    const Problem *p = &library->operands->problem;
    library->wide = (Matrix){.batch = p->batch,
                             .rows = p->m,
                             .cols = p->n,
                             .batch_stride = p->m * p->n,
                             .row_stride = p->n,
                             .col_stride = 1,
                             .type = (int)p->out_dtype};
    return DRIVER_CALL(err, cuMemAlloc, &library->wide.address, (size_t)matrix_bytes(&library->wide));
}

bool library_call_create(LibraryCall *library, cublasLtHandle_t handle, const Operands *operands,
                         const Fusion *fusion, Error *err) {
    *library = (LibraryCall){.handle = handle, .operands = operands, .fusion = *fusion};
    return (!operands->formula.gated || allocate_wide(library, err)) && create_operation(library, err) &&
           create_layouts(library, err) && ask_heuristic(library, err) &&
           (fusion->rest.count == 0 || load_finish(library, err));
}

void library_call_destroy(LibraryCall *library) {
    if (library->operation) cublaslt.cublasLtMatmulDescDestroy(library->operation);
    for (int i = 0; i < COUNT_OF(library->layouts); i++)
        if (library->layouts[i]) cublaslt.cublasLtMatrixLayoutDestroy(library->layouts[i]);
    if (library->wide.address) driver.cuMemFree(library->wide.address);
    if (library->module) driver.cuModuleUnload(library->module);
    *library = (LibraryCall){0};
}

static bool run_finish(const LibraryCall *library, const Call *call, CUstream stream, Error *err) {
    FinishArgs args;
    for (int i = 0; i < PTR_WORKSPACE; i++) {
        args.operands[i] = library->operands->formula.operands[i];
        args.operands[i].address = call->pointers[i];
    }
    args.source = library->wide.address ? library->wide : args.operands[PTR_D];
    int64_t blocks = CEIL_DIV(matrix_size(&args.operands[PTR_D]) / library->finish_width, HELPER_THREADS);
    void *parameters[] = {&args};
    return DRIVER_CALL(err, cuLaunchKernel, library->finish, (unsigned)MIN(blocks, INT32_MAX), 1, 1,
                       HELPER_THREADS, 1, 1, 0, stream, parameters, NULL);
}

static void *as_pointer(uint64_t address) {
    return (void *)(uintptr_t)address; /* NOLINT(performance-no-int-to-ptr): the host never follows it */
}

bool library_call_run(LibraryCall *library, int algorithm, const Call *call, CUstream stream, Error *err) {
    const cublasLtMatrixLayout_t *layouts = library->layouts;
    float beta = library->fusion.residual ? 1 : call->beta;
    return bind_vectors(library, call, err) &&
           CUBLASLT_CALL(err, cublasLtMatmul, library->handle, library->operation, &call->alpha,
                         as_pointer(call->pointers[PTR_B]), layouts[PTR_B], as_pointer(call->pointers[PTR_A]),
                         layouts[PTR_A], &beta, as_pointer(c_pointer(library, call)), layouts[PTR_C],
                         as_pointer(product_pointer(library, call)), layouts[PTR_D],
                         &library->algorithms[algorithm].algo,
                         as_pointer(call->pointers[PTR_WORKSPACE] + WORKSPACE_COUNTER_BYTES),
                         DEFAULT_WORKSPACE_BYTES, stream) &&
           (!library->finish || run_finish(library, call, stream, err));
}
