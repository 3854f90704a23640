// `linear` for one token per block row. Defines: FORMAT (a WeightFormat), COLUMNS, HAS_GATE and WARPS.
//
// A block owns a run of rows, and a warp takes one row at a time. The weights are frozen, so the block asks for them
// before it waits for the kernel that makes its token: memory stays busy while kernels hand over.
#include "linear/arguments.h"
#include "linear/matvec_items.cuh"

constexpr int matrices = HAS_GATE ? 2 : 1;
constexpr int threads = 32 * WARPS;

// A step has up to four 16-byte loads in flight per lane, and the next step's are issued before it is summed.
constexpr int row_chunks = (row_items + 31) / 32;
constexpr int most_step_chunks = (format == q8_0 || has_super_blocks || has_fifth_bits ? 2 : 4) / matrices;
constexpr int step_chunks = row_chunks < most_step_chunks ? row_chunks : most_step_chunks;
constexpr int row_steps = (row_chunks + step_chunks - 1) / step_chunks;

// All blocks together stay well inside the L2 cache, beside the weights of the kernel that is still running.
constexpr uint most_prefetched_rows = 128 * 1024 / (matrices * row_vectors * sizeof(uint4));

struct Step {
  Item items[matrices][step_chunks];
};

__device__ inline void prefetch(const void* start, size_t bytes) {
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
#pragma unroll
    for (int matrix = 0; matrix < matrices; ++matrix)
      loaded.items[matrix][chunk] = load_item(sources[matrix], row, item);
  }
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
    const size_t count = min(end_row - first_row, most_prefetched_rows);
    prefetch(sources[matrix].values + size_t(first_row) * row_vectors, count * row_vectors * sizeof(uint4));
    if (quantized)
      prefetch(sources[matrix].scales + size_t(first_row) * row_scales, count * row_scales * sizeof(ushort));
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
