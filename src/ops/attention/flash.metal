// Attention with a running softmax, so that no score is written to memory. Each SIMD group takes 8 queries.
//
// A score must be the same rounded number where it is the largest and where that is subtracted from it.
#pragma METAL fp contract(off)
#include "attention/flash_arguments.h"
#include "common/elements.metal"
#include "common/tiles.metal"
#include "common/walk.metal"

constant uint head_size [[function_constant(0)]];
constant uint value_size [[function_constant(1)]];
constant int query_type [[function_constant(2)]];  // The result's too.
constant int mask_type [[function_constant(3)]];
constant bool has_position [[function_constant(4)]];

enum { group_queries = flash_threads / 4, most_matrices = flash_most_columns / 8, pitch = flash_most_columns + 8 };

// Rows from `count` on may hold anything, and a weight of zero would not hide a NaN.
template <class T>
inline void load_rows(threadgroup T* tile, uint rows, const device T* first, MatrixSteps steps, int count, uint size,
                      uint thread_index) {
  const uint padded = (size + 7) / 8 * 8;
  for (uint i = thread_index; i < rows * padded; i += flash_threads) {
    const uint row = i / padded;
    const uint column = i % padded;
    const bool is_inside = int(row) < count && column < size;
    tile[row * pitch + column] = is_inside ? first[long(row) * steps.row + long(column) * steps.column] : T(0.0f);
  }
}

inline float masked(float score, const device uchar* mask, long index, float shrink) {
  if (mask_type == no_type) return score;
  const float term = load_float(mask, index, mask_type);
  if (mask_type == type_bool) return term != 0.0f ? score : -INFINITY;
  return score + term * shrink;
}

// Four lanes share a row of a matrix.
inline float row_max(float value) {
  value = fmax(value, simd_shuffle_xor(value, 1));
  return fmax(value, simd_shuffle_xor(value, 8));
}

inline float row_sum(float value) {
  value += simd_shuffle_xor(value, 1);
  return value + simd_shuffle_xor(value, 8);
}

