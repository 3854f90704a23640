// How matvec.cu loads weights of each format, and multiplies them with its token. Defines: FORMAT and COLUMNS.
#ifndef ANYMETAL_OPS_LINEAR_MATVEC_ITEMS_CUH
#define ANYMETAL_OPS_LINEAR_MATVEC_ITEMS_CUH

#include "common/cuda_device.cuh"

enum Format { f32, f16, bf16, q8_0, q4_0, q4_k, q6_k, q4_1, q5_0, q5_1, q5_k };
constexpr Format format = Format(FORMAT);
constexpr bool quantized = format >= q8_0;
constexpr bool has_super_blocks = format == q4_k || format == q5_k || format == q6_k;
constexpr bool has_fifth_bits = format == q5_0 || format == q5_1 || format == q5_k;
constexpr bool has_offsets = format == q4_1 || format == q5_1 || format == q4_k || format == q5_k;

// An item is what a lane takes at a time: 32 quantised weights, or 16 bytes of plain ones.
constexpr int item_weights = quantized ? 32 : format == f32 ? 4 : 8;
constexpr int row_items = COLUMNS / item_weights;
constexpr int row_vectors = format == q8_0 ? 2 * row_items : format == q6_k ? row_items / 8 * 12 : row_items;
constexpr int block_items = has_super_blocks ? 8 : 1;
constexpr int factors_at = has_offsets ? 2 : 1;
constexpr int fifth_bits_at = factors_at + (has_super_blocks ? 8 : 0);
constexpr int block_scales = fifth_bits_at + (has_fifth_bits ? 2 * block_items : 0);
constexpr int row_scales = row_items / block_items * block_scales;

struct Matrix {
  const uint4* values;
  const ushort* scales;
};

struct Item {
  uint4 values;
  uint4 more_values;  // The second half of Q8_0, or the levels' high bits.
  uint scales;
  ushort factors;
};

// The token. Quantised, it is three planes: each block's first 16 levels, its last 16, and its scale and offset.
// Plain, it is one plane per float4 of an item. Either way neighbouring lanes read neighbouring banks.
extern __shared__ uint4 staged[];

__device__ inline uint4 load_once(const uint4* address) {
  uint4 value;
  asm volatile("ld.global.nc.L1::no_allocate.v4.u32 {%0, %1, %2, %3}, [%4];"
               : "=r"(value.x), "=r"(value.y), "=r"(value.z), "=r"(value.w)
               : "l"(address));
  return value;
}

// weights/super_block.h has the order of the parts of a super block.
__device__ inline Item load_item(Matrix matrix, uint row, int item) {
  const uint4* values = matrix.values + size_t(row) * row_vectors;
  const ushort* scales = matrix.scales + size_t(row) * row_scales;
  Item loaded = {};
  if (format == q8_0) {
    // The two halves share a sector, which the L1 cache should keep.
    loaded.values = __ldg(values + 2 * item);
    loaded.more_values = __ldg(values + 2 * item + 1);
  } else if (format == q6_k) {
    values += item / 8 * 12;
    loaded.values = load_once(values + item % 8);
    const uint2 high_bits = __ldg(reinterpret_cast<const uint2*>(values + 8) + item % 8);
    loaded.more_values = make_uint4(high_bits.x, high_bits.y, 0, 0);
  } else {
    loaded.values = load_once(values + item);
  }
  if (!quantized) return loaded;
  scales += item / block_items * block_scales;
  loaded.scales = has_offsets ? __ldg(reinterpret_cast<const uint*>(scales)) : __ldg(scales);
  if (has_super_blocks) loaded.factors = __ldg(scales + factors_at + item % 8);
  if (has_fifth_bits) {
    const ushort* bits = scales + fifth_bits_at + item % block_items * 2;
    loaded.more_values.x =
        has_offsets ? __ldg(reinterpret_cast<const uint*>(bits)) : __ldg(bits) | uint(__ldg(bits + 1)) << 16;
  }
  return loaded;
}

// Rounds four values to 8 bits. Eight neighbouring lanes make one block.
__device__ inline void stage_quantized(float4 value, int quad, bool in_range) {
  // Compared as bits, so that a NaN wins and reaches the scale.
  const auto magnitude = [](float x) { return __float_as_uint(x) & 0x7fffffffu; };
  const float largest = __uint_as_float(
      lane_max<8>(max(max(magnitude(value.x), magnitude(value.y)), max(magnitude(value.z), magnitude(value.w)))));
  const float inverse = largest > 1e-36f ? 127.0f / largest : 0.0f;
  const auto level = [inverse](float x) { return uint(__float2int_rn(x * inverse)) & 0xffu; };
  const int levels = level(value.x) | level(value.y) << 8 | level(value.z) << 16 | level(value.w) << 24;
  // Q6_K needs the sum of each half's levels: the second is kept in the upper 16 bits.
  const int own_sum = __dp4a(levels, 0x01010101, 0) * (format == q6_k && quad % 8 >= 4 ? 1 << 16 : 1);
  const int sum = format == q8_0 ? 0 : lane_sum<8>(own_sum);
  if (!in_range) return;
  const int block = quad / 8;
  reinterpret_cast<int*>(staged + quad % 8 / 4 * row_items + block)[quad % 4] = levels;
  // Q4_0 stores each level plus 8, and Q5_0 plus 16.
  const int offset = format == q4_0 ? -8 * sum : format == q5_0 ? -16 * sum : sum;
  const int2 scale_and_offset = make_int2(__float_as_int(largest * (1.0f / 127.0f)), offset);
  if (quad % 8 == 0) reinterpret_cast<int2*>(staged + 2 * row_items)[block] = scale_and_offset;
}

