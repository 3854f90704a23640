#include "ops/matmul/host_product.h"

#include <algorithm>
#include <functional>
#include <numeric>
#include <utility>
#include <vector>

#include "support/arithmetic.h"
#include "tensor/footprint.h"

namespace anymetal::ops {
namespace {

HostProduct::Matrices matrices_of(const Tensor& tensor) {
  const Shape& steps = tensor.strides();
  return {tensor::origin_of(tensor), Shape(steps.begin(), steps.end() - 2), steps.end()[-2], steps.back()};
}

}  // namespace

HostProduct::HostProduct(const MatmulProblem& problem)
    : batch(problem.out.shape().begin(), problem.out.shape().end() - 2),
      rows(problem.out.shape().end()[-2]),
      columns(problem.out.shape().back()),
      depth(problem.a.shape().back()),
      a(matrices_of(problem.a)),
      b(matrices_of(problem.b)),
      out(matrices_of(problem.out)),
      input_dtype(problem.a.dtype()),
      result_dtype(problem.out.dtype()),
      scale(1 / problem.divisor) {}

HostProduct::Blocks HostProduct::blocks(std::int64_t threads, std::int64_t patch_rows, std::int64_t patch_columns,
                                        std::int64_t largest) const {
  const std::int64_t matrices = std::accumulate(batch.begin(), batch.end(), std::int64_t{1}, std::multiplies());
  std::int64_t down = ceil_div(rows, largest);
  std::int64_t across = ceil_div(columns, largest);
  while (true) {
    const std::int64_t height = ceil_div(rows, down * patch_rows) * patch_rows;
    const std::int64_t width = ceil_div(columns, across * patch_columns) * patch_columns;
    const std::int64_t count = matrices * ceil_div(rows, height) * ceil_div(columns, width);
    constexpr std::int64_t least_terms = 1 << 17;  // Enough to pay for handing a block to a thread.
    const bool is_small = height * width <= std::max(least_terms / depth, 2 * patch_rows * patch_columns);
    if (count % threads == 0 || count >= 16 * threads || is_small) return {height, width, count};
    ++(width == patch_columns || (height > width && height > patch_rows) ? down : across);
  }
}

HostProduct::Block HostProduct::block(const Blocks& blocks, std::int64_t index) const {
  const auto next_digit = [&](std::int64_t base) { return std::exchange(index, index / base) % base; };
  const std::int64_t column = next_digit(ceil_div(columns, blocks.columns)) * blocks.columns;
  const std::int64_t row = next_digit(ceil_div(rows, blocks.rows)) * blocks.rows;
  Block block{std::min(blocks.rows, rows - row), std::min(blocks.columns, columns - column),
              a.origin + row * a.row_step, b.origin + column * b.column_step,
              out.origin + row * out.row_step + column * out.column_step};
  for (std::size_t axis = batch.size(); axis-- > 0;) {
    const std::int64_t place = next_digit(batch[axis]);
    block.a += place * a.batch_steps[axis];
    block.b += place * b.batch_steps[axis];
    block.out += place * out.batch_steps[axis];
  }
  return block;
}

float* thread_scratch(std::int64_t count) {
  struct alignas(64) Line {
    float values[16];
  };
  thread_local std::vector<Line> lines;
  lines.resize(std::max<std::size_t>(lines.size(), ceil_div<std::int64_t>(count, 16)));
  return reinterpret_cast<float*>(lines.data());
}

}  // namespace anymetal::ops
