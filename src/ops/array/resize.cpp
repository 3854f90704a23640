#include <fmt/core.h>

#include <algorithm>

#include "anymetal/ops/array.h"
#include "ops/common/result.h"
#include "ops/elementwise/formulas.h"

namespace anymetal {
namespace {

template <class T>
Tensor along_axis(const Tensor& like, std::size_t axis, const std::vector<T>& values) {
  Shape shape(like.rank() - axis, 1);
  shape.front() = std::ssize(values);
  return Tensor::from_host(like.device(), values, shape);
}

/// Where each new element lies among the old ones: between `lower` and `upper`, which has the share `weight`.
struct Samples {
  std::vector<std::int64_t> lower;
  std::vector<std::int64_t> upper;
  std::vector<float> weight;
};

Samples sample(std::int64_t extent, std::int64_t size, Resampling mode) {
  __extension__ using Wide = __int128;
  Samples samples;
  for (Wide i = 0; i < size; ++i) {
    Wide numerator = i * extent;
    Wide denominator = size;
    if (mode == Resampling::Linear) {
      numerator = std::max<Wide>((2 * i + 1) * extent - size, 0);
      denominator *= 2;
    } else if (mode == Resampling::LinearAlignedCorners) {
      numerator -= i;
      denominator = std::max<Wide>(size - 1, 1);
    }
    const auto lower = static_cast<std::int64_t>(numerator / denominator);
    const double weight = static_cast<double>(numerator % denominator) / static_cast<double>(denominator);
    samples.lower.push_back(lower);
    if (mode == Resampling::Nearest) continue;
    samples.upper.push_back(std::min(lower + 1, extent - 1));
    samples.weight.push_back(static_cast<float>(weight));
  }
  return samples;
}

}  // namespace

Tensor resize(const Tensor& x, std::int64_t size, std::int64_t axis, Resampling mode, const Out& out) {
  const ops::Checks checks("resize", x.device());
  if (mode != Resampling::Nearest) checks.floating(x, "x");
  const std::size_t resized = checks.axis(axis, x);
  if (size > 0 && x.shape()[resized] == 0) {
    checks.refuse(fmt::format("axis {} of the shape {} has no element to sample", resized, to_string(x.shape())));
  }
  Shape shape = x.shape();
  shape[resized] = size;
  const ops::Result result(checks, out, shape, x.dtype(), {x});
  if (result.is_empty()) return result.finish();

  const Samples samples = sample(x.shape()[resized], size, mode);
  const auto at = [&](const std::vector<std::int64_t>& places, const Out& target = {}) {
    return take(x, Tensor::from_host(x.device(), places, {size}), axis, target);
  };
  if (mode == Resampling::Nearest) {
    at(samples.lower, result.target());
    return result.finish();
  }
  tensor::Formula formula(shape);
  const auto value = [&](const Input& input) { return ops::value_of(checks, formula, input, DType::Float32); };
  const auto call = [&](std::string_view function, tensor::Formula::Id a, tensor::Formula::Id b) {
    return formula.call(function, DType::Float32, {a, b});
  };
  const tensor::Formula::Id weight = value(along_axis(x, resized, samples.weight));
  const tensor::Formula::Id rest = call("subtract", value(1), weight);
  const tensor::Formula::Id lower = value(at(samples.lower));
  const tensor::Formula::Id lower_share = call("multiply", lower, rest);
  const tensor::Formula::Id blend = call("add", lower_share, call("multiply", value(at(samples.upper)), weight));
  // An infinite neighbour with no weight must not give NaN.
  const tensor::Formula::Id sum =
      formula.call("where", DType::Float32, {ops::convert(formula, weight, DType::Bool), blend, lower});
  ops::emit_formula_to(result.target(), std::move(formula), sum);
  return result.finish();
}

}  // namespace anymetal
