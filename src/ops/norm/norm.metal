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
                 constant Walk& walk, constant NormArguments& arguments, TEAM_PARAMETERS) {
  DECLARE_TEAM(team);
  normalize_row(team, x, weight, bias, out, offsets_at(walk, team.number), arguments);
}

// For dense rows that fit in a team's registers, and so are read once.
[[max_total_threads_per_threadgroup(1024)]] kernel void norm_held(const device uchar* x, const device uchar* weight,
                                                                  const device uchar* bias, device uchar* out,
                                                                  constant Walk& walk,
                                                                  constant NormArguments& arguments, TEAM_PARAMETERS) {
  DECLARE_TEAM(team);
  const Offsets offsets = offsets_at(walk, team.number);
  const uint length = uint(arguments.length);
  float4 held[most_held_quads];
#pragma unroll
  for (uint i = 0; i < held_quads; ++i) {
    const uint first = 4 * (i * team.size + team.member);
    held[i] = first < length ? load_quad(x, offsets.of[0] + first, input_type) : float4(0.0f);
  }
  const float share = 1.0f / float(length);
  float error = 0;  // Of the mean, as in Centred.
  if (arguments.subtracts_mean != 0) {
    float4 sums = float4(0.0f);
#pragma unroll
    for (uint i = 0; i < held_quads; ++i) sums += held[i];
    const float mean = combine_members<FloatSum>(team, sum_of(sums)) * share;
    sums = float4(0.0f);
#pragma unroll
    for (uint i = 0; i < held_quads; ++i) sums += held[i] -= 4 * (i * team.size + team.member) < length ? mean : 0.0f;
    error = combine_members<FloatSum>(team, sum_of(sums)) * share;
  }
  float4 squares = float4(0.0f);
#pragma unroll
  for (uint i = 0; i < held_quads; ++i) squares = fma(held[i], held[i], squares);
  const float mean_square = combine_members<FloatSum>(team, sum_of(squares)) * share;
  const float variance = fma(-error, error, mean_square) + arguments.epsilon;
  if (!is_in_range(variance) || 4 * error * error > mean_square)
    return normalize_row(team, x, weight, bias, out, offsets, arguments);

  const float factor = rsqrt(variance);
  // All loads come before the first store, which they could not pass.
#pragma unroll
  for (uint i = 0; i < held_quads; ++i) {
    const uint first = min(4 * (i * team.size + team.member), length - 4);
    held[i] = fma(held[i], float4(factor), float4(-error * factor));
    if (weight_type != no_type) held[i] *= load_quad(weight, offsets.of[1] + first, weight_type);
    if (bias_type != no_type) held[i] += load_quad(bias, offsets.of[2] + first, bias_type);
  }
#pragma unroll
  for (uint i = 0; i < held_quads; ++i) {
    const uint first = 4 * (i * team.size + team.member);
    if (first < length) store_quad(out, offsets.of[3] + first, input_type, held[i]);
  }
}