__device__ inline int dot_levels(uint4 a, uint4 b, int sum) {
  sum = __dp4a(int(a.x), int(b.x), sum);
  sum = __dp4a(int(a.y), int(b.y), sum);
  sum = __dp4a(int(a.z), int(b.z), sum);
  return __dp4a(int(a.w), int(b.w), sum);
}

__device__ inline uint4 nibbles(uint4 words, int shift) {
  constexpr uint mask = 0x0f0f0f0fu;
  return make_uint4(words.x >> shift & mask, words.y >> shift & mask, words.z >> shift & mask, words.w >> shift & mask);
}

__device__ inline float dot_pairs(uint first, uint second, float4 x) {
  const auto unpack = [](uint pair) {
    return format == f16 ? unpack_halves(pair)
                         : make_float2(__uint_as_float(pair << 16), __uint_as_float(pair & ~0xffffu));
  };
  const float2 a = unpack(first);
  const float2 b = unpack(second);
  return a.x * x.x + a.y * x.y + b.x * x.z + b.y * x.w;
}

__device__ inline uint4 with_high_bits(uint4 low, uint high) {
  constexpr uint mask = 0x30303030u;
  return make_uint4(low.x | (high << 4 & mask), low.y | (high << 2 & mask), low.z | (high & mask),
                    low.w | (high >> 2 & mask));
}

// weights/fifth_bits.h has their order. Each byte's four are at the top of `high`'s.
__device__ inline uint4 with_fifth_bits(uint4 low, uint high) {
  constexpr uint mask = 0x10101010u;
  if (!has_fifth_bits) return low;
  return make_uint4(low.x | (high & mask), low.y | (high >> 1 & mask), low.z | (high >> 2 & mask),
                    low.w | (high >> 3 & mask));
}

// Without the token's scale. `offset` is what `stage_quantized` left beside that.
__device__ inline float dot_quantized(const Item& weights, uint4 first_levels, uint4 last_levels, int offset) {
  const uint4 first = format == q8_0 ? weights.values : nibbles(weights.values, 0);
  const uint4 last = format == q8_0 ? weights.more_values : nibbles(weights.values, 4);
  const float scale = half_to_float(ushort(weights.scales));
  if (format == q6_k) {
    const int first_sum = short(offset);
    const int last_sum = (offset - first_sum) >> 16;
    const int a = dot_levels(with_high_bits(first, weights.more_values.x), first_levels, -32 * first_sum);
    const int b = dot_levels(with_high_bits(last, weights.more_values.y), last_levels, -32 * last_sum);
    return float(a * static_cast<signed char>(weights.factors) + b * (short(weights.factors) >> 8)) * scale;
  }
  const uint fifth = weights.more_values.x;
  const int sum = dot_levels(with_fifth_bits(last, fifth), last_levels,
                             dot_levels(with_fifth_bits(first, fifth << 4), first_levels, has_offsets ? 0 : offset));
  if (!has_offsets) return float(sum) * scale;
  const float offset_scale = half_to_float(ushort(weights.scales >> 16));
  if (!has_super_blocks) return float(sum) * scale + float(offset) * offset_scale;
  return float(sum * (weights.factors & 0xff)) * scale - float(offset * (weights.factors >> 8)) * offset_scale;
}

__device__ inline float dot_item(const Item& weights, int item) {
  if (quantized) {
    const int2 scale_and_offset = reinterpret_cast<const int2*>(staged + 2 * row_items)[item];
    return dot_quantized(weights, staged[item], staged[row_items + item], scale_and_offset.y) *
           __int_as_float(scale_and_offset.x);
  }
  const uint4 words = weights.values;
  const float4* x = reinterpret_cast<const float4*>(staged) + item;
  if (format != f32) return dot_pairs(words.x, words.y, x[0]) + dot_pairs(words.z, words.w, x[row_items]);
  return __uint_as_float(words.x) * x->x + __uint_as_float(words.y) * x->y + __uint_as_float(words.z) * x->z +
         __uint_as_float(words.w) * x->w;
}

#endif
