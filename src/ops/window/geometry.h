#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "anymetal/ops/window.h"
#include "ops/common/checks.h"

namespace anymetal::ops {

#include "ops/window/arguments.h"

/// How a window slides over the spatial axes of a tensor.
class Geometry {
 public:
  /// Checks everything. `size` and `usual_stride` have an element for each spatial axis, or one for all.
  Geometry(const Checks& checks, const Tensor& x, const Shape& size, const Window& window, const Shape& usual_stride);

  Shape out_shape(std::int64_t batch, std::int64_t channels) const;
  std::int64_t taps() const;
  /// Whether each result sees just the element at its own position.
  bool is_pointwise() const;
  /// Whether a window might hold nothing but padding.
  bool may_miss_input() const;

  /// For the results [begin, end) of one spatial axis.
  Geometry part(std::size_t axis, std::int64_t begin, std::int64_t end) const;

  /// `out` has the shape of the results. The caller sets what only its kernel needs.
  WindowArguments arguments(const Tensor& x, const std::optional<Tensor>& weight, const Tensor& out) const;

  /// Runs a kernel of window.metal, whose parameters are `tensors` and then the arguments.
  void emit(std::string_view kernel, const std::vector<Tensor>& tensors, WindowArguments arguments,
            std::int64_t threads) const;

 private:
  std::vector<WindowAxis> axes_;
};

}  // namespace anymetal::ops
