#include "anymetal/ops/norm.h"

#include <fmt/core.h>

#include "anymetal/views.h"
#include "ops/common/kernels.h"
#include "ops/common/result.h"
#include "ops/common/teams.h"
#include "ops/common/tuned.h"
#include "ops/norm/heads_cpu.h"

namespace anymetal {
namespace {

#include "ops/norm/arguments.h"

void check_per_column(const ops::Checks& checks, const std::optional<Tensor>& tensor, std::string_view name,
                      const Tensor& x) {
  if (!tensor) return;
  checks.floating(*tensor, name);
  if (tensor->shape() == Shape{x.shape().back()}) return;
  checks.refuse(fmt::format("'{}' has the shape {}, but must have an element for each of the last axis of {}", name,
                            to_string(tensor->shape()), to_string(x.shape())));
}

Tensor normalize(std::string_view op, const Tensor& x, const std::optional<Tensor>& weight,
                 const std::optional<Tensor>& bias, float epsilon, bool subtracts_mean, const Out& out) {
  const ops::Checks checks(op, x.device());
  checks.floating(x, "x");
  checks.least_rank(x, "x", 1);
  check_per_column(checks, weight, "weight", x);
  check_per_column(checks, bias, "bias", x);
  checks.epsilon(epsilon);
  const ops::Result result(checks, out, x.shape(), x.dtype(), {x, weight, bias});
  if (result.is_empty()) return result.finish();
  if (weight && !subtracts_mean &&
      ops::emit_tuned(x.device(), ops::RmsNormProblem{x, *weight, result.target(), epsilon},
                      {{backend::Kind::Cpu, ops::emit_cpu_head_norm}})) {
    return result.finish();
  }

  ops::IndexSpace rows(ops::rows_along(x.shape(), x.rank() - 1));
  for (const std::optional<Tensor>& operand : {std::optional(x), weight, bias, std::optional(result.target())}) {
    operand ? rows.add(broadcast_to(*operand, x.shape())) : rows.add_counter();
  }
  rows.simplify(0);
  const NormArguments arguments{.length = x.shape().back(),
                                .step = x.strides().back(),
                                .weight_step = weight ? weight->strides().back() : 0,
                                .bias_step = bias ? bias->strides().back() : 0,
                                .out_step = result.target().strides().back(),
                                .epsilon = epsilon,
                                .subtracts_mean = subtracts_mean ? 1 : 0};
  const Constants constants{
      {"input_type", ops::type_code(x)}, {"weight_type", ops::type_code(weight)}, {"bias_type", ops::type_code(bias)}};
  const auto operands = [&](const ops::Walk& walk) {
    return std::vector<Operand>{x,
                                ops::bound_if(weight),
                                ops::bound_if(bias),
                                result.target(),
                                Argument::bytes_of(walk),
                                Argument::bytes_of(arguments)};
  };
  const bool is_dense = ops::has_aligned_quads(x) && ops::has_aligned_quads(result.target()) &&
                        ops::has_aligned_quads(weight.value_or(x)) && ops::has_aligned_quads(bias.value_or(x));
  constexpr std::string_view file = "norm/norm.metal";
  if (!is_dense || !ops::emit_held_rows(x.device(), rows, arguments.length, file, "norm_held", constants, operands)) {
    ops::Teams(x.device(), rows, arguments.length, {arguments.step}).emit(file, "norm", constants, operands);
  }
  return result.finish();
}

}  // namespace

Tensor rms_norm(const Tensor& x, const std::optional<Tensor>& weight, float epsilon, const Out& out) {
  return normalize("rms_norm", x, weight, std::nullopt, epsilon, false, out);
}

Tensor layer_norm(const Tensor& x, const std::optional<Tensor>& weight, const std::optional<Tensor>& bias,
                  float epsilon, const Out& out) {
  return normalize("layer_norm", x, weight, bias, epsilon, true, out);
}

}  // namespace anymetal
