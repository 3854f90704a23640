// Causal attention over a float16 cache, on the tensor cores. Defines: HEAD_SIZE (a multiple of 16) and WARPS.
//
// A block takes one head, and each warp 16 tokens, with a running softmax over 64 keys at a time. In the result of
// mma.m16n8k16, a lane holds the rows lane / 4 and lane / 4 + 8, at the columns 2 * (lane % 4) and the next.
#include "attention/arguments.h"
#include "common/cuda_device.cuh"

constexpr int tile_keys = 64;
constexpr int row_vectors = HEAD_SIZE / 8;
constexpr int depth_steps = HEAD_SIZE / 16;

// The extra vector puts the eight rows of each ldmatrix into different banks.
using Tile = uint4[tile_keys][row_vectors + 1];

__device__ inline uint pack_halves(float low, float high) {
  uint pair;
  asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
  return pair;
}

__device__ inline void multiply_add(float (&sums)[4], const uint (&a)[4], uint b0, uint b1) {
  asm("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, "
      "%3};"
      : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
      : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1));
}

// Four 8 x 8 matrices. Lane i names row i % 8 of matrix i / 8.
template <bool transposed>
__device__ inline uint4 load_matrices(const uint4* row) {
  const uint address = __cvta_generic_to_shared(row);
  uint4 m;
  if (transposed) {
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(m.x), "=r"(m.y), "=r"(m.z), "=r"(m.w)
                 : "r"(address)
                 : "memory");
  } else {
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(m.x), "=r"(m.y), "=r"(m.z), "=r"(m.w)
                 : "r"(address)
                 : "memory");
  }
  return m;
}

// Entries from `end_key` on may hold anything, and a weight of zero would not hide a NaN.
__device__ inline void load_tile(Tile& tile, const uint4* cache, uint first_key, uint end_key) {
#pragma unroll
  for (int i = threadIdx.x; i < tile_keys * row_vectors; i += 32 * WARPS) {
    const bool written = first_key + i / row_vectors < end_key;
    tile[i / row_vectors][i % row_vectors] =
        written ? cache[size_t(first_key) * row_vectors + i] : make_uint4(0, 0, 0, 0);
  }
}

extern "C" __global__ void __launch_bounds__(32 * WARPS)
    anymetal_entry(const float* rotated_queries, const int* position, const uint4* key_cache, const uint4* value_cache,
                   float* out, const AttentionArguments arguments) {
  __shared__ Tile key_tile;
  __shared__ Tile value_tile;
  const uint lane = threadIdx.x % 32;
  const uint head = blockIdx.y;
  const uint first_token = (gridDim.x - 1 - blockIdx.x) * 16 * WARPS;  // The longest blocks start first.
  const size_t cache_start = size_t(head / (arguments.heads / arguments.kv_heads)) * arguments.capacity * row_vectors;
  const uint first_place = min(uint(*position), arguments.capacity);
  const uint end_token = min(first_token + 16 * WARPS, arguments.tokens);
  const uint end_key = first_place < arguments.capacity ? min(first_place + end_token, arguments.capacity) : 0;

  uint tokens[2];
  size_t row_starts[2];
  bool has_place[2];
  uint query[depth_steps][4];
  const float scale = rsqrtf(HEAD_SIZE) * log2_e;
#pragma unroll
  for (int row = 0; row < 2; ++row) {
    tokens[row] = first_token + threadIdx.x / 32 * 16 + row * 8 + lane / 4;
    row_starts[row] = (size_t(tokens[row]) * arguments.heads + head) * HEAD_SIZE + 2 * (lane % 4);
    has_place[row] = tokens[row] < arguments.tokens && first_place + tokens[row] < arguments.capacity;
#pragma unroll
    for (int i = 0; i < row_vectors; ++i) {
      const float2 pair = has_place[row] ? *reinterpret_cast<const float2*>(rotated_queries + row_starts[row] + 8 * i)
                                         : make_float2(0, 0);
      query[i / 2][i % 2 * 2 + row] = pack_halves(pair.x * scale, pair.y * scale);
    }
  }

  float largest[2] = {-3.0e38f, -3.0e38f};
  float totals[2] = {};
  float sums[row_vectors][4] = {};
  for (uint first_key = 0; first_key < end_key; first_key += tile_keys) {
    __syncthreads();
    load_tile(key_tile, key_cache + cache_start, first_key, end_key);
    load_tile(value_tile, value_cache + cache_start, first_key, end_key);
    __syncthreads();

    float scores[tile_keys / 8][4] = {};
#pragma unroll
    for (int step = 0; step < depth_steps; ++step) {
#pragma unroll
      for (int i = 0; i < tile_keys / 8; i += 2) {
        const uint4 b = load_matrices<false>(&key_tile[8 * (i + lane / 16) + lane % 8][2 * step + lane / 8 % 2]);
        multiply_add(scores[i], query[step], b.x, b.y);
        multiply_add(scores[i + 1], query[step], b.z, b.w);
      }
    }

    uint weights[tile_keys / 16][4];
#pragma unroll
    for (int row = 0; row < 2; ++row) {
      float new_largest = largest[row];
#pragma unroll
      for (int i = 0; i < tile_keys / 4; ++i) {
        float& score = scores[i / 2][2 * row + i % 2];
        if (first_key + i / 2 * 8 + 2 * (lane % 4) + i % 2 > first_place + tokens[row]) score = minus_infinity();
        new_largest = fmaxf(new_largest, score);
      }
      new_largest = lane_max<4>(new_largest);
      const float correction = exp2f(largest[row] - new_largest);
      largest[row] = new_largest;
      totals[row] *= correction;
#pragma unroll
      for (int i = 0; i < 2 * row_vectors; ++i) sums[i / 2][2 * row + i % 2] *= correction;
#pragma unroll
      for (int i = 0; i < tile_keys / 8; ++i) {
        const float low = exp2f(scores[i][2 * row] - new_largest);
        const float high = exp2f(scores[i][2 * row + 1] - new_largest);
        totals[row] += low + high;
        weights[i / 2][i % 2 * 2 + row] = pack_halves(low, high);
      }
    }

#pragma unroll
    for (int step = 0; step < tile_keys / 16; ++step) {
#pragma unroll
      for (int i = 0; i < row_vectors; i += 2) {
        const uint4 b = load_matrices<true>(&value_tile[16 * step + lane % 16][i + lane / 16]);
        multiply_add(sums[i], weights[step], b.x, b.y);
        multiply_add(sums[i + 1], weights[step], b.z, b.w);
      }
    }
  }

#pragma unroll
  for (int row = 0; row < 2; ++row) {
    const float total = lane_sum<4>(totals[row]);
    const float inverse = has_place[row] ? 1.0f / total : not_a_number();
    if (tokens[row] >= arguments.tokens) continue;
#pragma unroll
    for (int i = 0; i < row_vectors; ++i) {
      *reinterpret_cast<float2*>(out + row_starts[row] + 8 * i) =
          make_float2(sums[i][2 * row] * inverse, sums[i][2 * row + 1] * inverse);
    }
  }
}
