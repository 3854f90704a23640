#include "common/elements.metal"
#include "common/team.metal"
#include "common/walk.metal"
#include "norm/arguments.h"

constant int input_type [[function_constant(0)]];
constant int weight_type [[function_constant(1)]];
constant int bias_type [[function_constant(2)]];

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

// One team for each row.
kernel void norm(const device uchar* x, const device uchar* weight, const device uchar* bias, device uchar* out,
                 constant Walk& walk, constant NormArguments& arguments, uint2 position [[thread_position_in_grid]],
                 uint2 group_size [[threads_per_threadgroup]]) {
  DECLARE_TEAM(team, position, group_size);
  const Offsets offsets = offsets_at(walk, team.number);
  const Centred plain = {x, offsets.of[0], arguments.step, 1.0f, 0.0f, 0.0f};
  Centred row = plain;
  float variance = measure(team, row, arguments);
  // Where the squares left the range of a float, a power of two brings the largest element near 1.
  if (!(variance > 1e-30f && variance <= FLT_MAX)) {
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
