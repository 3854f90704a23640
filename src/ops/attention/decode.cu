// `cached_attention` for one token. Defines: HEAD_SIZE (a power of two), HALF_CACHE, THREADS and LEAST_SPLIT_KEYS.
//
// A block takes one query head and one split of the keys. With several splits, the block that ends last joins them.
// Scores are in units of log2, so that each exponential is one instruction.
#include "attention/arguments.h"
#include "common/cuda_device.cuh"

// A team of lanes takes one key at a time, eight elements each.
constexpr int team_lanes = HEAD_SIZE / 8;
constexpr int teams = THREADS / team_lanes;
constexpr int warps = THREADS / 32;
constexpr int keys_in_flight = HALF_CACHE ? 4 : 2;
constexpr float lowest_score = -3.0e38f;

#if HALF_CACHE
using Cached = ushort;
__device__ inline Cached narrow(float value) {
  return float_to_half(value);
}
__device__ inline float widen(Cached value) {
  return half_to_float(value);
}
#else
using Cached = float;
__device__ inline Cached narrow(float value) {
  return value;
}
__device__ inline float widen(Cached value) {
  return value;
}
#endif

struct alignas(16) Piece {
  Cached elements[8];
};

// A softmax over some of the keys: the sums are weighted by exp2(score - largest).
struct Running {
  float largest = lowest_score;
  float total = 0;
  float sums[8] = {};

  __device__ void rescale(float new_largest) {
    const float correction = exp2f(largest - new_largest);
    largest = new_largest;
    total *= correction;
#pragma unroll
    for (int i = 0; i < 8; ++i) sums[i] *= correction;
  }

  __device__ void add(float score, const Piece& value) {
    const float weight = exp2f(score - largest);
    total += weight;
#pragma unroll
    for (int i = 0; i < 8; ++i) sums[i] += weight * widen(value.elements[i]);
  }

  __device__ void join_teams_of_warp() {
    rescale(lane_max<32>(largest));
#pragma unroll
    for (int distance = team_lanes; distance < 32; distance *= 2) {
      total += __shfl_xor_sync(all_lanes, total, distance);
#pragma unroll
      for (int i = 0; i < 8; ++i) sums[i] += __shfl_xor_sync(all_lanes, sums[i], distance);
    }
  }
};

// Like Running, for a whole head. It has the layout of the host's `partials`.
struct Partial {
  float largest;
  float total;
  float sums[HEAD_SIZE];
};

struct Joined {
  float largest;
  float total;
  float sum;
};

// `Source` is volatile for partials that other blocks wrote, which the L1 cache must not serve.
template <class Source>
__device__ inline Joined join(Source* partials, int count, int column) {
  Joined joined = {lowest_score, 0, 0};
  for (int i = 0; i < count; ++i) joined.largest = fmaxf(joined.largest, partials[i].largest);
  for (int i = 0; i < count; ++i) {
    const float correction = exp2f(partials[i].largest - joined.largest);
    joined.total += correction * partials[i].total;
    joined.sum += correction * partials[i].sums[column];
  }
  return joined;
}

