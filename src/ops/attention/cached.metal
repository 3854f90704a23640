// A score must be the same rounded number where it is the largest and where that is subtracted from it.
#pragma METAL fp contract(off)
#include <metal_stdlib>

#include "attention/arguments.h"
using namespace metal;

constant uint max_head_size = 256;
constant uint lane_columns = max_head_size / 32;

// Whether `attend` does the work of `rotate_and_store` too, as it can for one token.
constant bool takes_new_token [[function_constant(0)]];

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

// A softmax over the keys that one SIMD group has seen. Each lane has its own columns of the weighted values.
struct RunningSoftmax {
  float largest;
  float total;
  float sums[lane_columns];

  // Each lane scores one of `count` keys. `weights` is this SIMD group's own.
  template <class Rows>
  void add(const threadgroup float* query, Rows keys, Rows values, uint count, uint head_size,
           threadgroup float* weights, uint lane) {
    float score = -INFINITY;
    if (lane < count) {
      score = 0;
      for (uint column = 0; column < head_size; ++column)
        score = fma(query[column], float(keys[lane * head_size + column]), score);
      score *= rsqrt(float(head_size));
    }
    const float new_largest = max(largest, simd_max(score));
    const float correction = exp(largest - new_largest);
    const float weight = exp(score - new_largest);
    largest = new_largest;
    total = total * correction + simd_sum(weight);

    weights[lane] = weight;
    simdgroup_barrier(mem_flags::mem_threadgroup);
#pragma unroll
    for (uint i = 0; i < lane_columns; ++i) {
      const uint column = lane + 32 * i;
      if (column >= head_size) break;
      sums[i] *= correction;
      for (uint key = 0; key < count; ++key)
        sums[i] = fma(weights[key], float(values[key * head_size + column]), sums[i]);
    }
    simdgroup_barrier(mem_flags::mem_threadgroup);
  }
};

// A group for each head and token, whose SIMD groups share out the keys in runs of 32.
template <class T>
kernel void attend(const device float* queries, const device float* keys, const device float* values,
                   const device int* position, const device float* rope_table, device T* key_cache,
                   device T* value_cache, device float* out, constant AttentionArguments& arguments,
                   uint2 group [[threadgroup_position_in_grid]], uint lane [[thread_index_in_simdgroup]],
                   uint simd_group [[simdgroup_index_in_threadgroup]],
                   uint simd_groups [[simdgroups_per_threadgroup]]) {
  threadgroup float query[max_head_size];
  threadgroup T new_key[max_head_size];
  threadgroup T new_value[max_head_size];
  threadgroup float weights[most_attending_groups][32];
  threadgroup float2 largest_and_total[most_attending_groups];
  threadgroup float sums[most_attending_groups][max_head_size];
  const uint head_size = arguments.head_size;
  const uint member = 32 * simd_group + lane;
  const ulong head_start = (ulong(group.y) * arguments.heads + group.x) * head_size;
  const uint place = place_of(group.y, *position, arguments.capacity);
  if (place == arguments.capacity) {
    for (uint column = member; column < head_size; column += 32 * simd_groups) out[head_start + column] = NAN;
    return;
  }
  const uint sharers = arguments.heads / arguments.kv_heads;
  const uint kv_start = group.x / sharers * head_size;
  key_cache += ulong(kv_start) * arguments.capacity;
  value_cache += ulong(kv_start) * arguments.capacity;

  for (uint pair = member; pair < head_size / 2; pair += 32 * simd_groups) {
    const uint distance = arguments.pair_distance;
    const uint2 columns = uint2(0, distance) + pair * arguments.pair_step;
    const device float* source = queries + head_start + columns.x;
    const device float* angle = rope_table + ulong(place) * head_size + 2 * pair;
    const float2 query_pair = takes_new_token ? rotated(source, distance, angle) : float2(source[0], source[distance]);
    query[columns.x] = query_pair.x;
    query[columns.y] = query_pair.y;
    if (!takes_new_token) continue;
    const float2 key_pair = rotated(keys + kv_start + columns.x, distance, angle);
    for (uint i = 0; i < 2; ++i) {
      new_key[columns[i]] = T(key_pair[i]);
      new_value[columns[i]] = T(values[kv_start + columns[i]]);
      if (group.x % sharers != 0) continue;
      key_cache[ulong(place) * head_size + columns[i]] = new_key[columns[i]];
      value_cache[ulong(place) * head_size + columns[i]] = new_value[columns[i]];
    }
  }
  threadgroup_barrier(mem_flags::mem_threadgroup);

  // Another group may be writing the new key and value, so each takes them from its own memory.
  RunningSoftmax running = {-FLT_MAX};
  const uint cached = takes_new_token ? place : place + 1;
  if (takes_new_token && simd_group == simd_groups - 1)
    running.add(query, &new_key[0], &new_value[0], 1, head_size, weights[simd_group], lane);
  for (uint first = 32 * simd_group; first < cached; first += 32 * simd_groups) {
    const ulong start = ulong(first) * head_size;
    running.add(query, key_cache + start, value_cache + start, min(32u, cached - first), head_size, weights[simd_group],
                lane);
  }
  if (lane == 0) largest_and_total[simd_group] = float2(running.largest, running.total);
#pragma unroll
  for (uint i = 0; i < lane_columns; ++i) sums[simd_group][lane + 32 * i] = running.sums[i];
  threadgroup_barrier(mem_flags::mem_threadgroup);

  float largest = -FLT_MAX;
  for (uint i = 0; i < simd_groups; ++i) largest = max(largest, largest_and_total[i].x);
  for (uint column = member; column < head_size; column += 32 * simd_groups) {
    float2 sum_and_total = float2(0.0f);
    for (uint i = 0; i < simd_groups; ++i)
      sum_and_total += exp(largest_and_total[i].x - largest) * float2(sums[i][column], largest_and_total[i].y);
    out[head_start + column] = sum_and_total.x / sum_and_total.y;
  }
}

template [[host_name("rotate_and_store_float16")]] kernel decltype(rotate_and_store<half>) rotate_and_store<half>;
template [[host_name("rotate_and_store_float32")]] kernel decltype(rotate_and_store<float>) rotate_and_store<float>;
template [[host_name("attend_float16")]] kernel decltype(attend<half>) attend<half>;
template [[host_name("attend_float32")]] kernel decltype(attend<float>) attend<float>;
