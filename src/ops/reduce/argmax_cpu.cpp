#include <algorithm>
#include <bit>

#include "backend/cpu/cpu_backend.h"
#include "ops/common/tuned.h"
#include "ops/reduce/passes.h"

namespace anymetal::ops {
namespace {

/// Keys order as the floats do, with NaN above everything and both zeros equal.
std::int32_t key_of(float value) {
  constexpr std::int32_t infinity = 0x7f800000;
  const auto bits = std::bit_cast<std::int32_t>(value);
  const std::int32_t magnitude = bits & 0x7fffffff;
  return magnitude > infinity ? infinity + 1 : (bits < 0 ? -magnitude : magnitude);
}

/// Finds the winning run first, with a loop that vectorises, and only then the place in it.
std::int64_t argmax_of(const float* row, std::int64_t columns) {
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
  return best - row;
}

template <class Index>
void find_in_rows(const cpu::NativeContext& context, std::int64_t rows, std::int64_t columns) {
  context.pool.parallel_ranges(rows, [&](std::int64_t begin, std::int64_t end) {
    for (std::int64_t row = begin; row < end; ++row) {
      context.address<Index>(1)[row] =
          static_cast<Index>(argmax_of(context.address<float>(0) + row * columns, columns));
    }
  });
}

}  // namespace

bool emit_cpu_argmax(const Reduction& reduction) {
  const Tensor& x = reduction.x;
  const Tensor& out = reduction.out;
  if (reduction.folding != Folding::Max || x.dtype() != DType::Float32 || !x.is_contiguous() || !out.is_contiguous()) {
    return false;
  }
  const auto find = out.dtype() == DType::Int32 ? find_in_rows<std::int32_t> : find_in_rows<std::int64_t>;
  emit_native<cpu::NativeContext>(x.device(), "argmax", {{x}, {out, Access::ReadWrite}},
                                  [find, rows = out.size(), columns = x.shape().back()](
                                      const cpu::NativeContext& context) { find(context, rows, columns); });
  return true;
}

}  // namespace anymetal::ops
