#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "anymetal/ops/array.h"

// Convolution and pooling, as PyTorch defines them. `x` is [batch, channels, ...] with one to four spatial axes. For
// channels-last data, pass transposed views as `x` and `out`.
namespace anymetal {

/// Each list has an element for each spatial axis, one for all, or none for the default.
struct Window {
  Shape stride = {};  ///< By default 1 for a convolution, and the window's size for pooling.
  std::vector<Padding> padding = {};
  Shape dilation = {};
};

struct ConvOptions {
  std::optional<Tensor> bias = {};  ///< [filters].
  Window window = {};
  std::int64_t groups = 1;
};

/// The cross-correlation with `weight` [filters, channels / groups, ...]. The floating types promote, and sums are
/// float32.
Tensor conv(const Tensor& x, const Tensor& weight, const ConvOptions& options = {}, const Out& out = {});

// `size` has an element for each spatial axis, or one for all.

/// For every type. Padding never wins, and NaN does.
Tensor max_pool(const Tensor& x, const Shape& size, const Window& window = {}, const Out& out = {});
/// For floating types.
Tensor sum_pool(const Tensor& x, const Shape& size, const Window& window = {}, const Out& out = {});
/// For floating types. `count_padding` divides by the whole window, and not by the part of it inside `x`.
Tensor avg_pool(const Tensor& x, const Shape& size, const Window& window = {}, bool count_padding = true,
                const Out& out = {});

}  // namespace anymetal
