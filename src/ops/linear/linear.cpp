#include "ops/linear/linear.h"

#include <fmt/core.h>

#include "ops/common/checks.h"
#include "ops/common/kernels.h"
#include "ops/common/tuned.h"
#include "ops/weights/layout.h"

namespace anymetal {

std::vector<Operand> ops::LinearProblem::operands() const {
  return {weights.values(),
          weights.scales(),
          bound_if(gate_values()),
          bound_if(gate_scales()),
          bound_if(norm_weight),
          x,
          bound_if(residual),
          out,
          Argument::bytes_of(arguments)};
}

namespace {

void emit_portable(const ops::LinearProblem& problem) {
  const std::uint32_t tile_tokens = problem.arguments.tokens == 1 ? 1 : 4;
  Constants constants = ops::matrix_constants(problem.weights);
  constants.insert(constants.end(), {{"gate_format", problem.gate ? static_cast<int>(problem.gate->format()) : -1},
                                     {"has_norm", problem.norm_weight.has_value()},
                                     {"has_residual", problem.residual.has_value()},
                                     {"tile_tokens", tile_tokens}});
  const Pipeline pipeline = ops::built_in(problem.x.device(), "linear/linear.metal", "linear", constants);
  const std::int64_t rows_per_group = ops::simd_group_size(pipeline, 4 * 32) / 32;
  tensor::emit_dispatch(
      pipeline, problem.operands(),
      {.groups = {ceil_div(problem.weights.rows(), rows_per_group), ceil_div(problem.arguments.tokens, tile_tokens)},
       .group_size = {32 * rows_per_group}});
}

}  // namespace

Tensor linear(const Tensor& x, const WeightMatrix& weights, const LinearOptions& options) {
  const Device device = weights.device();
  const ops::Checks checks("linear", device);
  checks.dense(x, "x", DType::Float32, {-1, weights.columns()});
  const Shape shape{x.shape()[0], weights.rows()};
  if (options.norm) checks.dense(options.norm->weight, "norm weight", DType::Float32, {weights.columns()});
  if (options.residual) checks.dense(*options.residual, "residual", DType::Float32, shape);
  if (const std::optional<WeightMatrix>& gate = options.gate) {
    checks.on_device(gate->device(), "gate");
    if (gate->rows() != weights.rows() || gate->columns() != weights.columns()) {
      checks.refuse(fmt::format("'gate' must be {} x {} like the weights, but it is {} x {}", weights.rows(),
                                weights.columns(), gate->rows(), gate->columns()));
    }
  }

  const ops::LinearProblem problem{
      .x = x,
      .weights = weights,
      .gate = options.gate,
      .norm_weight = options.norm ? std::optional(options.norm->weight) : std::nullopt,
      .residual = options.residual,
      .out = Tensor::empty(device, shape, DType::Float32),
      .arguments = {checks.extent(shape[0], "the number of tokens"), static_cast<unsigned>(weights.rows()),
                    static_cast<unsigned>(weights.columns()), options.norm ? options.norm->epsilon : 0.0F}};
  if (shape[0] > 0 && !ops::emit_tuned(device, problem,
                                       {{backend::Kind::Cpu, ops::emit_cpu_linear},
                                        {backend::Kind::Cuda, ops::emit_cuda_matvec},
                                        {backend::Kind::Cuda, ops::emit_cuda_matmul}})) {
    emit_portable(problem);
  }
  return problem.out;
}

}  // namespace anymetal
