/* Reading and writing elements of any type, and what else the measuring kernels share. */

/* With no limit on registers, since a kernel that spills is refused. */
#define KERNEL extern "C" __global__ __launch_bounds__(256, 1) void
#define ARGUMENTS const __grid_constant__
#define FOR_EACH_INDEX(i, count)                                                                             \
    for (i64 i = blockIdx.x * (i64)blockDim.x + threadIdx.x; i < (count); i += gridDim.x * (i64)blockDim.x)

typedef long long i64;
typedef unsigned long long u64;

__device__ inline int bytes_of(int type) {
    return type == DTYPE_FP32 ? 4 : type == DTYPE_BF16 || type == DTYPE_FP16 ? 2 : 1;
}

__device__ inline float decode(unsigned bits, int type) {
    if (type == DTYPE_FP32) return __uint_as_float(bits);
    if (type == DTYPE_BF16) return __uint_as_float(bits << 16);
    unsigned short half = type == DTYPE_E5M2 ? bits << 8 : bits;
#if __CUDA_ARCH__ >= 890
    if (type == DTYPE_E4M3) {
        unsigned pair;
        asm("cvt.rn.f16x2.e4m3x2 %0, %1;" : "=r"(pair) : "h"(half));
        half = pair;
    }
#endif
    float value;
    asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(half));
    return value;
}

__device__ inline unsigned encode(float value, int type) {
    if (type == DTYPE_FP32) return __float_as_uint(value);
    unsigned short bits = 0;
    if (type == DTYPE_BF16) asm("cvt.rn.bf16.f32 %0, %1;" : "=h"(bits) : "f"(value));
    if (type == DTYPE_FP16) asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(value));
#if __CUDA_ARCH__ >= 890
    if (type == DTYPE_E4M3)
        asm("cvt.rn.satfinite.e4m3x2.f32 %0, %1, %2;" : "=h"(bits) : "f"(0.f), "f"(value));
    if (type == DTYPE_E5M2)
        asm("cvt.rn.satfinite.e5m2x2.f32 %0, %1, %2;" : "=h"(bits) : "f"(0.f), "f"(value));
#endif
    return bits;
}

__device__ inline unsigned load_bits(u64 address, i64 offset, int type) {
    if (bytes_of(type) == 4) return ((const unsigned *)address)[offset];
    if (bytes_of(type) == 2) return ((const unsigned short *)address)[offset];
    return ((const unsigned char *)address)[offset];
}

struct Place {
    i64 batch, row, col;
};

__device__ inline Place place_of(i64 index, i64 rows, i64 cols) {
    i64 line = index / cols, batch = line / rows;
    return {batch, line - batch * rows, index - line * cols};
}

__device__ inline i64 size_of(const Matrix &m) {
    return m.batch * m.rows * m.cols;
}

__device__ inline i64 offset_of(const Matrix &m, Place at) {
    return at.batch * m.batch_stride + at.row * m.row_stride + at.col * m.col_stride;
}

__device__ inline float load(const Matrix &m, Place at) {
    return decode(load_bits(m.address, offset_of(m, at), m.type), m.type);
}

__device__ inline void store(const Matrix &m, Place at, float value) {
    unsigned bits = encode(value, m.type);
    i64 offset = offset_of(m, at);
    if (bytes_of(m.type) == 4) ((unsigned *)m.address)[offset] = bits;
    if (bytes_of(m.type) == 2) ((unsigned short *)m.address)[offset] = bits;
    if (bytes_of(m.type) == 1) ((unsigned char *)m.address)[offset] = bits;
}

/* SplitMix64's output function. */
__device__ inline u64 hash(u64 x) {
    x = (x + 1) * 0x9e3779b97f4a7c15ull;
    x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9ull;
    x = (x ^ x >> 27) * 0x94d049bb133111ebull;
    return x ^ x >> 31;
}

/* fp16 overflows on honest data. Errors are taken between saturated values, so that one rounding either side
 * of the limit is not an infinite difference. */
__device__ inline double saturate(double x, int type) {
    return type != DTYPE_FP16 ? x : x > 65504 ? 65504 : x < -65504 ? -65504 : x;
}

template <typename T> __device__ inline T warp_sum(T x) {
    for (int step = 16; step > 0; step /= 2)
        x += __shfl_xor_sync(~0u, x, step);
    return x;
}
