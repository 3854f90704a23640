// `linear` for one token per block row. Defines: FORMAT (a WeightFormat), COLUMNS, HAS_GATE and WARPS.
//
// A block owns a run of rows, and a warp takes one row at a time. The weights are frozen, so the block asks for them
// before it waits for the kernel that makes its token: memory stays busy while kernels hand over.
#include "common/cuda_device.cuh"
#include "linear/arguments.h"

enum Format { f32, f16, bf16, q8_0, q4_0 };
constexpr Format format = Format(FORMAT);
constexpr bool quantized = format >= q8_0;
constexpr int matrices = HAS_GATE ? 2 : 1;
constexpr int threads = 32 * WARPS;

// An item is what a lane takes at a time: a quantised block, or 16 bytes of plain weights.
constexpr int item_weights = quantized ? 32 : format == f32 ? 4 : 8;
constexpr int item_vectors = format == q8_0 ? 2 : 1;
constexpr int row_items = COLUMNS / item_weights;

// A step has up to four 16-byte loads in flight per lane, and the next step's are issued before it is summed.
constexpr int row_chunks = (row_items + 31) / 32;
constexpr int most_step_chunks = 4 / (matrices * item_vectors);
constexpr int step_chunks = row_chunks < most_step_chunks ? row_chunks : most_step_chunks;
constexpr int row_steps = (row_chunks + step_chunks - 1) / step_chunks;

// All blocks together stay well inside the L2 cache, beside the weights of the kernel that is still running.
constexpr size_t most_prefetched_bytes = 128 * 1024 / matrices;

struct Matrix {
  const uint4* values;
  const ushort* scales;
};

struct Item {
  uint4 values[item_vectors];
  ushort scale;
};

