#include "common/elements.metal"
#include "common/team.metal"
#include "common/walk.metal"
#include "reduce/arguments.h"

constant int input_type [[function_constant(0)]];
constant bool has_second [[function_constant(1)]];

// With a second input, which has the type of the first, sums are of the products of the two.
struct Row {
  const device uchar* x;
  const device uchar* second;
  long start;
  long step;
  long second_start;
  long second_step;
};

inline Row row_at(const device uchar* x, const device uchar* second, Offsets offsets,
                  constant ReduceArguments& arguments) {
  const Row row = {x, second, offsets.of[0], arguments.step, offsets.of[1], arguments.second_step};
  return row;
}

struct Floats {
  Row row;
  float scale;

  float at(long i) const {
    const float value = load_float(row.x, row.start + i * row.step, input_type) * scale;
    return has_second ? value * load_float(row.second, row.second_start + i * row.second_step, input_type) : value;
  }
};

struct Integers {
  Row row;

  long at(long i) const {
    const ulong value = ulong(load_integer(row.x, row.start + i * row.step, input_type));
    if (!has_second) return long(value);
    return long(value * ulong(load_integer(row.second, row.second_start + i * row.second_step, input_type)));
  }
};

// Inverting the keys turns a minimum into a maximum.
struct Keys {
  Row row;
  long inversion;

  long at(long i) const {
    return load_key(row.x, row.start + i * row.step, input_type, LONG_MAX ^ inversion) ^ inversion;
  }
};

struct Zeros {
  Row row;

  long at(long i) const { return long(load_float(row.x, row.start + i * row.step, input_type) == 0.0f); }
};

struct FloatProduct {
  using State = float;
  static float identity() { return 1.0f; }
  static float combine(float a, float b) { return a * b; }
};

struct IntegerSum {
  using State = long;
  static long identity() { return 0; }
  static long combine(long a, long b) { return long(ulong(a) + ulong(b)); }
};

struct IntegerProduct {
  using State = long;
  static long identity() { return 1; }
  static long combine(long a, long b) { return long(ulong(a) * ulong(b)); }
};

struct IntegerMax {
  using State = long;
  static long identity() { return LONG_MIN; }
  static long combine(long a, long b) { return max(a, b); }
};

// A mean may be finite where its sum is not.
inline float divided_sum(Team team, Row row, long begin, long end, float divisor) {
  const Floats floats = {row, 1.0f};
  const float sum = accurate_sum(team, floats, begin, end);
  if (isfinite(sum) || divisor <= 1.0f) return sum / divisor;
  const Floats shares = {row, 1.0f / divisor};
  return accurate_sum(team, shares, begin, end);
}

// Each team reduces one part of one row.
kernel void reduce(const device uchar* x, const device uchar* second, device uchar* out, constant Walk& walk,
                   constant ReduceArguments& arguments, TEAM_PARAMETERS) {
  DECLARE_TEAM(team);
  const Offsets offsets = offsets_at(walk, team.number);
  const Row row = row_at(x, second, offsets, arguments);
  const long begin = long(team.part) * arguments.part_length;
  const long end = min(begin + arguments.part_length, arguments.length);
  const long place = offsets.of[2] + long(team.part) * arguments.part_step;
  const int type = arguments.result_type;
  const Folding folding = arguments.folding;
  const bool stores = team.member == 0;

  if (folding == Folding::FloatSum) {
    const float sum = divided_sum(team, row, begin, end, arguments.divisor);
    if (stores) store_float(out, place, type, sum);
  } else if (!is_floating(input_type) && folding == Folding::IntegerSum) {
    const Integers integers = {row};
    const long sum = fold<IntegerSum>(team, integers, begin, end);
    if (stores && is_floating(type)) store_float(out, place, type, float(sum) / arguments.divisor);
    if (stores && !is_floating(type)) store_integer(out, place, type, sum);
  } else if (has_second) {
    return;
  } else if (is_floating(input_type) && folding == Folding::FloatProduct) {
    const Floats floats = {row, 1.0f};
    const float product = fold<FloatProduct>(team, floats, begin, end);
    if (stores) store_float(out, place, type, product);
  } else if (!is_floating(input_type) && folding == Folding::IntegerProduct) {
    const Integers integers = {row};
    const long product = fold<IntegerProduct>(team, integers, begin, end);
    if (stores) store_integer(out, place, type, product);
  } else if (folding == Folding::Min || folding == Folding::Max) {
    const Keys keys = {row, folding == Folding::Min ? -1l : 0l};
    const long key = fold<IntegerMax>(team, keys, begin, end) ^ keys.inversion;
    if (stores) store_key(out, place, input_type, key, LONG_MAX ^ keys.inversion);
  } else {
    const Zeros zeros = {row};
    const long count = fold<IntegerSum>(team, zeros, begin, end);
    if (stores) out[place] = uchar(folding == Folding::All ? count == 0 : count < end - begin);
  }
}

// A key and its index. In a second pass, the second input holds the indices that won the first.
struct Candidates {
  Keys keys;

  long2 at(long i) const {
    const long index = has_second ? load_as<long>(keys.row.second, keys.row.second_start + i) : i;
    const long key = keys.at(index);
    const bool is_minus_zero = is_floating(input_type) && (key ^ keys.inversion) == -1;
    return long2(is_minus_zero ? keys.inversion : key, index);
  }
};

struct FirstHighest {
  using State = long2;
  static long2 identity() { return long2(LONG_MIN, LONG_MAX); }
  static long2 combine(long2 a, long2 b) { return b.x > a.x || (b.x == a.x && b.y < a.y) ? b : a; }
};

// Each team finds the index of the extreme of one part of one row.
kernel void find_extreme(const device uchar* x, const device uchar* second, device uchar* out, constant Walk& walk,
                         constant ReduceArguments& arguments, TEAM_PARAMETERS) {
  DECLARE_TEAM(team);
  const Offsets offsets = offsets_at(walk, team.number);
  const Candidates candidates = {{row_at(x, second, offsets, arguments), arguments.folding == Folding::Min ? -1l : 0l}};
  const long begin = long(team.part) * arguments.part_length;
  const long2 best = fold<FirstHighest>(team, candidates, begin, min(begin + arguments.part_length, arguments.length));
  if (team.member != 0) return;
  store_integer(out, offsets.of[2] + long(team.part) * arguments.part_step, arguments.result_type, best.y);
}
