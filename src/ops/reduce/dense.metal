// Sums and extremes of dense floating matrices, four elements to a load. reduce.metal takes everything else.
#include "common/quads.metal"
#include "common/team.metal"
#include "reduce/arguments.h"

constant int input_type [[function_constant(0)]];
constant int folding_code [[function_constant(1)]];

constant bool is_sum = folding_code == int(Folding::FloatSum);
constant bool is_min = folding_code == int(Folding::Min);

// Keys order as the floats do, with minus zero below zero, which `fmin` and `fmax` do not promise. It is its own
// inverse.
template <class Bits>
inline Bits key_of(Bits bits) {
  return bits ^ (bits >> 31 & INT_MAX);
}

// NaN wins.
struct DenseFold {
  using State = float;

  static float identity() { return is_sum ? 0.0f : is_min ? INFINITY : -INFINITY; }
  static float combine(float a, float b) {
    if (is_sum) return a + b;
    const bool is_less = key_of(as_type<int>(a)) < key_of(as_type<int>(b));
    return a != a || b != b ? NAN : is_less == is_min ? a : b;
  }
};

struct QuadFold {
  float4 sums;
  int4 keys;
  bool4 has_nan;

  void add(float4 quad, float scale) {
    if (is_sum) {
      sums = fma(quad, float4(scale), sums);
      return;
    }
    const int4 key = key_of(as_type<int4>(quad));
    keys = is_min ? min(keys, key) : max(keys, key);
    has_nan = has_nan || quad != quad;
  }
};

// Folds the quads from `first` on, `step` elements apart, for as long as `taken`, which grows by `takers`, is below
// `count`. Plain sums of short runs go into compensated ones.
inline float4 fold_quads(const device uchar* x, long first, long step, uint taken, uint takers, uint count,
                         float scale) {
  constexpr uint in_flight = 8;
  QuadFold fold = {float4(0.0f), int4(key_of(as_type<int>(DenseFold::identity()))), bool4(false)};
  Total totals[4] = {};
  for (uint batch = 1; taken + (in_flight - 1) * takers < count; ++batch, taken += in_flight * takers) {
    float4 quads[in_flight];
#pragma unroll
    for (uint i = 0; i < in_flight; ++i, first += step) quads[i] = load_quad(x, first, input_type);
#pragma unroll
    for (uint i = 0; i < in_flight; ++i) fold.add(quads[i], scale);
    if (!is_sum || batch % 8 != 0) continue;
#pragma unroll
    for (uint i = 0; i < 4; ++i) totals[i].add(fold.sums[i]);
    fold.sums = float4(0.0f);
  }
#pragma unroll 4
  for (; taken < count; taken += takers, first += step) fold.add(load_quad(x, first, input_type), scale);
  if (!is_sum) return select(as_type<float4>(key_of(fold.keys)), float4(NAN), fold.has_nan);
  return fold.sums + float4(totals[0].value, totals[1].value, totals[2].value, totals[3].value);
}

inline float fold_row(Team team, const device uchar* x, long first, uint quads, float scale) {
  const float4 quad = fold_quads(x, first + 4 * team.member, 4 * team.size, team.member, team.size, quads, scale);
  const float own = DenseFold::combine(DenseFold::combine(quad.x, quad.y), DenseFold::combine(quad.z, quad.w));
  return is_sum ? combine_members<FloatSum>(team, own) : combine_members<DenseFold>(team, own);
}

// One team for each part of each row.
kernel void reduce_rows(const device uchar* x, device uchar* out, constant DenseReduceArguments& arguments,
                        TEAM_PARAMETERS) {
  DECLARE_TEAM(team);
  const long begin = long(team.part) * arguments.part_length;
  const uint quads = uint(min(arguments.part_length, arguments.length - begin)) / 4;
  const long first = long(team.number) * arguments.matrix_step + begin;
  float result = fold_row(team, x, first, quads, 1.0f);
  // A mean may be finite where its sum is not. It then takes a second try.
  if (is_sum && arguments.divisor != 1.0f) {
    const bool overflowed = !isfinite(result) && arguments.divisor > 1.0f;
    result = overflowed ? fold_row(team, x, first, quads, 1.0f / arguments.divisor) : result / arguments.divisor;
  }
  if (team.member == 0)
    store_float(out, long(team.number) * arguments.parts + team.part, arguments.result_type, result);
}

// A group takes one part of 128 columns of one matrix. Its threads along y share out the rows.
kernel void reduce_columns(const device uchar* x, device uchar* out, constant DenseReduceArguments& arguments,
                           uint3 group [[threadgroup_position_in_grid]],
                           uint3 local [[thread_position_in_threadgroup]]) {
  threadgroup float4 states[column_sharers][32];
  threadgroup float4 shares[column_sharers][32];
  const long column = 4 * (long(group.x) * 32 + local.x);
  const long begin = long(group.y) * arguments.part_length;
  const uint count = column < arguments.columns ? uint(min(arguments.part_length, arguments.length - begin)) : 0;
  const long first = long(group.z) * arguments.matrix_step + (begin + local.y) * arguments.step + column;
  const long step = column_sharers * arguments.step;
  const float4 folded = fold_quads(x, first, step, local.y, column_sharers, count, 1.0f);
  states[local.y][local.x] = folded;
  // A mean may be finite where its sum is not, so each thread also leaves its share of the mean.
  const bool is_mean = is_sum && arguments.divisor > 1.0f;
  if (is_mean) {
    float4 share = folded / arguments.divisor;
    if (!all(isfinite(share)))
      share = fold_quads(x, first, step, local.y, column_sharers, count, 1.0f / arguments.divisor);
    shares[local.y][local.x] = share;
  }
  threadgroup_barrier(mem_flags::mem_threadgroup);
  const uint own = local.y * 32 + local.x;
  const long own_column = long(group.x) * 128 + own;
  if (own >= 128 || own_column >= arguments.columns) return;
  float result = DenseFold::identity();
  for (uint i = 0; i < column_sharers; ++i) result = DenseFold::combine(result, states[i][own / 4][own % 4]);
  if (is_sum && (isfinite(result) || !is_mean)) {
    result /= arguments.divisor;
  } else if (is_mean) {
    result = 0;
    for (uint i = 0; i < column_sharers; ++i) result += shares[i][own / 4][own % 4];
  }
  store_float(out, (long(group.z) * arguments.parts + group.y) * arguments.columns + own_column, arguments.result_type,
              result);
}
