#include "ops/sample/sample.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "anymetal/ops.h"
#include "ops/common/result.h"
#include "ops/common/teams.h"
#include "ops/common/tuned.h"
#include "ops/matmul/matmul.h"
#include "support/fail.h"

namespace anymetal {
namespace {

ops::SampleArguments sample_arguments(const SampleOptions& options, std::size_t length) {
  constexpr std::size_t longest_row = 1 << 24;  // The kernel counts in floats.
  options.validate();
  if (length < 1 || length > longest_row) {
    fail<ArgumentError>("sample: 'logits' must have from 1 to {} columns, but it has {}", longest_row, length);
  }
  const std::size_t top_k = options.temperature == 0 ? 1 : static_cast<std::size_t>(options.top_k);
  // Within these bounds neither the temperature nor its multiples leave the normal numbers.
  const double temperature = std::clamp<double>(options.temperature, std::numeric_limits<float>::min(), 1e36);
  return {.length = static_cast<unsigned>(length),
          .top_k = static_cast<unsigned>(top_k == 0 ? length : std::min(top_k, length)),
          .temperature = static_cast<float>(temperature),
          .top_p = static_cast<float>(options.top_p)};
}

void emit_portable_sample(const ops::SampleProblem& problem) {
  ops::IndexSpace rows({problem.out.size()});
  rows.add_counter(0, 0, 1);
  rows.simplify(0);
  ops::Teams(problem.out.device(), rows, problem.arguments.length, {})
      .emit("sample/sample.metal", "draw", {}, [&](const ops::Walk& walk) {
        return std::vector<Operand>{problem.logits, problem.uniform, problem.out, Argument::bytes_of(walk),
                                    Argument::bytes_of(problem.arguments)};
      });
}

}  // namespace

void SampleOptions::validate() const {
  if (!std::isfinite(temperature) || temperature < 0) {
    fail<ArgumentError>("temperature is {}, but it must be finite and at least 0", temperature);
  }
  if (top_k < 0) fail<ArgumentError>("top_k is {}, but it must be at least 0", top_k);
  if (std::isnan(top_p) || top_p <= 0 || top_p > 1) {
    fail<ArgumentError>("top_p is {}, but it must be above 0 and at most 1", top_p);
  }
}

std::int32_t sample_on_host(std::span<const float> logits, float uniform, const SampleOptions& options) {
  return ops::sample_row(logits.data(), uniform, sample_arguments(options, logits.size()));
}

Tensor sample(const Tensor& logits, const Tensor& uniform, const SampleOptions& options, const Out& out) {
  const ops::Checks checks("sample", logits.device());
  checks.floating(logits, "logits");
  checks.least_rank(logits, "logits", 1);
  const ops::SampleArguments arguments = sample_arguments(options, static_cast<std::size_t>(logits.shape().back()));
  const Shape shape(logits.shape().begin(), logits.shape().end() - 1);
  checks.typed(uniform, "uniform", DType::Float32);
  checks.shaped(uniform, "uniform", shape);
  const ops::Result result(checks, out, shape, DType::Int32, {logits, uniform}, ops::Result::Layout::Contiguous);
  if (result.is_empty()) return result.finish();
  const ops::SampleProblem problem{contiguous(ops::as_type(logits, DType::Float32)), contiguous(uniform),
                                   result.target(), arguments};
  if (!ops::emit_tuned(logits.device(), problem, {{backend::Kind::Cpu, ops::emit_cpu_sample}}))
    emit_portable_sample(problem);
  return result.finish();
}

}  // namespace anymetal
