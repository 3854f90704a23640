// flash.metal on the tensor cores, for dense and aligned rows of 16-bit keys and values. Each warp takes 16 queries.
//
// Defines: HEAD_SIZE (a multiple of 16, for the values too), BFLOAT, FLOAT_QUERIES (the result too) and MASK_TYPE.
#include "attention/flash_arguments.h"
#include "common/tensor_cores.cuh"
#include "common/walk.h"

enum MaskType { no_mask = -1, bool_mask = 0, half_mask = 9, bfloat_mask = 10, float_mask = 11 };  // As in DType.

constexpr int block_queries = flash_threads / 2;
constexpr int tile_keys = 64;
constexpr int row_vectors = HEAD_SIZE / 8;
constexpr int depth_steps = HEAD_SIZE / 16;
// The logarithm of a factor that keeps the small weights of a long row from being subnormal in float16.
constexpr float log2_gain = BFLOAT ? 0 : 15;

// The extra vector puts the eight rows of each ldmatrix into different banks.
using Tile = uint4[tile_keys][row_vectors + 1];

// Rows from `end_key` on may hold anything, and a weight of zero would not hide a NaN.
__device__ inline void start_tile(Tile& tile, const ushort* rows, long step, int first_key, int end_key) {
#pragma unroll
  for (int first = 0; first < tile_keys * row_vectors; first += flash_threads) {
    const int row = (first + threadIdx.x) / row_vectors;
    const int vector = (first + threadIdx.x) % row_vectors;
    const bool exists = first_key + row < end_key;
    start_copy(&tile[row][vector], rows + (exists ? first_key + row : 0) * step + 8 * vector, exists);
  }
}

// Unfused, so that a score is the same number where it is the largest and where that is subtracted from it.
__device__ inline float masked(float score, const void* mask, long index, float shrink) {
  if (MASK_TYPE == no_mask) return score;
  if (MASK_TYPE == bool_mask) return static_cast<const char*>(mask)[index] != 0 ? score : minus_infinity();
  if (MASK_TYPE == float_mask) return __fadd_rn(score, static_cast<const float*>(mask)[index] * shrink);
  const ushort bits = static_cast<const ushort*>(mask)[index];
  return __fadd_rn(score, (MASK_TYPE == half_mask ? half_to_float(bits) : __uint_as_float(uint(bits) << 16)) * shrink);
}

__device__ inline float power_of_two(float exponent) {
  asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(exponent));
  return exponent;
}

__device__ inline uint load_query_pair(const void* queries, long index) {
  if (!FLOAT_QUERIES) return static_cast<const uint*>(queries)[index / 2];
  const float2 pair = static_cast<const float2*>(queries)[index / 2];
  return pack_pair<BFLOAT>(pair.x, pair.y);
}

__device__ inline void store_pair(void* out, long index, float first, float second) {
  if (FLOAT_QUERIES) {
    static_cast<float2*>(out)[index / 2] = make_float2(first, second);
  } else {
    static_cast<uint*>(out)[index / 2] = pack_pair<BFLOAT>(first, second);
  }
}

