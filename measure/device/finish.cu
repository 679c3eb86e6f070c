/* The baseline's elementwise kernel, for the steps that cuBLASLt cannot fuse. It is compiled for each use,
 * with TYPE (D's), WIDTH (elements that a thread moves at once), GATED and STEPS defined. */

template <int BYTES> struct Unsigned;
template <> struct Unsigned<2> { typedef unsigned short Type; };
template <> struct Unsigned<4> { typedef unsigned Type; };

enum { TYPE_BYTES = TYPE == DTYPE_FP32 ? 4 : 2 };

template <int BYTES> struct alignas(BYTES *WIDTH < 16 ? BYTES * WIDTH : 16) Packet {
    typename Unsigned<BYTES>::Type bits[WIDTH];
};

struct Values {
    float at[WIDTH];
};

template <int ELEMENT> __device__ inline Values load_values(const Matrix &m, Place at) {
    const int BYTES = ELEMENT == DTYPE_FP32 ? 4 : 2;
    Packet<BYTES> packet = *(const Packet<BYTES> *)(m.address + offset_of(m, at) * BYTES);
    Values values;
    for (int i = 0; i < WIDTH; i++)
        values.at[i] = decode(packet.bits[i], ELEMENT);
    return values;
}

/* `other` is the step's operand, if it has one. */
__device__ inline float apply(int step, float x, float other) {
    switch (step) {
    case STEP_BIAS:
    case STEP_RESIDUAL: return x + other;
    case STEP_RELU: return x < 0 ? 0 : x;
    case STEP_GELU: return __fdividef(x, 1 + __expf(x * (-1.5957691f - 0.07135481f * x * x)));
    case STEP_GELU_ERF: return x / 2 * (1 + erff(x * 0.70710678f));
    case STEP_SILU: return __fdividef(x, 1 + __expf(-x));
    case STEP_SWIGLU: return __fdividef(x, 1 + __expf(-x)) * other;
    default: return x * other;
    }
}

__device__ inline void apply_to_all(const FinishArgs &args, int step, Place at, Values &x, Values other) {
    const Matrix *operands = args.operands;
    if (step == STEP_BIAS) other = load_values<TYPE>(operands[PTR_BIAS], at);
    if (step == STEP_RESIDUAL) other = load_values<TYPE>(operands[PTR_RESIDUAL], at);
    if (step == STEP_COL_SCALE) other = load_values<DTYPE_FP32>(operands[PTR_COL_SCALE], at);
    for (int i = 0; i < WIDTH; i++) {
        if (step == STEP_ROW_SCALE) other.at[i] = ((const float *)operands[PTR_ROW_SCALE].address)[at.row];
        if (step == STEP_TENSOR_SCALE)
            other.at[i] =
                *(const float *)operands[PTR_A_SCALE].address * *(const float *)operands[PTR_B_SCALE].address;
        x.at[i] = apply(step, x.at[i], other.at[i]);
    }
}

KERNEL measure_finish(ARGUMENTS FinishArgs args) {
    const int steps[] = {STEPS};
    const Matrix &d = args.operands[PTR_D];
    FOR_EACH_INDEX(index, size_of(d) / WIDTH) {
        Place at = place_of(index * WIDTH, d.rows, d.cols), up_at = {at.batch, at.row, at.col + d.cols};
        Values x = load_values<TYPE>(args.source, at), up = {};
        bool gated = GATED;
        if (gated) up = load_values<TYPE>(args.source, up_at);
#pragma unroll
        for (int step : steps) {
            apply_to_all(args, step, at, x, up);
            if (step == STEP_SWIGLU) gated = false;
            if (gated) apply_to_all(args, step, up_at, up, up);
        }
        Packet<TYPE_BYTES> packet;
        for (int i = 0; i < WIDTH; i++)
            packet.bits[i] = encode(x.at[i], TYPE);
        *(Packet<TYPE_BYTES> *)(d.address + offset_of(d, at) * TYPE_BYTES) = packet;
    }
}