struct Step {
  Item items[matrices][step_chunks];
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

__device__ inline void prefetch(const void* start, size_t bytes) {
  bytes = min(bytes, most_prefetched_bytes);
  for (size_t offset = threadIdx.x * 128; offset < bytes; offset += threads * 128) {
    asm volatile("prefetch.global.L2 [%0];" ::"l"(static_cast<const char*>(start) + offset));
  }
}

__device__ inline int item_of(int step, int chunk) {
  return (step * step_chunks + chunk) * 32 + threadIdx.x % 32;
}

__device__ inline void load_step(Step& loaded, const Matrix (&sources)[2], uint row, int step) {
#pragma unroll
  for (int chunk = 0; chunk < step_chunks; ++chunk) {
    const int item = item_of(step, chunk);
    if (item >= row_items) continue;
    const size_t index = size_t(row) * row_items + item;
#pragma unroll
    for (int matrix = 0; matrix < matrices; ++matrix) {
      Item& target = loaded.items[matrix][chunk];
#pragma unroll
      for (int i = 0; i < item_vectors; ++i) {
        const uint4* address = sources[matrix].values + index * item_vectors + i;
        // The two halves of a Q8_0 block share a sector, which the L1 cache should keep.
        target.values[i] = item_vectors == 1 ? load_once(address) : __ldg(address);
      }
      if (quantized) target.scale = __ldg(sources[matrix].scales + index);
    }
  }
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
  const int sum = format == q4_0 ? lane_sum<8>(__dp4a(levels, 0x01010101, 0)) : 0;
  if (!in_range) return;
  const int block = quad / 8;
  reinterpret_cast<int*>(staged + quad % 8 / 4 * row_items + block)[quad % 4] = levels;
  // Q4_0 stores each level plus 8.
  const int2 scale_and_offset = make_int2(__float_as_int(largest * (1.0f / 127.0f)), -8 * sum);
  if (quad % 8 == 0) reinterpret_cast<int2*>(staged + 2 * row_items)[block] = scale_and_offset;
}

// Returns the norm's factor, which is the same for every column and so can be applied to the sums.
__device__ inline float stage_token(const float4* x, const float4* norm_weight, float epsilon) {
  constexpr int quads = COLUMNS / 4;
  constexpr int rounds = (quads + threads - 1) / threads;
  constexpr int batch = rounds < 4 ? rounds : 4;
  __shared__ float warp_squares[WARPS];
  float squares = 0;
#pragma unroll
  for (int first = 0; first < rounds; first += batch) {
    float4 values[batch];
#pragma unroll
    for (int i = 0; i < batch; ++i) {
      const int quad = (first + i) * threads + threadIdx.x;
      float4& value = values[i] = quad < quads ? x[quad] : make_float4(0, 0, 0, 0);
      const float4 weight = norm_weight != nullptr && quad < quads ? norm_weight[quad] : make_float4(1, 1, 1, 1);
      squares += value.x * value.x + value.y * value.y + value.z * value.z + value.w * value.w;
      value = make_float4(value.x * weight.x, value.y * weight.y, value.z * weight.z, value.w * weight.w);
    }
#pragma unroll
    for (int i = 0; i < batch && first + i < rounds; ++i) {
      const int quad = (first + i) * threads + threadIdx.x;
      constexpr int planes = item_weights / 4;
      if (quantized) {
        stage_quantized(values[i], quad, quad < quads);
      } else if (quad < quads) {
        reinterpret_cast<float4*>(staged)[quad % planes * row_items + quad / planes] = values[i];
      }
    }
  }
  if (norm_weight != nullptr) squares = lane_sum<32>(squares);
  if (threadIdx.x % 32 == 0) warp_squares[threadIdx.x / 32] = squares;
  __syncthreads();
  if (norm_weight == nullptr) return 1.0f;
  squares = lane_sum<WARPS>(warp_squares[threadIdx.x % WARPS]);
  // NaN rather than a silent 0 if the squares overflowed.
  return rsqrtf(squares / COLUMNS + epsilon) + squares * 0.0f;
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

__device__ inline float dot_item(const Item& weights, int item) {
  const uint4 words = weights.values[0];
  if (quantized) {
    const int2 scale_and_offset = reinterpret_cast<const int2*>(staged + 2 * row_items)[item];
    int sum = dot_levels(format == q4_0 ? nibbles(words, 0) : words, staged[item], scale_and_offset.y);
    sum = dot_levels(format == q4_0 ? nibbles(words, 4) : weights.values[item_vectors - 1], staged[row_items + item],
                     sum);
    return float(sum) * (half_to_float(weights.scale) * __int_as_float(scale_and_offset.x));
  }
  const float4* x = reinterpret_cast<const float4*>(staged) + item;
  if (format != f32) return dot_pairs(words.x, words.y, x[0]) + dot_pairs(words.z, words.w, x[row_items]);
  return __uint_as_float(words.x) * x->x + __uint_as_float(words.y) * x->y + __uint_as_float(words.z) * x->z +
         __uint_as_float(words.w) * x->w;
}

extern "C" __global__ void __launch_bounds__(threads, 2)
    anymetal_entry(const uint4* values, const ushort* scales, const uint4* gate_values, const ushort* gate_scales,
                   const float4* norm_weight, const float4* x, const float* residual, float* out,
                   const LinearArguments arguments) {
  const Matrix sources[2] = {{values, scales}, {gate_values, gate_scales}};
  const uint block_rows = (arguments.rows + gridDim.x - 1) / gridDim.x;
  const uint first_row = min(blockIdx.x * block_rows, arguments.rows);
  const uint end_row = min(first_row + block_rows, arguments.rows);
  uint row = first_row + threadIdx.x / 32;

  let_next_kernel_start();
  Step next = {};
  if (row < end_row) load_step(next, sources, row, 0);
#pragma unroll
  for (int matrix = 0; matrix < matrices; ++matrix) {
    const size_t first = size_t(first_row) * row_items;
    const size_t count = size_t(end_row - first_row) * row_items;
    prefetch(sources[matrix].values + first * item_vectors, count * item_vectors * sizeof(uint4));
    if (quantized) prefetch(sources[matrix].scales + first, min(count, most_prefetched_bytes / 16) * sizeof(ushort));
  }
  wait_for_earlier_kernels();

  const size_t token = blockIdx.y;
  const float factor = stage_token(x + token * (COLUMNS / 4), norm_weight, arguments.epsilon);
  for (; row < end_row; row += WARPS) {
    const size_t index = token * arguments.rows + row;
    const float added = residual != nullptr ? residual[index] : 0.0f;
    float sums[2] = {};
#pragma unroll 2
    for (int step = 0; step < row_steps; ++step) {
      const Step current = next;
      const bool ends_row = step + 1 == row_steps;
      if (!ends_row || row + WARPS < end_row)
        load_step(next, sources, ends_row ? row + WARPS : row, ends_row ? 0 : step + 1);
#pragma unroll
      for (int chunk = 0; chunk < step_chunks; ++chunk) {
        const int item = item_of(step, chunk);
        if (item >= row_items) continue;
#pragma unroll
        for (int matrix = 0; matrix < matrices; ++matrix) sums[matrix] += dot_item(current.items[matrix][chunk], item);
      }
    }
    float result = lane_sum<32>(sums[0]) * factor;
    if (HAS_GATE) {
      const float gate = lane_sum<32>(sums[1]) * factor;
      result *= gate / (1.0f + expf(-gate));
    }
    if (threadIdx.x % 32 == 0) out[index] = result + added;
  }
}
