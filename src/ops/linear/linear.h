#pragma once

#include <optional>

#include "anymetal/call.h"
#include "anymetal/ops.h"

namespace anymetal::ops {

#include "ops/linear/arguments.h"

/// A validated, non-empty call of `linear`.
struct LinearProblem {
  Tensor x;
  WeightMatrix weights;
  std::optional<WeightMatrix> gate;
  std::optional<Tensor> norm_weight;
  /// On the tuned CPU it may be one row, which every token gets.
  std::optional<Tensor> residual;
  Tensor out;
  LinearArguments arguments;

  bool has_one_format() const { return !gate || gate->format() == weights.format(); }
  std::optional<Tensor> gate_values() const { return gate ? std::optional(gate->values()) : std::nullopt; }
  std::optional<Tensor> gate_scales() const { return gate ? std::optional(gate->scales()) : std::nullopt; }

  /// In the order that linear.metal and matvec.cu take them.
  std::vector<Operand> operands() const;
};

struct CpuLinearArguments : LinearArguments {
  bool has_bias;
};

bool emit_cpu_linear(const LinearProblem& problem);
/// For a few tokens, where reading the weights is all that takes time.
bool emit_cuda_matvec(const LinearProblem& problem);
bool emit_cuda_matmul(const LinearProblem& problem);

}  // namespace anymetal::ops
