// Sums and extremes of float32. Short runs are folded in vectors, and their results in double, which can neither
// overflow nor drift.
#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <vector>

#include "backend/cpu/cpu_backend.h"
#include "ops/common/highway.h"
#include "ops/common/tuned.h"
#include "ops/reduce/dense.h"
#include "support/arithmetic.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/reduce/dense_cpu.cpp"
#include <hwy/foreach_target.h>

#include "ops/common/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace anymetal::ops::HWY_NAMESPACE {
namespace {

HWY_INLINE Floats stream_floats(const float* source) {
  prefetch_ahead(source);
  return load_floats(source);
}

struct Sum {
  static constexpr double identity = 0;
  static HWY_INLINE Floats combine(Floats a, Floats b) { return hn::Add(a, b); }
  static HWY_INLINE double combine(double a, double b) { return a + b; }
  static HWY_INLINE double of_lanes(Floats states) { return sum_of(states); }
};

/// NaN wins, and minus zero is below zero.
template <bool is_min>
struct Extreme {
  static constexpr double identity = (is_min ? 1 : -1) * std::numeric_limits<double>::infinity();

  /// Equal numbers differ at most in the sign of a zero, and no `or` with the bits of a NaN is a number.
  static HWY_INLINE Floats combine(Floats a, Floats b) {
    const Floats tie = is_min ? hn::Or(a, b) : hn::IfThenElse(hn::Eq(a, b), hn::And(a, b), hn::Or(a, b));
    return hn::IfThenElse(hn::Lt(a, b), is_min ? a : b, hn::IfThenElse(hn::Lt(b, a), is_min ? b : a, tie));
  }
  static HWY_INLINE double combine(double a, double b) {
    if (a == b) return std::signbit(a) == is_min ? a : b;
    return std::isnan(a) || (is_min ? a < b : a > b) ? a : b;
  }
  static HWY_INLINE Floats quick(Floats a, Floats b) { return is_min ? hn::Min(a, b) : hn::Max(a, b); }
  static HWY_INLINE double of_lanes(Floats states) {
    if (!hn::AllTrue(floats, hn::Eq(states, states))) return std::numeric_limits<double>::quiet_NaN();
    const Floats extreme = is_min ? hn::MinOfLanes(floats, states) : hn::MaxOfLanes(floats, states);
    if (hn::GetLane(extreme) != 0) return hn::GetLane(extreme);
    const Floats signs = hn::CopySign(hn::Set(floats, 1.0F), states);
    return 0.0 * hn::GetLane(is_min ? hn::MinOfLanes(floats, signs) : hn::MaxOfLanes(floats, signs));
  }
};

template <class Fold>
double fold_one_by_one(const float* x, std::int64_t count, std::int64_t step) {
  double state = Fold::identity;
  for (std::int64_t i = 0; i < count; ++i) state = Fold::combine(state, x[i * step]);
  return state;
}

template <class Fold>
double fold_row(const float* x, std::int64_t count) {
  constexpr std::int64_t stride = 8 * lanes;
  constexpr std::int64_t run = 64 * stride;
  const std::int64_t whole = count / stride * stride;
  double state = fold_one_by_one<Fold>(x + whole, count - whole, 1);
  for (std::int64_t first = 0; first < whole; first += run) {
    Floats states[8];
    for (std::int64_t j = 0; j < 8; ++j) states[j] = stream_floats(x + first + j * lanes);
    for (std::int64_t i = first + stride; i < std::min(first + run, whole); i += stride) {
#pragma GCC unroll 8
      for (std::int64_t j = 0; j < 8; ++j) states[j] = Fold::combine(states[j], stream_floats(x + i + j * lanes));
    }
    for (std::int64_t j = 7; j > 0; --j) states[(j - 1) / 2] = Fold::combine(states[(j - 1) / 2], states[j]);
    state = Fold::combine(state, Fold::of_lanes(states[0]));
  }
  return state;
}

/// The processor's own extreme takes a quarter of the instructions. It serves unless the result is a zero, whose sign
/// it may lose, or there may be a NaN, which a sum shows.
template <bool is_min>
double extreme_of_row(const float* x, std::int64_t count) {
  constexpr std::int64_t stride = 4 * lanes;
  using Fold = Extreme<is_min>;
  const std::int64_t whole = count / stride * stride;
  Floats extremes = hn::Set(floats, static_cast<float>(Fold::identity));
  Floats sums = hn::Zero(floats);
  for (std::int64_t i = 0; i < whole; i += stride) {
    const std::array four{stream_floats(x + i), stream_floats(x + i + lanes), stream_floats(x + i + 2 * lanes),
                          stream_floats(x + i + 3 * lanes)};
    extremes = Fold::quick(extremes, Fold::quick(Fold::quick(four[0], four[1]), Fold::quick(four[2], four[3])));
    sums = hn::Add(sums, hn::Add(hn::Add(four[0], four[1]), hn::Add(four[2], four[3])));
  }
  const double extreme = Fold::of_lanes(extremes);
  if (extreme == 0 || !hn::AllTrue(floats, hn::Eq(sums, sums))) return fold_row<Fold>(x, count);
  return Fold::combine(extreme, fold_one_by_one<Fold>(x + whole, count - whole, 1));
}

template <class Fold>
double reduce_row(const float* x, std::int64_t count) {
  if constexpr (std::is_same_v<Fold, Sum>) return fold_row<Sum>(x, count);
  return extreme_of_row<std::is_same_v<Fold, Extreme<true>>>(x, count);
}

/// Four rows at a time, so that memory is read in long streams.
template <class Fold>
void fold_columns(const float* x, std::int64_t rows, std::int64_t step, std::span<double> states) {
  constexpr std::int64_t run = 64;
  const std::int64_t whole_columns = std::ssize(states) / lanes * lanes;
  const std::int64_t whole_rows = rows / 4 * 4;
  for (std::int64_t column = 0; column < std::ssize(states); ++column) {
    const std::int64_t first = column < whole_columns ? whole_rows : 0;
    states[column] = fold_one_by_one<Fold>(x + first * step + column, rows - first, step);
  }
  std::vector<float> of_run(whole_columns);
  for (std::int64_t first = 0; first < whole_rows; first += run) {
    std::ranges::fill(of_run, static_cast<float>(Fold::identity));
    for (std::int64_t row = first; row < std::min(first + run, whole_rows); row += 4) {
      for (std::int64_t column = 0; column < whole_columns; column += lanes) {
        const float* top = x + row * step + column;
        const Floats four = Fold::combine(Fold::combine(stream_floats(top), stream_floats(top + step)),
                                          Fold::combine(stream_floats(top + 2 * step), stream_floats(top + 3 * step)));
        hn::StoreU(Fold::combine(load_floats(&of_run[column]), four), floats, &of_run[column]);
      }
    }
    for (std::int64_t column = 0; column < whole_columns; ++column)
      states[column] = Fold::combine(states[column], of_run[column]);
  }
}

/// A task is a part of the rows of a band of columns. The cuts do not depend on the threads, so neither do the results.
template <class Fold>
void reduce_with(const cpu::NativeContext& context, const DenseReduceArguments& shape, std::int64_t matrices,
                 double divisor) {
  const std::int64_t band = std::min<std::int64_t>(shape.columns, 2048);
  const std::int64_t bands = ceil_div(shape.columns, band);
  std::vector<double> partials(shape.parts > 1 ? matrices * shape.parts * shape.columns : 0);
  const auto fold_tasks = [&](std::int64_t begin, std::int64_t end) {
    std::vector<double> states(band);
    for (std::int64_t task = begin; task < end; ++task) {
      const std::int64_t column = task % bands * band;
      const std::int64_t part = task / bands;
      const std::int64_t row = part % shape.parts * shape.part_length;
      const std::int64_t rows = std::min(shape.part_length, shape.length - row);
      const float* x = context.address<float>(0) + part / shape.parts * shape.matrix_step + row * shape.step + column;
      const std::span own = std::span(states).first(std::min(band, shape.columns - column));
      if (shape.columns == 1) own[0] = reduce_row<Fold>(x, rows);
      if (shape.columns > 1) fold_columns<Fold>(x, rows, shape.step, own);
      for (std::int64_t i = 0; i < std::ssize(own); ++i) {
        // A mean may be finite where a run's sum is not.
        if (divisor > 1 && !std::isfinite(own[i])) own[i] = fold_one_by_one<Fold>(x + i, rows, shape.step);
        const std::int64_t place = part * shape.columns + column + i;
        if (shape.parts > 1) partials[place] = own[i];
        if (shape.parts == 1) context.address<float>(1)[place] = static_cast<float>(own[i] / divisor);
      }
    }
  };
  const std::int64_t tasks = matrices * shape.parts * bands;
  constexpr std::int64_t parallel_size = 1 << 15;
  const std::int64_t size = matrices * shape.length * shape.columns;
  size < parallel_size ? fold_tasks(0, tasks) : context.pool.parallel_ranges(tasks, fold_tasks);

  for (std::int64_t i = 0; shape.parts > 1 && i < matrices * shape.columns; ++i) {
    const double* first = &partials[i / shape.columns * shape.parts * shape.columns + i % shape.columns];
    double state = Fold::identity;
    for (std::int64_t part = 0; part < shape.parts; ++part) state = Fold::combine(state, first[part * shape.columns]);
    context.address<float>(1)[i] = static_cast<float>(state / divisor);
  }
}

}  // namespace

