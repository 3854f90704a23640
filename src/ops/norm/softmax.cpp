#include "ops/norm/softmax.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "anymetal/ops/norm.h"
#include "anymetal/views.h"
#include "ops/common/kernels.h"
#include "ops/common/result.h"
#include "ops/common/teams.h"
#include "ops/common/tuned.h"

namespace anymetal {
namespace {
#include "ops/norm/arguments.h"
}  // namespace

float ops::shrink_for(float scale) {
  return std::ldexp(0.25F, -std::min(std::ilogb(std::max(std::fabs(scale), 1.0F)), 124));
}

void ops::emit_softmax(const SoftmaxProblem& problem) {
  const Tensor& x = problem.x;
  if (emit_tuned(x.device(), problem, {{backend::Kind::Cpu, emit_cpu_softmax}})) return;
  const std::size_t axis = problem.axis;
  const std::int64_t length = x.shape()[axis];
  IndexSpace rows(rows_along(x.shape(), axis));
  rows.add(x);
  problem.mask ? rows.add(*problem.mask) : rows.add_counter();
  rows.add(problem.out);
  problem.visible_to_first ? rows.add_counter(*problem.visible_to_first, axis - 1, 1) : rows.add_counter(length);
  rows.simplify(0);

  const float shrink = shrink_for(problem.scale);
  const SoftmaxArguments arguments{.length = length,
                                   .step = x.strides()[axis],
                                   .mask_step = problem.mask ? problem.mask->strides()[axis] : 0,
                                   .out_step = problem.out.strides()[axis],
                                   .shrink = shrink,
                                   .shrunk_scale = problem.scale * shrink,
                                   .gain = problem.gain};
  const Constants constants{
      {"input_type", type_code(x)}, {"mask_type", type_code(problem.mask)}, {"result_type", type_code(problem.out)}};
  const auto operands = [&](const Walk& walk) {
    return std::vector<Operand>{x, bound_if(problem.mask), problem.out, Argument::bytes_of(walk),
                                Argument::bytes_of(arguments)};
  };
  const bool is_dense = axis + 1 == x.rank() && has_aligned_quads(x) && has_aligned_quads(problem.out);
  if (is_dense && emit_held_rows(x.device(), rows, length, "norm/softmax.metal", "softmax_held", constants, operands))
    return;
  Teams(x.device(), rows, length, {arguments.step}).emit("norm/softmax.metal", "softmax", constants, operands);
}

std::optional<Tensor> ops::checked_mask(const Checks& checks, const std::optional<Tensor>& mask, float scale,
                                        const Shape& shape) {
  if (!std::isfinite(scale)) checks.refuse(fmt::format("the scale must be finite, but it is {}", scale));
  if (!mask) return std::nullopt;
  if (!is_floating(mask->dtype()) && mask->dtype() != DType::Bool) {
    checks.refuse(fmt::format("'mask' must be bool or floating, but it is {}", name_of(mask->dtype())));
  }
  return checks.broadcast_to(*mask, "mask", shape);
}

Tensor softmax(const Tensor& x, const SoftmaxOptions& options, const Out& out) {
  const ops::Checks checks("softmax", x.device());
  checks.floating(x, "x");
  std::optional<Tensor> mask = ops::checked_mask(checks, options.mask, options.scale, x.shape());
  // A scalar is a row of one element.
  const auto as_rows = [](const Tensor& tensor) { return tensor.rank() == 0 ? expand_dims(tensor, 0) : tensor; };
  const std::size_t axis = checks.axis(options.axis, as_rows(x));
  const ops::Result result(checks, out, x.shape(), x.dtype(), {x, mask});
  if (mask) mask = as_rows(*mask);
  if (!result.is_empty()) ops::emit_softmax({as_rows(x), mask, as_rows(result.target()), axis, options.scale});
  return result.finish();
}

}  // namespace anymetal
