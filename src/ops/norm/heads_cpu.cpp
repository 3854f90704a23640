#include "ops/norm/heads_cpu.h"

#include <cmath>

#include "backend/cpu/cpu_backend.h"
#include "ops/common/tuned.h"

namespace anymetal::ops {
namespace {

void normalize_head(const float* x, const float* weight, float* out, std::int64_t size, float epsilon) {
  double squares = 0;
  for (std::int64_t i = 0; i < size; ++i) squares += double{x[i]} * x[i];
  const double factor = 1 / std::sqrt(squares / static_cast<double>(size) + epsilon);
  for (std::int64_t i = 0; i < size; ++i) out[i] = static_cast<float>(x[i] * factor * weight[i]);
}

}  // namespace

bool emit_cpu_head_norm(const RmsNormProblem& problem) {
  const auto is_dense = [](const Tensor& tensor) { return tensor.dtype() == DType::Float32 && tensor.is_contiguous(); };
  const Tensor& x = problem.x;
  if (x.rank() != 3 || x.shape()[2] > 256 || x.strides()[0] < 0 || !is_dense(x.slice(0, 0, 1)) ||
      !is_dense(problem.weight) || !is_dense(problem.out)) {
    return false;
  }
  emit_native<cpu::NativeContext>(
      x.device(), "norm", {{x}, {problem.weight}, {problem.out, Access::ReadWrite}},
      [tokens = x.shape()[0], heads = x.shape()[1], size = x.shape()[2], step = x.strides()[0],
       epsilon = problem.epsilon](const cpu::NativeContext& context) {
        context.pool.parallel_ranges(tokens, [&](std::int64_t begin, std::int64_t end) {
          for (std::int64_t row = begin * heads; row < end * heads; ++row) {
            normalize_head(context.address<float>(0) + row / heads * step + row % heads * size,
                           context.address<float>(1), context.address<float>(2) + row * size, size, epsilon);
          }
        });
      });
  return true;
}

}  // namespace anymetal::ops
