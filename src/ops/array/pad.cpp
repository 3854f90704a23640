#include <fmt/core.h>

#include <algorithm>

#include "anymetal/ops/array.h"
#include "anymetal/views.h"
#include "ops/common/result.h"

namespace anymetal {
namespace {

std::int64_t padded_extent(const ops::Checks& checks, const Tensor& x, std::size_t axis, Padding width, PadMode mode) {
  const std::int64_t extent = x.shape()[axis];
  const auto refuse = [&](std::string_view rule) {
    checks.refuse(fmt::format("the widths ({}, {}) on axis {} of the shape {} {}", width.before, width.after, axis,
                              to_string(x.shape()), rule));
  };
  const std::int64_t widest = std::max(width.before, width.after);
  if (std::min(width.before, width.after) < 0) refuse("must not be negative");
  if (mode == PadMode::Edge && widest > 0 && extent == 0) refuse("have no edge to repeat");
  if (mode == PadMode::Reflect && widest > 0 && widest >= extent) refuse("must be less than its extent, to reflect");
  std::int64_t total = 0;
  if (__builtin_add_overflow(width.before, width.after, &total) || __builtin_add_overflow(total, extent, &total)) {
    refuse("give more elements than 64 bits can count");
  }
  return total;
}

/// Fills the two borders of one axis from the elements between them.
void extend(const Tensor& padded, std::size_t axis, Padding width, PadMode mode) {
  const std::int64_t begin = width.before;
  const std::int64_t end = padded.shape()[axis] - width.after;
  const auto mirrored = [&](std::int64_t from, std::int64_t to) {
    return flip(padded.slice(axis, from, to), Axes{static_cast<std::int64_t>(axis)});
  };
  const bool repeats = mode == PadMode::Edge;
  if (width.before > 0) {
    assign(padded.slice(axis, 0, begin), repeats ? mirrored(begin, begin + 1) : mirrored(begin + 1, 2 * begin + 1));
  }
  if (width.after > 0) {
    assign(padded.slice(axis, end, end + width.after),
           mirrored(end - 1 - (repeats ? 0 : width.after), end - (repeats ? 0 : 1)));
  }
}

}  // namespace

Tensor pad(const Tensor& x, const std::vector<Padding>& widths, const PadOptions& options, const Out& out) {
  const ops::Checks checks("pad", x.device());
  if (widths.size() != 1 && widths.size() != x.rank()) {
    checks.refuse(fmt::format("the shape {} needs a pair of widths for each axis or one for all, but got {}",
                              to_string(x.shape()), widths.size()));
  }
  const auto width_of = [&](std::size_t axis) { return widths[widths.size() == 1 ? 0 : axis]; };
  Shape shape(x.rank());
  for (std::size_t axis = 0; axis < x.rank(); ++axis) {
    shape[axis] = padded_extent(checks, x, axis, width_of(axis), options.mode);
  }
  const ops::Result result(checks, out, shape, x.dtype(), {x});
  // The view that is cut down to `x` on the axes from `first` on.
  const auto inside = [&](std::size_t first) {
    Tensor view = result.target();
    for (std::size_t axis = first; axis < x.rank(); ++axis) {
      view = view.slice(axis, width_of(axis).before, width_of(axis).before + x.shape()[axis]);
    }
    return view;
  };

  if (options.mode == PadMode::Constant) assign(result.target(), options.value);
  assign(inside(0), x);
  for (std::size_t axis = 0; options.mode != PadMode::Constant && axis < x.rank(); ++axis) {
    extend(inside(axis + 1), axis, width_of(axis), options.mode);
  }
  return result.finish();
}

Tensor diag_gather(const Tensor& x, std::int64_t offset, std::int64_t columns, const Out& out) {
  const ops::Checks checks("diag_gather", x.device());
  checks.least_rank(x, "x", 2);
  Shape shape = x.shape();
  shape.back() = columns;
  const ops::Result result(checks, out, shape, x.dtype(), {});
  if (result.is_empty()) return result.finish();

  // In a copy with enough zeros around each row, the result is a view whose rows start one element earlier each.
  const std::int64_t rows = shape[x.rank() - 2];
  offset = std::clamp(offset, -columns, x.shape().back() + rows);
  std::vector<Padding> widths(x.rank());
  widths.back() = {std::max<std::int64_t>(rows - 1 - offset, 0),
                   std::max<std::int64_t>(offset + columns - x.shape().back(), 0)};
  const Tensor padded = pad(x, widths);
  Shape strides = padded.strides();
  --strides[x.rank() - 2];
  assign(result.target(), padded.as_strided(shape, strides, widths.back().before + offset));
  return result.finish();
}

}  // namespace anymetal
