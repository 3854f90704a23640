// Draws from a row without sorting it. Each element has a key, which orders by logit and then by index. The cuts of
// top-k and top-p and the draw itself are each a search for the key at which the elements from the top down add up to
// enough.
#include "common/team.metal"
#include "common/walk.metal"
#include "sample/arguments.h"

constant uint held_keys = 4;

// NaN and plus infinity have the highest keys.
inline long key_of(float logit, uint index) {
  const int bits = logit == 0.0f ? 0 : as_type<int>(logit);
  const int rank = logit < INFINITY ? bits ^ (bits >> 31 & INT_MAX) : INT_MAX;
  return as_type<long>(int2(INT_MAX - int(index), rank));
}

inline float logit_of(long key) {
  const int rank = int(key >> 32);
  return as_type<float>(rank ^ (rank >> 31 & INT_MAX));
}

struct HighestKey {
  using State = long;
  static long identity() { return LONG_MIN; }
  static long combine(long a, long b) { return max(a, b); }
};

struct LowestKey {
  using State = long;
  static long identity() { return LONG_MAX; }
  static long combine(long a, long b) { return min(a, b); }
};

// What lies on each side of a cut.
struct Tally {
  float sum;
  long lowest_kept;
  long highest_dropped;
};

enum class Measure { Count, Weight };

// A thread holds its highest keys, and reads its share of the row again only for a cut below all of them.
struct Candidates {
  Team team;
  const device float* logits;
  uint length;
  float temperature;
  long held[held_keys];
  long highest;

  void hold_highest() {
#pragma unroll
    for (uint i = 0; i < held_keys; ++i) held[i] = LONG_MIN;
#pragma unroll 8
    for (uint index = team.member; index < length; index += team.size) {
      long key = key_of(logits[index], index);
#pragma unroll
      for (uint i = 0; i < held_keys; ++i) {
        const long higher = max(key, held[i]);
        key = min(key, held[i]);
        held[i] = higher;
      }
    }
    highest = combine_members<HighestKey>(team, held[0]);
  }

  void add(thread Tally& tally, long key, long cut, Measure measure) const {
    if (key < cut) {
      tally.highest_dropped = max(tally.highest_dropped, key);
      return;
    }
    tally.lowest_kept = min(tally.lowest_kept, key);
    tally.sum += measure == Measure::Count ? 1.0f : exp((logit_of(key) - logit_of(highest)) / temperature);
  }

  // The sum is the team's, and the keys are this thread's.
  Tally tally_from(long cut, Measure measure) const {
    Tally tally = {0.0f, LONG_MAX, LONG_MIN};
    if (held[held_keys - 1] < cut) {
#pragma unroll
      for (uint i = 0; i < held_keys; ++i) add(tally, held[i], cut, measure);
    } else {
#pragma unroll 8
      for (uint index = team.member; index < length; index += team.size)
        add(tally, key_of(logits[index], index), cut, measure);
    }
    tally.sum = combine_members<FloatSum>(team, tally.sum);
    return tally;
  }

  // The highest key from which on the sum reaches `target`, or else `low`. The cuts start near the top, where they cost
  // little.
  long search(long low, Measure measure, float target) const {
    long high = highest;
    for (ulong reach = 1ul << 53; low < high; reach = min(2 * reach, 1ul << 62)) {
      const Tally tally = tally_from(high - long(min((ulong(high) - ulong(low)) / 2, reach)), measure);
      if (tally.sum >= target) {
        low = combine_members<LowestKey>(team, tally.lowest_kept);
      } else {
        high = combine_members<HighestKey>(team, tally.highest_dropped);
      }
    }
    return low;
  }
};

// One team for each row. The walk's operand is the number of the row.
kernel void draw(const device float* logits, const device float* uniforms, device int* out, constant Walk& walk,
                 constant SampleArguments& arguments, TEAM_PARAMETERS) {
  DECLARE_TEAM(team);
  const long row = offsets_at(walk, team.number).of[0];
  const float uniform = uniforms[row];
  Candidates candidates = {team, logits + row * arguments.length, arguments.length, arguments.temperature};
  candidates.hold_highest();
  const float largest = logit_of(candidates.highest);
  int drawn = -1;
  if (isfinite(largest) && uniform >= 0.0f && uniform < 1.0f) {
    long cut = key_of(max(largest - float(sample_depth) * arguments.temperature, -FLT_MAX), INT_MAX);
    if (arguments.top_k < arguments.length) cut = candidates.search(cut, Measure::Count, float(arguments.top_k));
    Tally kept = candidates.tally_from(cut, Measure::Weight);
    cut = combine_members<LowestKey>(team, kept.lowest_kept);
    if (arguments.top_p < 1.0f) {
      cut = candidates.search(cut, Measure::Weight, arguments.top_p * kept.sum);
      kept = candidates.tally_from(cut, Measure::Weight);
    }
    // To exceed a number is to reach the next one.
    const float target = as_type<float>(as_type<int>(fabs(uniform) * kept.sum) + 1);
    drawn = INT_MAX - int(candidates.search(cut, Measure::Weight, target) & INT_MAX);
  }
  if (team.member == 0) out[row] = drawn;
}
