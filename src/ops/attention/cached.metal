// A score must be the same rounded number where it is the largest and where that is subtracted from it.
#pragma METAL fp contract(off)
#include <metal_stdlib>

#include "attention/arguments.h"
using namespace metal;

constant uint max_head_size = 256;

// The token's place in the cache, or the capacity if it has none.
inline uint place_of(uint token, int first_position, uint capacity) {
  return first_position < 0 ? capacity : min(uint(first_position) + token, capacity);
}

inline float2 rotated(const device float* pair, uint distance, const device float* cos_and_sin) {
  const float a = pair[0];
  const float b = pair[distance];
  return float2(a * cos_and_sin[0] - b * cos_and_sin[1], a * cos_and_sin[1] + b * cos_and_sin[0]);
}

// One thread per pair, head and token. The query heads come first, then the key and value heads.
template <class T>
kernel void rotate_and_store(const device float* queries, const device float* keys, const device float* values,
                             const device int* position, const device float* rope_table, device T* key_cache,
                             device T* value_cache, device float* rotated_queries,
                             constant AttentionArguments& arguments, uint3 index [[thread_position_in_grid]]) {
  const ulong token = index.z;
  const uint place = place_of(index.z, *position, arguments.capacity);
  if (place == arguments.capacity) return;
  const uint head_size = arguments.head_size;
  const uint element = index.x * arguments.pair_step;
  const uint distance = arguments.pair_distance;
  const device float* angle = rope_table + ulong(place) * head_size + 2 * index.x;

  if (index.y < arguments.heads) {
    const uint column = index.y * head_size + element;
    const float2 pair = rotated(queries + token * arguments.query_stride + column, distance, angle);
    device float* target = rotated_queries + token * arguments.heads * head_size + column;
    target[0] = pair.x;
    target[distance] = pair.y;
    return;
  }
  const uint head = index.y - arguments.heads;
  const uint column = head * head_size + element;
  const float2 pair = rotated(keys + token * arguments.key_stride + column, distance, angle);
  const device float* value = values + token * arguments.value_stride + column;
  const ulong target = (ulong(head) * arguments.capacity + place) * head_size + element;
  key_cache[target] = T(pair.x);
  key_cache[target + distance] = T(pair.y);
  value_cache[target] = T(value[0]);
  value_cache[target + distance] = T(value[distance]);
}

// One SIMD group per head and token, with a running softmax over 32 keys at a time. Each lane scores one key, then
// sums its own columns of the values.
template <class T>
kernel void attend(const device float* rotated_queries, const device int* position, const device T* key_cache,
                   const device T* value_cache, device float* out, constant AttentionArguments& arguments,
                   uint2 group [[threadgroup_position_in_grid]], uint lane [[thread_index_in_simdgroup]]) {
  threadgroup float weights[32];
  const uint head_size = arguments.head_size;
  const ulong head_start = (ulong(group.y) * arguments.heads + group.x) * head_size;
  const uint place = place_of(group.y, *position, arguments.capacity);
  if (place == arguments.capacity) {
    for (uint column = lane; column < head_size; column += 32) out[head_start + column] = NAN;
    return;
  }
  const device float* query = rotated_queries + head_start;
  const ulong cache_start = ulong(group.x / (arguments.heads / arguments.kv_heads)) * arguments.capacity * head_size;
  const float scale = rsqrt(float(head_size));

  float largest = -FLT_MAX;
  float total = 0;
  float sums[max_head_size / 32] = {};
  for (uint first = 0; first <= place; first += 32) {
    const uint count = min(32u, place + 1 - first);
    const ulong tile_start = cache_start + ulong(first) * head_size;
    float score = -INFINITY;
    if (lane < count) {
      const device T* key = key_cache + tile_start + lane * head_size;
      score = 0;
      for (uint column = 0; column < head_size; ++column) score = fma(query[column], float(key[column]), score);
      score *= scale;
    }
    const float new_largest = max(largest, simd_max(score));
    const float correction = exp(largest - new_largest);
    const float weight = exp(score - new_largest);
    largest = new_largest;
    total = total * correction + simd_sum(weight);

    weights[lane] = weight;
    simdgroup_barrier(mem_flags::mem_threadgroup);
    for (uint i = 0; i < max_head_size / 32 && lane + 32 * i < head_size; ++i) {
      const device T* value = value_cache + tile_start + lane + 32 * i;
      sums[i] *= correction;
      for (uint key = 0; key < count; ++key) sums[i] = fma(weights[key], float(value[key * head_size]), sums[i]);
    }
    simdgroup_barrier(mem_flags::mem_threadgroup);
  }
  for (uint i = 0; i < max_head_size / 32 && lane + 32 * i < head_size; ++i) {
    out[head_start + lane + 32 * i] = sums[i] / total;
  }
}

template [[host_name("rotate_and_store_float16")]] kernel decltype(rotate_and_store<half>) rotate_and_store<half>;
template [[host_name("rotate_and_store_float32")]] kernel decltype(rotate_and_store<float>) rotate_and_store<float>;
template [[host_name("attend_float16")]] kernel decltype(attend<half>) attend<half>;
template [[host_name("attend_float32")]] kernel decltype(attend<float>) attend<float>;
