// Sums and extremes of dense floating matrices, four elements to a load. reduce.metal takes everything else.
#include "common/quads.metal"
#include "common/team.metal"
#include "reduce/arguments.h"

constant int input_type [[function_constant(0)]];
constant int folding_code [[function_constant(1)]];

constant bool is_sum = folding_code == int(Folding::FloatSum);
constant bool is_min = folding_code == int(Folding::Min);

// The state of a fold is the bits of a sum, or a key. Keys order as the elements do, or in reverse for a minimum, and
// NaN has the highest.
struct DenseFold {
  using State = int;

  static int identity() { return is_sum ? 0 : INT_MIN; }
  static int combine(int a, int b) { return is_sum ? as_type<int>(as_type<float>(a) + as_type<float>(b)) : max(a, b); }

  static int4 keys_of(float4 quad) {
    const int4 bits = as_type<int4>(quad);
    const int4 keys = bits ^ (bits >> 31 & INT_MAX);
    return select(is_min ? ~keys : keys, int4(INT_MAX), isnan(quad));
  }

  static float result_of(int state) {
    if (is_sum) return as_type<float>(state);
    const int key = is_min ? ~state : state;
    return state == INT_MAX ? NAN : as_type<float>(key ^ (key >> 31 & INT_MAX));
  }
};

// Folds `count` quads, which lie `step` elements apart. Plain sums of short runs go into compensated ones.
inline int4 fold_quads(const device uchar* x, long index, long step, uint count, float scale) {
  constexpr uint in_flight = 8;
  int4 keys = int4(INT_MIN);
  float4 sums = float4(0.0f);
  Total totals[4] = {};
  for (uint first = 0; first < count; first += in_flight, index += in_flight * step) {
    // Beyond the end, the first quad is read again, which changes no extreme.
    float4 quads[in_flight];
#pragma unroll
    for (uint i = 0; i < in_flight; ++i)
      quads[i] = load_quad(x, first + i < count ? index + i * step : index, input_type);
#pragma unroll
    for (uint i = 0; i < in_flight; ++i) {
      if (!is_sum) keys = max(keys, DenseFold::keys_of(quads[i]));
      if (is_sum && first + i < count) sums += quads[i] * scale;
    }
    if (!is_sum || ((first + in_flight) % 64 != 0 && first + in_flight < count)) continue;
#pragma unroll
    for (uint i = 0; i < 4; ++i) totals[i].add(sums[i]);
    sums = float4(0.0f);
  }
  return is_sum ? as_type<int4>(float4(totals[0].value, totals[1].value, totals[2].value, totals[3].value)) : keys;
}

// How many of `count` items go to `member`, if they are dealt out to `size`.
inline uint share_of(long count, uint member, uint size) {
  return (uint(count) + size - 1 - member) / size;
}

// One team for each part of each row.
kernel void reduce_rows(const device uchar* x, device uchar* out, constant DenseReduceArguments& arguments,
                        uint2 position [[thread_position_in_grid]], uint2 group_size [[threads_per_threadgroup]]) {
  DECLARE_TEAM(team, position, group_size);
  const long begin = long(position.y) * arguments.part_length;
  const uint count = share_of(min(arguments.part_length, arguments.length - begin) / 4, team.member, team.size);
  const long first = long(team.number) * arguments.matrix_step + begin + 4 * team.member;
  // A mean may be finite where its sum is not. It then takes a second try.
  float result = 0;
  for (uint tries = 0; tries < 2; ++tries) {
    const int4 quad = fold_quads(x, first, 4 * team.size, count, tries == 0 ? 1.0f : 1.0f / arguments.divisor);
    const int own = DenseFold::combine(DenseFold::combine(quad.x, quad.y), DenseFold::combine(quad.z, quad.w));
    result = DenseFold::result_of(combine_members<DenseFold>(team, own));
    if (!is_sum || tries == 1) break;
    result /= arguments.divisor;
    if (isfinite(result) || arguments.divisor <= 1.0f) break;
  }
  if (team.member == 0)
    store_float(out, long(team.number) * arguments.parts + position.y, arguments.result_type, result);
}

// A group takes one part of 128 columns of one matrix. Its threads along y share out the rows.
kernel void reduce_columns(const device uchar* x, device uchar* out, constant DenseReduceArguments& arguments,
                           uint3 group [[threadgroup_position_in_grid]],
                           uint3 local [[thread_position_in_threadgroup]]) {
  threadgroup int4 states[column_sharers][32];
  threadgroup float4 shares[column_sharers][32];
  const long column = 4 * (long(group.x) * 32 + local.x);
  const long begin = long(group.y) * arguments.part_length;
  const uint count = column < arguments.columns
                         ? share_of(min(arguments.part_length, arguments.length - begin), local.y, column_sharers)
                         : 0;
  const long first = long(group.z) * arguments.matrix_step + (begin + local.y) * arguments.step + column;
  const int4 folded = fold_quads(x, first, column_sharers * arguments.step, count, 1.0f);
  states[local.y][local.x] = folded;
  // A mean may be finite where its sum is not, so each thread also leaves its share of the mean.
  const bool is_mean = is_sum && arguments.divisor > 1.0f;
  if (is_mean) {
    float4 share = as_type<float4>(folded) / arguments.divisor;
    if (!all(isfinite(share)))
      share = as_type<float4>(fold_quads(x, first, column_sharers * arguments.step, count, 1.0f / arguments.divisor));
    shares[local.y][local.x] = share;
  }
  threadgroup_barrier(mem_flags::mem_threadgroup);
  const uint own = local.y * 32 + local.x;
  const long own_column = long(group.x) * 128 + own;
  if (own >= 128 || own_column >= arguments.columns) return;
  int state = DenseFold::identity();
  for (uint i = 0; i < column_sharers; ++i) state = DenseFold::combine(state, states[i][own / 4][own % 4]);
  float result = DenseFold::result_of(state);
  if (is_mean && isfinite(result)) {
    result /= arguments.divisor;
  } else if (is_mean) {
    result = 0;
    for (uint i = 0; i < column_sharers; ++i) result += shares[i][own / 4][own % 4];
  }
  store_float(out, (long(group.z) * arguments.parts + group.y) * arguments.columns + own_column, arguments.result_type,
              result);
}
