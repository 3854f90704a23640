// A score must be the same rounded number where it is the largest and where that is subtracted from it.
#pragma METAL fp contract(off)
#include "common/elements.metal"
#include "common/team.metal"
#include "common/walk.metal"
#include "norm/arguments.h"

constant int input_type [[function_constant(0)]];
constant int mask_type [[function_constant(1)]];
constant int result_type [[function_constant(2)]];

struct Scores {
  const device uchar* x;
  const device uchar* mask;
  long start;
  long mask_start;
  SoftmaxArguments arguments;

  float at(long i) const {
    const float score = load_float(x, start + i * arguments.step, input_type) * arguments.shrunk_scale;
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
                    constant SoftmaxArguments& arguments, uint2 position [[thread_position_in_grid]],
                    uint2 group_size [[threads_per_threadgroup]]) {
  DECLARE_TEAM(team, position, group_size);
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
