#pragma once

#include <cstdint>
#include <optional>

#include "anymetal/ops/input.h"

// Reductions take every type, and accumulate in float32 or in 64-bit integers. NaN reaches the result.
namespace anymetal {

struct Over {
  std::optional<Axes> axes = {};  ///< All, if there is no list.
  bool keep_axes = false;         ///< Leaves them in the shape, with one element.
};

// Bool and signed integers give int64, and unsigned ones uint64.
Tensor sum(const Tensor& x, const Over& over = {}, const Out& out = {});
Tensor prod(const Tensor& x, const Over& over = {}, const Out& out = {});

// Bool and integers give float32.
Tensor mean(const Tensor& x, const Over& over = {}, const Out& out = {});
Tensor mean_of_squares(const Tensor& x, const Over& over = {}, const Out& out = {});

// These refuse to reduce an axis with no elements.
Tensor min(const Tensor& x, const Over& over = {}, const Out& out = {});
Tensor max(const Tensor& x, const Over& over = {}, const Out& out = {});

Tensor all(const Tensor& x, const Over& over = {}, const Out& out = {});
Tensor any(const Tensor& x, const Over& over = {}, const Out& out = {});

// The int64 index along one axis, or in the flattened tensor. As in NumPy, NaN wins, and so does the first of equals.
// `out` may be int32 where every index fits.
Tensor argmin(const Tensor& x, const Over& over = {}, const Out& out = {});
Tensor argmax(const Tensor& x, const Over& over = {}, const Out& out = {});

}  // namespace anymetal
