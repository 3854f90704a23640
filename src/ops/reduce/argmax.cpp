#include <fmt/core.h>

#include <algorithm>
#include <bit>

#include "anymetal/ops.h"
#include "backend/cpu/cpu_backend.h"
#include "ops/common/checks.h"
#include "ops/common/kernels.h"
#include "ops/common/tuned.h"
#include "support/arithmetic.h"

namespace anymetal {
namespace {

struct ArgmaxProblem {
  Tensor x;
  Tensor out;
  std::uint32_t rows;
  std::uint32_t columns;
};

/// Keys order as the floats do, with NaN above everything and both zeros equal.
std::int32_t key_of(float value) {
  constexpr std::int32_t infinity = 0x7f800000;
  const auto bits = std::bit_cast<std::int32_t>(value);
  const std::int32_t magnitude = bits & 0x7fffffff;
  return magnitude > infinity ? infinity + 1 : (bits < 0 ? -magnitude : magnitude);
}

/// Finds the winning run first, with a loop that vectorises, and only then the place in it.
std::int32_t argmax_of(const float* row, std::int64_t columns) {
  constexpr std::int64_t run = 256;
  std::int32_t best_key = key_of(row[0]);
  std::int64_t best_start = 0;
  for (std::int64_t start = 0; start < columns; start += run) {
    std::int32_t key = best_key;
    for (std::int64_t i = start; i < std::min(columns, start + run); ++i) key = std::max(key, key_of(row[i]));
    if (key > best_key) best_start = start;
    best_key = key;
  }
  const float* best = std::find_if(row + best_start, row + columns, [&](float x) { return key_of(x) == best_key; });
  return static_cast<std::int32_t>(best - row);
}

bool emit_cpu(const ArgmaxProblem& problem) {
  ops::emit_native<cpu::NativeContext>(
      problem.x.device(), "argmax", {{problem.x}, {problem.out, Access::ReadWrite}},
      [rows = problem.rows, columns = problem.columns](const cpu::NativeContext& context) {
        context.pool.parallel_ranges(rows, [&](std::int64_t begin, std::int64_t end) {
          for (std::int64_t row = begin; row < end; ++row) {
            context.address<std::int32_t>(1)[row] = argmax_of(context.address<float>(0) + row * columns, columns);
          }
        });
      });
  return true;
}

void emit_pass(const ArgmaxProblem& problem, const std::optional<Tensor>& candidates, const Tensor& winners,
               std::uint32_t items, std::uint32_t items_per_group) {
  const Constants constants{{"from_candidates", candidates.has_value()}};
  const auto [pipeline, group_size] =
      ops::built_in_reduction(problem.x.device(), "reduce/argmax.metal", "argmax", constants);
  tensor::emit_dispatch(pipeline,
                        {problem.x, ops::bound_if(candidates), winners, problem.columns, items, items_per_group},
                        {.groups = {ceil_div(items, items_per_group), problem.rows}, .group_size = {group_size}});
}

/// A long row takes two passes, since one group alone would be bound by the latency of its loads.
void emit_portable(const ArgmaxProblem& problem) {
  constexpr std::uint32_t items_per_group = 4 * ops::reduction_threads;
  const std::uint32_t groups = ceil_div(problem.columns, items_per_group);
  if (groups <= 4) return emit_pass(problem, std::nullopt, problem.out, problem.columns, problem.columns);
  const Tensor candidates = Tensor::empty(problem.x.device(), {problem.rows, groups}, DType::UInt32);
  emit_pass(problem, std::nullopt, candidates, problem.columns, items_per_group);
  emit_pass(problem, candidates, problem.out, groups, groups);
}

}  // namespace

Tensor argmax(const Tensor& x, const std::optional<Tensor>& out) {
  const ops::Checks checks("argmax", x.device());
  checks.dense(x, "x", DType::Float32);
  if (x.rank() == 0 || x.shape().back() == 0) {
    checks.refuse(fmt::format("'x' needs a last axis with elements, but its shape is {}", to_string(x.shape())));
  }
  const Tensor result = checks.output(out, Shape(x.shape().begin(), x.shape().end() - 1), DType::Int32);
  if (ops::overlap_of(result, x) != ops::Overlap::None) checks.refuse("'out' must not overlap 'x'");

  const ArgmaxProblem problem{x, result, checks.extent(result.size(), "the number of rows"),
                              checks.extent(x.shape().back(), "the last axis")};
  if (problem.rows > 0 && !ops::emit_tuned(x.device(), problem, {{backend::Kind::Cpu, emit_cpu}}))
    emit_portable(problem);
  return problem.out;
}

}  // namespace anymetal
