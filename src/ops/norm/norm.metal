#include "common/quads.metal"
#include "common/team.metal"
#include "common/walk.metal"
#include "norm/arguments.h"

constant int input_type [[function_constant(0)]];
constant int weight_type [[function_constant(1)]];
constant int bias_type [[function_constant(2)]];
constant uint held_quads [[function_constant(3)]];

// The mean has two terms, because one float's error may be as large as the spread around it.
struct Centred {
  const device uchar* x;
  long start;
  long step;
  float scale;
  float mean;
  float mean_error;

  float at(long i) const { return (load_float(x, start + i * step, input_type) * scale - mean) - mean_error; }
};

struct Squares {
  Centred row;

  float at(long i) const { return row.at(i) * row.at(i); }
};

struct Sizes {
  Centred row;

  float at(long i) const { return fabs(row.at(i)); }
};

// Centres the row if it should be, and returns its variance plus epsilon, both at the row's scale.
inline float measure(Team team, thread Centred& row, constant NormArguments& arguments) {
  const float count = float(arguments.length);
  if (arguments.subtracts_mean != 0) {
    row.mean = accurate_sum(team, row, 0, arguments.length) / count;
    row.mean_error = accurate_sum(team, row, 0, arguments.length) / count;
  }
  const Squares squares = {row};
  return accurate_sum(team, squares, 0, arguments.length) / count + arguments.epsilon * row.scale * row.scale;
}

inline bool is_in_range(float variance) {
  return variance > 1e-30f && variance <= FLT_MAX;
}

inline void normalize_row(Team team, const device uchar* x, const device uchar* weight, const device uchar* bias,
                          device uchar* out, Offsets offsets, constant NormArguments& arguments) {
  const Centred plain = {x, offsets.of[0], arguments.step, 1.0f, 0.0f, 0.0f};
  Centred row = plain;
  float variance = measure(team, row, arguments);
  // Where the squares left the range of a float, a power of two brings the largest element near 1.
  if (!is_in_range(variance)) {
    const Sizes sizes = {plain};
    const float largest = fmax(fold<FloatMax>(team, sizes, 0, arguments.length), sqrt(arguments.epsilon));
    row = plain;
    row.scale = as_type<float>((254u - clamp(as_type<uint>(largest) >> 23, 1u, 253u)) << 23);
    variance = measure(team, row, arguments);
    if (variance == 0.0f && arguments.epsilon > 0.0f)
      variance = 1.0f;  // A constant row, beside which epsilon vanished.
  }

  const float factor = rsqrt(variance);
  for (long i = team.member; i < arguments.length; i += team.size) {
    float value = row.at(i) * factor;
    if (weight_type != no_type) value *= load_float(weight, offsets.of[1] + i * arguments.weight_step, weight_type);
    if (bias_type != no_type) value += load_float(bias, offsets.of[2] + i * arguments.bias_step, bias_type);
    store_float(out, offsets.of[3] + i * arguments.out_step, input_type, value);
  }
}

// One team for each row.
kernel void norm(const device uchar* x, const device uchar* weight, const device uchar* bias, device uchar* out,
                 constant Walk& walk, constant NormArguments& arguments, uint2 position [[thread_position_in_grid]],
                 uint2 group_size [[threads_per_threadgroup]]) {
  DECLARE_TEAM(team, position, group_size);
  normalize_row(team, x, weight, bias, out, offsets_at(walk, team.number), arguments);
}

// For dense rows that fit in a team's registers, and so are read once.
kernel void norm_held(const device uchar* x, const device uchar* weight, const device uchar* bias, device uchar* out,
                      constant Walk& walk, constant NormArguments& arguments,
                      uint2 position [[thread_position_in_grid]], uint2 group_size [[threads_per_threadgroup]]) {
  DECLARE_TEAM(team, position, group_size);
  const Offsets offsets = offsets_at(walk, team.number);
  const uint length = uint(arguments.length);
  float4 held[most_held_quads];
#pragma unroll
  for (uint i = 0; i < held_quads; ++i) {
    const uint first = 4 * (i * team.size + team.member);
    held[i] = first < length ? load_quad(x, offsets.of[0] + first, input_type) : float4(0.0f);
  }
  // The mean, and then its error, as in Centred.
  for (int term = 0; term < 2 * arguments.subtracts_mean; ++term) {
    float sum = 0;
#pragma unroll
    for (uint i = 0; i < held_quads; ++i) sum += sum_of(held[i]);
    const float mean = combine_members<FloatSum>(team, sum) / float(length);
#pragma unroll
    for (uint i = 0; i < held_quads; ++i) held[i] -= 4 * (i * team.size + team.member) < length ? mean : 0.0f;
  }
  float squares = 0;
#pragma unroll
  for (uint i = 0; i < held_quads; ++i) squares += sum_of(held[i] * held[i]);
  const float variance = combine_members<FloatSum>(team, squares) / float(length) + arguments.epsilon;
  if (!is_in_range(variance)) return normalize_row(team, x, weight, bias, out, offsets, arguments);

  const float factor = rsqrt(variance);
#pragma unroll
  for (uint i = 0; i < held_quads; ++i) {
    const uint first = 4 * (i * team.size + team.member);
    if (first >= length) continue;
    float4 quad = held[i] * factor;
    if (weight_type != no_type) quad *= load_quad(weight, offsets.of[1] + first, weight_type);
    if (bias_type != no_type) quad += load_quad(bias, offsets.of[2] + first, bias_type);
    store_quad(out, offsets.of[3] + first, input_type, quad);
  }
}