extern "C" __global__ void __launch_bounds__(THREADS)
    anymetal_entry(const float* queries, const float* keys, const float* values, const int* position,
                   const float* rope_table, Cached* key_cache, Cached* value_cache, Partial* partials, uint* arrivals,
                   float* out, const AttentionArguments arguments) {
  __shared__ float query[HEAD_SIZE];
  __shared__ Piece new_key[team_lanes];
  __shared__ Piece new_value[team_lanes];
  __shared__ Partial warp_partials[warps];
  __shared__ bool ends_last;

  const uint head = blockIdx.x;
  const uint split = blockIdx.y;
  const uint group_heads = arguments.heads / arguments.kv_heads;
  const uint kv_head = head / group_heads;
  const uint column = threadIdx.x;
  out += head * HEAD_SIZE;
  key_cache += size_t(kv_head) * arguments.capacity * HEAD_SIZE;
  value_cache += size_t(kv_head) * arguments.capacity * HEAD_SIZE;
  // In this order. While the earlier kernel still fills some multiprocessors, the next one's blocks would pair up on
  // the others, and so would those of every kernel after it.
  wait_for_earlier_kernels();
  let_next_kernel_start();

  const uint place = *position;
  if (place >= arguments.capacity) {
    if (split == 0 && column < HEAD_SIZE) out[column] = not_a_number();
    return;
  }
  const uint split_keys = max(uint(LEAST_SPLIT_KEYS), place / gridDim.y + 1);
  const uint splits = place / split_keys + 1;
  if (split >= splits) return;
  const uint end_key = min(place + 1, (split + 1) * split_keys);

  // Other blocks are writing the new key and value, so every block takes them from its own shared memory.
  Piece key_pieces[keys_in_flight];
  Piece value_pieces[keys_in_flight];
  const uint piece = threadIdx.x % team_lanes;
  const auto key_of = [](uint first, int i) { return first + i * teams + threadIdx.x / team_lanes; };
  const auto load_cached = [&](uint first) {
#pragma unroll
    for (int i = 0; i < keys_in_flight; ++i) {
      const size_t key = key_of(first, i);
      const bool cached = key < min(end_key, place);
      key_pieces[i] = cached ? reinterpret_cast<const Piece*>(key_cache)[key * team_lanes + piece] : Piece{};
      value_pieces[i] = cached ? reinterpret_cast<const Piece*>(value_cache)[key * team_lanes + piece] : Piece{};
    }
  };
  load_cached(split * split_keys);

  if (column < HEAD_SIZE) {
    const bool is_second = column / arguments.pair_distance % 2 == 1;
    const uint first = is_second ? column - arguments.pair_distance : column;
    const float* angle = rope_table + size_t(place) * HEAD_SIZE + first / arguments.pair_step * 2;
    const auto rotated = [&](const float* source) {
      const float a = source[first];
      const float b = source[first + arguments.pair_distance];
      return is_second ? a * angle[1] + b * angle[0] : a * angle[0] - b * angle[1];
    };
    const Cached key = narrow(rotated(keys + kv_head * HEAD_SIZE));
    const Cached value = narrow(values[kv_head * HEAD_SIZE + column]);
    query[column] = rotated(queries + head * HEAD_SIZE) * (rsqrtf(HEAD_SIZE) * log2_e);
    new_key[column / 8].elements[column % 8] = key;
    new_value[column / 8].elements[column % 8] = value;
    if (split == 0 && head % group_heads == 0) {
      key_cache[size_t(place) * HEAD_SIZE + column] = key;
      value_cache[size_t(place) * HEAD_SIZE + column] = value;
    }
  }
  __syncthreads();

  Running running;
  for (uint first = split * split_keys; first < end_key; first += keys_in_flight * teams) {
    if (first != split * split_keys) load_cached(first);
    float scores[keys_in_flight];
    float largest = running.largest;
#pragma unroll
    for (int i = 0; i < keys_in_flight; ++i) {
      if (key_of(first, i) == place) {
        key_pieces[i] = new_key[piece];
        value_pieces[i] = new_value[piece];
      }
      float score = 0;
#pragma unroll
      for (int j = 0; j < 8; ++j) score += query[piece * 8 + j] * widen(key_pieces[i].elements[j]);
      score = lane_sum<team_lanes>(score);
      scores[i] = key_of(first, i) < end_key ? score : minus_infinity();
      largest = fmaxf(largest, scores[i]);
    }
    running.rescale(largest);
#pragma unroll
    for (int i = 0; i < keys_in_flight; ++i) running.add(scores[i], value_pieces[i]);
  }

  running.join_teams_of_warp();
  Partial& of_warp = warp_partials[threadIdx.x / 32];
  if (threadIdx.x % 32 < team_lanes) {
#pragma unroll
    for (int i = 0; i < 8; ++i) of_warp.sums[piece * 8 + i] = running.sums[i];
  }
  if (threadIdx.x % 32 == 0) {
    of_warp.largest = running.largest;
    of_warp.total = running.total;
  }
  __syncthreads();
  Joined joined = join(warp_partials, warps, column % HEAD_SIZE);

  if (splits > 1) {
    partials += head * gridDim.y;
    if (column < HEAD_SIZE) partials[split].sums[column] = joined.sum;
    if (column == 0) {
      partials[split].largest = joined.largest;
      partials[split].total = joined.total;
    }
    __threadfence();
    __syncthreads();
    if (column == 0) ends_last = atomicInc(arrivals + head, splits - 1) == splits - 1;  // The last wraps it to 0.
    __syncthreads();
    if (!ends_last) return;
    __threadfence();
    joined = join<const volatile Partial>(partials, splits, column % HEAD_SIZE);
  }
  if (column < HEAD_SIZE) out[column] = joined.sum / joined.total;
}
