// A score must be the same rounded number where it is the largest and where that is subtracted from it.
#pragma METAL fp contract(off)
#include "common/quads.metal"
#include "common/team.metal"
#include "common/walk.metal"
#include "norm/arguments.h"

constant int input_type [[function_constant(0)]];
constant int mask_type [[function_constant(1)]];
constant int result_type [[function_constant(2)]];
constant uint held_quads [[function_constant(3)]];

struct Scores {
  const device uchar* x;
  const device uchar* mask;
  long start;
  long mask_start;
  SoftmaxArguments arguments;

  float at(long i) const { return of(load_float(x, start + i * arguments.step, input_type), i); }

  float of(float element, long i) const {
    const float score = element * arguments.shrunk_scale;
    if (mask_type == no_type) return score;
    const float term = load_float(mask, mask_start + i * arguments.mask_step, mask_type);
    if (mask_type == type_bool) return term != 0.0f ? score : -INFINITY;
    return score + term * arguments.shrink;
  }
};

struct Exponentials {
  Scores scores;
  float largest;
  float stretch;

  float at(long i) const { return exp((scores.at(i) - largest) * stretch); }
};

// One team for each row.
kernel void softmax(const device uchar* x, const device uchar* mask, device uchar* out, constant Walk& walk,
                    constant SoftmaxArguments& arguments, TEAM_PARAMETERS) {
  DECLARE_TEAM(team);
  const Offsets offsets = offsets_at(walk, team.number);
  const long visible = min(offsets.of[3], arguments.length);
  const Scores scores = {x, mask, offsets.of[0], offsets.of[1], arguments};
  const float largest = fold<FloatMax>(team, scores, 0, visible);
  const Exponentials exponentials = {scores, largest == -INFINITY ? 0.0f : largest, 1.0f / arguments.shrink};
  const float total = accurate_sum(team, exponentials, 0, visible);
  const float factor = total == 0.0f ? 0.0f : arguments.gain / total;
  for (long i = team.member; i < arguments.length; i += team.size) {
    store_float(out, offsets.of[2] + i * arguments.out_step, result_type,
                i < visible ? exponentials.at(i) * factor : 0.0f);
  }
}

// For dense rows that fit in a team's registers, and so are read once.
kernel void softmax_held(const device uchar* x, const device uchar* mask, device uchar* out, constant Walk& walk,
                         constant SoftmaxArguments& arguments, TEAM_PARAMETERS) {
  DECLARE_TEAM(team);
  const Offsets offsets = offsets_at(walk, team.number);
  const uint length = uint(arguments.length);
  const uint visible = uint(clamp(offsets.of[3], 0l, arguments.length));
  const Scores scores = {x, mask, offsets.of[0], offsets.of[1], arguments};
  float4 held[most_held_quads];
#pragma unroll
  for (uint i = 0; i < held_quads; ++i) {
    const uint first = 4 * (i * team.size + team.member);
    held[i] = first < visible ? load_quad(x, offsets.of[0] + first, input_type) : float4(0.0f);
  }
  float largest = -INFINITY;
#pragma unroll
  for (uint i = 0; i < 4 * held_quads; ++i) {
    const uint index = 4 * (i / 4 * team.size + team.member) + i % 4;
    held[i / 4][i % 4] = index < visible ? scores.of(held[i / 4][i % 4], index) : -INFINITY;
    largest = fmax(largest, held[i / 4][i % 4]);
  }
  largest = combine_members<FloatMax>(team, largest);
  if (largest == -INFINITY) largest = 0.0f;
  const float stretch = 1.0f / arguments.shrink;
  float total = 0;
#pragma unroll
  for (uint i = 0; i < held_quads; ++i) {
    held[i] = exp((held[i] - largest) * stretch);
    total += sum_of(held[i]);
  }
  total = combine_members<FloatSum>(team, total);
  const float factor = total == 0.0f ? 0.0f : arguments.gain / total;
#pragma unroll
  for (uint i = 0; i < held_quads; ++i) {
    const uint first = 4 * (i * team.size + team.member);
    if (first < length) store_quad(out, offsets.of[2] + first, result_type, held[i] * factor);
  }
}
