#include "common/group_reduce.metal"

// In a second pass, the items of a row are the winners of the first.
constant bool from_candidates [[function_constant(0)]];

// Keys order as the floats do, with NaN above everything and both zeros equal. None is 0.
inline uint key_of(float value) {
  const uint bits = as_type<uint>(value);
  const uint magnitude = bits & 0x7fffffffu;
  if (magnitude > 0x7f800000u) return 0xffffffffu;
  return bits == magnitude ? 0x80000000u + magnitude : 0x80000000u - magnitude;
}

// Each group finds the winner of `items_per_group` items of one row.
kernel void argmax(const device float* x, const device uint* candidates, device uint* winners, constant uint& columns,
                   constant uint& items, constant uint& items_per_group, uint2 group [[threadgroup_position_in_grid]],
                   uint2 groups [[threadgroups_per_grid]], uint thread_index [[thread_index_in_threadgroup]]) {
  threadgroup uint scratch[reduction_simd_groups];
  const ulong row = group.y;
  const uint end = min(items, (group.x + 1) * items_per_group);
  uint best_key = 0;
  uint best_column = 0;
  for (uint item = group.x * items_per_group + thread_index; item < end; item += reduction_threads) {
    const uint column = from_candidates ? candidates[row * items + item] : item;
    const uint key = key_of(x[row * columns + column]);
    if (key > best_key) {
      best_key = key;
      best_column = column;
    }
  }
  const uint top_key = group_max(best_key, scratch, thread_index);
  const uint first_column = ~group_max(best_key == top_key ? ~best_column : 0u, scratch, thread_index);
  if (thread_index == 0) winners[row * groups.x + group.x] = first_column;
}
