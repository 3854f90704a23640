// Softmax of contiguous float32 rows with no mask.
#include <algorithm>
#include <limits>
#include <utility>

#include "backend/cpu/cpu_backend.h"
#include "ops/common/highway.h"
#include "ops/common/tuned.h"
#include "ops/norm/softmax.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/norm/softmax_cpu.cpp"
#include <hwy/foreach_target.h>

#include "ops/common/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace anymetal::ops::HWY_NAMESPACE {
namespace {

constexpr float minus_infinity = -std::numeric_limits<float>::infinity();

/// Calls `visit(index, scores, count)` for each vector of the row. The last is padded with minus infinity.
template <class Visit>
HWY_INLINE void for_each_vector(const float* x, std::int64_t count, float scale, const Visit& visit) {
  std::int64_t i = 0;
  for (; i + lanes <= count; i += lanes) visit(i, hn::Mul(load_floats(x + i), hn::Set(floats, scale)), lanes);
  if (i == count) return;
  float rest[lanes];
  for (std::int64_t j = 0; j < lanes; ++j) rest[j] = i + j < count ? x[i + j] * scale : minus_infinity;
  visit(i, load_floats(rest), count - i);
}

struct Largest {
  Floats& largest;

  HWY_INLINE void operator()(std::int64_t /*index*/, Floats scores, std::int64_t /*count*/) const {
    largest = hn::IfThenElse(hn::Gt(scores, largest), scores, largest);
  }
};

/// Stores the exponentials, and adds them up: short runs in a vector, and those in double.
struct Powers {
  float* out;
  float largest;
  float stretch;
  Floats& sums;
  double& total;

  HWY_INLINE void operator()(std::int64_t index, Floats scores, std::int64_t count) const {
    const Floats powers = exp_of_negative(hn::Mul(hn::Sub(scores, hn::Set(floats, largest)), hn::Set(floats, stretch)));
    sums = hn::Add(sums, powers);
    if (index % (64 * lanes) == 0) total += sum_of(std::exchange(sums, hn::Zero(floats)));
    if (count == lanes) return hn::StoreU(powers, floats, out + index);
    float rest[lanes];
    hn::StoreU(powers, floats, rest);
    std::copy_n(rest, count, out + index);
  }
};

}  // namespace

void softmax_row(const float* x, float* out, std::int64_t length, std::int64_t visible, float scale) {
  const float shrink = shrink_for(scale);
  Floats of_lanes = hn::Set(floats, minus_infinity);
  for_each_vector(x, visible, scale * shrink, Largest{of_lanes});
  const float largest = hn::GetLane(hn::MaxOfLanes(floats, of_lanes));
  Floats sums = hn::Zero(floats);
  double total = 0;
  for_each_vector(x, visible, scale * shrink,
                  Powers{out, largest == minus_infinity ? 0 : largest, 1 / shrink, sums, total});
  total += sum_of(sums);
  const auto factor = static_cast<float>(total == 0 ? 0 : 1 / total);
  for (std::int64_t i = 0; i < visible; ++i) out[i] *= factor;
  std::fill(out + visible, out + length, 0.0F);
}

}  // namespace anymetal::ops::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace anymetal::ops {

HWY_EXPORT(softmax_row);

bool emit_cpu_softmax(const SoftmaxProblem& problem) {
  const auto is_dense = [](const Tensor& tensor) { return tensor.dtype() == DType::Float32 && tensor.is_contiguous(); };
  const Shape& shape = problem.x.shape();
  if (problem.mask || problem.axis + 1 != shape.size() || shape.back() < 16 || !is_dense(problem.x) ||
      !is_dense(problem.out)) {
    return false;
  }
  const std::int64_t length = shape.back();
  emit_native<cpu::NativeContext>(
      problem.x.device(), "softmax", {{problem.x}, {problem.out, Access::ReadWrite}},
      [length, rows = problem.x.size() / length, period = problem.visible_to_first ? shape.end()[-2] : 1,
       first = problem.visible_to_first.value_or(length), scale = problem.scale](const cpu::NativeContext& context) {
        context.pool.parallel_ranges(rows, [&](std::int64_t begin, std::int64_t end) {
          for (std::int64_t row = begin; row < end; ++row) {
            HWY_DYNAMIC_DISPATCH(softmax_row)(context.address<float>(0) + row * length,
                                              context.address<float>(1) + row * length, length,
                                              std::clamp<std::int64_t>(first + row % period, 0, length), scale);
          }
        });
      });
  return true;
}

}  // namespace anymetal::ops
#endif
