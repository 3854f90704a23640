#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "anymetal/ops/input.h"
#include "ops/common/checks.h"

namespace anymetal::ops {

/// Where an op's kernels write: `out` if that is safe, and else a new tensor, which `finish` copies there.
class Result {
 public:
  enum class Layout : std::uint8_t { Any, Contiguous };

  /// Checks `out`. The target overlaps none of `inputs`.
  Result(const Checks& checks, const Out& out, const Shape& shape, DType dtype,
         const std::vector<std::optional<Tensor>>& inputs, Layout layout = Layout::Any);

  const Tensor& target() const { return target_; }
  bool is_empty() const { return target_.size() == 0; }

  /// What the op returns.
  Tensor finish() const;

 private:
  Out out_;
  Tensor target_;
};

}  // namespace anymetal::ops