template <class T>
kernel void flash(const device uchar* queries, const device T* keys, const device T* values, const device uchar* mask,
                  const device int* position, device uchar* out, constant Walk& walk,
                  constant FlashArguments& arguments, uint group [[threadgroup_position_in_grid]],
                  uint thread_index [[thread_index_in_threadgroup]]) {
  enum { tile_keys = 64 / sizeof(T) };
  threadgroup T key_tile[tile_keys * pitch];
  threadgroup T value_tile[tile_keys * pitch];
  // Keeps the small weights of a long row from being subnormal in float16.
  const float gain = is_same_v<T, half> ? 32768.0f : 1.0f;
  const float stretch = 1.0f / arguments.shrink;
  const Offsets offsets = offsets_at(walk, group % arguments.heads);
  const int first_query = ((arguments.queries - 1) / group_queries - int(group / arguments.heads)) * group_queries;
  const uint2 place = place_in_matrix(thread_index % 32);
  const int query = first_query + int(thread_index / 32 * 8 + place.y);
  const int start = has_position ? int(min(uint(*position), uint(arguments.keys))) : 0;
  const int reach = arguments.visible_to_first + start;
  const int visible = query < arguments.queries ? min(reach + query, arguments.keys) : 0;
  const int end_key = min(reach + min(first_query + group_queries, arguments.queries) - 1, arguments.keys);

  simdgroup_matrix<T, 8, 8> own_queries[most_matrices];
  simdgroup_float8x8 sums[most_matrices];
#pragma unroll
  for (uint i = 0; i < 2 * most_matrices; ++i) {
    const uint column = i / 2 * 8 + place.x + i % 2;
    const long index =
        offsets.of[0] + long(query) * arguments.query_steps.row + long(column) * arguments.query_steps.column;
    const bool is_inside = query < arguments.queries && column < head_size;
    own_queries[i / 2].thread_elements()[i % 2] = T(is_inside ? load_float(queries, index, query_type) : 0.0f);
    sums[i / 2].thread_elements()[i % 2] = 0.0f;
  }

  float largest = -FLT_MAX;
  float total = 0;
  for (int first_key = 0; first_key < end_key; first_key += tile_keys) {
    threadgroup_barrier(mem_flags::mem_threadgroup);
    load_rows(key_tile, tile_keys, keys + offsets.of[1] + long(first_key) * arguments.key_steps.row,
              arguments.key_steps, end_key - first_key, head_size, thread_index);
    load_rows(value_tile, tile_keys, values + offsets.of[2] + long(first_key) * arguments.value_steps.row,
              arguments.value_steps, end_key - first_key, value_size, thread_index);
    threadgroup_barrier(mem_flags::mem_threadgroup);

    float scores[tile_keys / 4];
    float new_largest = largest;
#pragma unroll
    for (uint k = 0; k < tile_keys / 8; ++k) {
      simdgroup_float8x8 products = zero_matrix();
#pragma unroll
      for (uint i = 0; i < (head_size + 7) / 8; ++i) {
        simdgroup_matrix<T, 8, 8> eight_keys;
        simdgroup_load(eight_keys, key_tile + k * 8 * pitch + i * 8, pitch, ulong2(0, 0), true);
        simdgroup_multiply_accumulate(products, own_queries[i], eight_keys, products);
      }
#pragma unroll
      for (uint i = 0; i < 2; ++i) {
        const int key = first_key + int(k * 8 + place.x + i);
        const long index =
            offsets.of[4] + long(query) * arguments.mask_steps.row + long(key) * arguments.mask_steps.column;
        const float score = products.thread_elements()[i] * arguments.shrunk_scale;
        scores[2 * k + i] = key < visible ? masked(score, mask, index, arguments.shrink) : -INFINITY;
        new_largest = fmax(new_largest, scores[2 * k + i]);
      }
    }
    new_largest = row_max(new_largest);
    const float correction = exp((largest - new_largest) * stretch);
    largest = new_largest;
    total *= correction;
#pragma unroll
    for (uint i = 0; i < (value_size + 7) / 8 * 2; ++i) sums[i / 2].thread_elements()[i % 2] *= correction;

#pragma unroll
    for (uint k = 0; k < tile_keys / 8; ++k) {
      simdgroup_matrix<T, 8, 8> weights;
#pragma unroll
      for (uint i = 0; i < 2; ++i) {
        const float weight = exp((scores[2 * k + i] - largest) * stretch) * gain;
        total += weight;
        weights.thread_elements()[i] = T(weight);
      }
#pragma unroll
      for (uint i = 0; i < (value_size + 7) / 8; ++i) {
        simdgroup_matrix<T, 8, 8> eight_values;
        simdgroup_load(eight_values, value_tile + k * 8 * pitch + i * 8, pitch);
        simdgroup_multiply_accumulate(sums[i], weights, eight_values, sums[i]);
      }
    }
  }

  total = row_sum(total);
  float factor = total == 0.0f ? 0.0f : 1.0f / total;
  if (has_position && start + query >= arguments.keys) factor = NAN;
#pragma unroll
  for (uint i = 0; i < (value_size + 7) / 8 * 2; ++i) {
    const uint column = i / 2 * 8 + place.x + i % 2;
    if (query >= arguments.queries || column >= value_size) continue;
    const long index =
        offsets.of[3] + long(query) * arguments.out_steps.row + long(column) * arguments.out_steps.column;
    store_float(out, index, query_type, sums[i / 2].thread_elements()[i % 2] * factor);
  }
}

template [[host_name("flash_float16")]] kernel decltype(flash<half>) flash<half>;
template [[host_name("flash_bfloat16")]] kernel decltype(flash<bfloat>) flash<bfloat>;
template [[host_name("flash_float32")]] kernel decltype(flash<float>) flash<float>;