void run_dense_reduction(const cpu::NativeContext& context, const DenseReduceArguments& shape, std::int64_t matrices,
                         Folding folding, double divisor) {
  if (folding == Folding::Min) return reduce_with<Extreme<true>>(context, shape, matrices, 1);
  if (folding == Folding::Max) return reduce_with<Extreme<false>>(context, shape, matrices, 1);
  reduce_with<Sum>(context, shape, matrices, divisor);
}

}  // namespace anymetal::ops::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace anymetal::ops {

HWY_EXPORT(run_dense_reduction);

bool emit_cpu_dense_reduction(const DenseReduction& problem) {
  const auto& [reduction, matrices, matrix_step, length, step, columns] = problem;
  const bool fills_vectors = columns == 1 ? length >= 64 : columns >= 16 && length >= 4;
  if (reduction.x.dtype() != DType::Float32 || reduction.out.dtype() != DType::Float32 || !fills_vectors) return false;

  constexpr std::int64_t wanted_tasks = 64;
  const std::int64_t least_rows = std::max<std::int64_t>((1 << 16) / columns, 256);
  const std::int64_t wanted_parts =
      std::max<std::int64_t>(wanted_tasks / (matrices * ceil_div<std::int64_t>(columns, 2048)), 1);
  const std::int64_t part_length = std::max(least_rows, ceil_div(length, wanted_parts));
  const DenseReduceArguments shape{matrix_step, length, step, columns, part_length, ceil_div(length, part_length),
                                   0,           0};
  emit_native<cpu::NativeContext>(reduction.x.device(), "reduce", {{reduction.x}, {reduction.out, Access::ReadWrite}},
                                  [shape, count = matrices, folding = reduction.folding,
                                   divisor = reduction.divisor](const cpu::NativeContext& context) {
                                    HWY_DYNAMIC_DISPATCH(run_dense_reduction)(context, shape, count, folding, divisor);
                                  });
  return true;
}

}  // namespace anymetal::ops
#endif