extern "C" __global__ void __launch_bounds__(flash_threads)
    anymetal_entry(const void* queries, const ushort* keys, const ushort* values, const void* mask, const int* position,
                   void* out, const __grid_constant__ Walk walk, const FlashArguments arguments) {
  __shared__ Tile key_tile;
  __shared__ Tile value_tile;
  long offsets[walk_operands];
  for (int i = 0; i < walk_operands; ++i) offsets[i] = walk.origins[i];
  for (uint axis = 0, rest = blockIdx.x % arguments.heads; axis < walk.rank; rest /= walk.extents[axis++]) {
    for (int i = 0; i < walk_operands; ++i) offsets[i] += rest % walk.extents[axis] * walk.strides[axis][i];
  }
  keys += offsets[1];
  values += offsets[2];

  const int lane = threadIdx.x % 32;
  const int first_query = ((arguments.queries - 1) / block_queries - blockIdx.x / arguments.heads) * block_queries;
  const int start = position != nullptr ? min(uint(*position), uint(arguments.keys)) : 0;
  const int reach = arguments.visible_to_first + start;
  const int end_key = min(reach + min(first_query + block_queries, arguments.queries) - 1, arguments.keys);
  const float stretch = log2_e / arguments.shrink;
  if (end_key > 0) start_tile(key_tile, keys, arguments.key_steps.row, 0, end_key);

  int rows[2];
  int visible[2];
  uint query[depth_steps][4];
#pragma unroll
  for (int row = 0; row < 2; ++row) {
    rows[row] = first_query + threadIdx.x / 32 * 16 + row * 8 + lane / 4;
    const bool exists = rows[row] < arguments.queries;
    visible[row] = exists ? min(reach + rows[row], arguments.keys) : 0;
    const long first = offsets[0] + rows[row] * arguments.query_steps.row + 2 * (lane % 4);
#pragma unroll
    for (int i = 0; i < row_vectors; ++i)
      query[i / 2][i % 2 * 2 + row] = exists ? load_query_pair(queries, first + 8 * i) : 0;
  }

  float largest[2] = {-largest_float, -largest_float};
  float totals[2] = {};
  float sums[row_vectors][4] = {};
  for (int first_key = 0; first_key < end_key; first_key += tile_keys) {
    // Each tile arrives while the other is multiplied.
    wait_for_copies();
    start_tile(value_tile, values, arguments.value_steps.row, first_key, end_key);
    float scores[tile_keys / 8][4] = {};
#pragma unroll
    for (int step = 0; step < depth_steps; ++step) {
#pragma unroll
      for (int i = 0; i < tile_keys / 8; i += 2) {
        const uint4 b = load_matrices<false>(&key_tile[8 * (i + lane / 16) + lane % 8][2 * step + lane / 8 % 2]);
        multiply_add<BFLOAT>(scores[i], query[step], b.x, b.y);
        multiply_add<BFLOAT>(scores[i + 1], query[step], b.z, b.w);
      }
    }
    wait_for_copies();
    if (first_key + tile_keys < end_key)
      start_tile(key_tile, keys, arguments.key_steps.row, first_key + tile_keys, end_key);

    uint weights[tile_keys / 16][4];
#pragma unroll
    for (int row = 0; row < 2; ++row) {
      float new_largest = largest[row];
#pragma unroll
      for (int i = 0; i < tile_keys / 4; ++i) {
        const int key = first_key + i / 2 * 8 + 2 * (lane % 4) + i % 2;
        const long index = offsets[4] + rows[row] * arguments.mask_steps.row + key * arguments.mask_steps.column;
        float& score = scores[i / 2][2 * row + i % 2];
        score = key < visible[row] ? masked(__fmul_rn(score, arguments.shrunk_scale), mask, index, arguments.shrink)
                                   : minus_infinity();
        new_largest = fmaxf(new_largest, score);
      }
      new_largest = lane_max<4>(new_largest);
      const float correction = power_of_two((largest[row] - new_largest) * stretch);
      largest[row] = new_largest;
      totals[row] *= correction;
#pragma unroll
      for (int i = 0; i < 2 * row_vectors; ++i) sums[i / 2][2 * row + i % 2] *= correction;
#pragma unroll
      for (int i = 0; i < tile_keys / 8; ++i) {
        const float low = power_of_two((scores[i][2 * row] - new_largest) * stretch + log2_gain);
        const float high = power_of_two((scores[i][2 * row + 1] - new_largest) * stretch + log2_gain);
        totals[row] += low + high;
        weights[i / 2][i % 2 * 2 + row] = pack_pair<BFLOAT>(low, high);
      }
    }

#pragma unroll
    for (int step = 0; step < tile_keys / 16; ++step) {
#pragma unroll
      for (int i = 0; i < row_vectors; i += 2) {
        const uint4 b = load_matrices<true>(&value_tile[16 * step + lane % 16][i + lane / 16]);
        multiply_add<BFLOAT>(sums[i], weights[step], b.x, b.y);
        multiply_add<BFLOAT>(sums[i + 1], weights[step], b.z, b.w);
      }
    }
  }

#pragma unroll
  for (int row = 0; row < 2; ++row) {
    const float total = lane_sum<4>(totals[row]);
    float factor = total == 0.0f ? 0.0f : 1.0f / total;
    if (position != nullptr && start + rows[row] >= arguments.keys) factor = not_a_number();
    if (rows[row] >= arguments.queries) continue;
    const long first = offsets[3] + rows[row] * arguments.out_steps.row + 2 * (lane % 4);
#pragma unroll
    for (int i = 0; i < row_vectors; ++i)
      store_pair(out, first + 8 * i, sums[i][2 * row] * factor, sums[i][2 * row + 1] * factor);
  }
}
