#include "ops/window/geometry.h"

#include <fmt/core.h>

#include <algorithm>
#include <limits>

#include "ops/common/index_space.h"
#include "ops/common/kernels.h"
#include "tensor/footprint.h"
#include "tensor/node.h"
#include "tensor/shapes.h"

namespace anymetal::ops {

Geometry::Geometry(const Checks& checks, const Tensor& x, const Shape& size, const Window& window,
                   const Shape& usual_stride) {
  if (x.rank() < 3 || x.rank() > 2 + most_spatial_axes) {
    checks.refuse(fmt::format("'x' must be (batch, channels) and one to four spatial axes, but its shape is {}",
                              to_string(x.shape())));
  }
  const std::size_t count = x.rank() - 2;
  const auto pick = [&]<class T>(const std::vector<T>& list, std::string_view name, std::size_t axis) {
    if (list.size() != 1 && list.size() != count) {
      checks.refuse(fmt::format("the shape {} has {} spatial axes, so '{}' needs that many elements or one, not {}",
                                to_string(x.shape()), count, name, list.size()));
    }
    return list[list.size() == 1 ? 0 : axis];
  };
  const auto at_least = [&](std::int64_t least, std::int64_t value, std::string_view name) {
    constexpr std::int64_t most = std::numeric_limits<std::int32_t>::max();
    if (value < least || value > most)
      checks.refuse(fmt::format("'{}' must be from {} to {}, not {}", name, least, most, value));
    return value;
  };
  Shape sizes;
  for (std::size_t i = 0; i < count; ++i) {
    const Padding padding = window.padding.empty() ? Padding{} : pick(window.padding, "padding", i);
    WindowAxis axis{
        .extent = x.shape()[2 + i],
        .size = at_least(1, pick(size, "size", i), "size"),
        .stride = at_least(1, pick(window.stride.empty() ? usual_stride : window.stride, "stride", i), "stride"),
        .padding = at_least(0, padding.before, "padding"),
        .dilation = at_least(1, window.dilation.empty() ? 1 : pick(window.dilation, "dilation", i), "dilation")};
    if (axis.extent >> 62 != 0)
      checks.refuse(fmt::format("the shape {} has an axis too long to pad", to_string(x.shape())));
    const std::int64_t padded = axis.extent + axis.padding + at_least(0, padding.after, "padding");
    const std::int64_t reach = (axis.size - 1) * axis.dilation + 1;
    if (reach > padded) {
      checks.refuse(fmt::format("the window spans {} elements, but axis {} of the shape {} has {} with its padding",
                                reach, 2 + i, to_string(x.shape()), padded));
    }
    axis.out_extent = (padded - reach) / axis.stride + 1;
    axes_.push_back(axis);
    sizes.push_back(axis.size);
  }
  tensor::bytes_of(sizes, DType::UInt8);  // Refuses more taps than can be counted.
}

Shape Geometry::out_shape(std::int64_t batch, std::int64_t channels) const {
  Shape shape{batch, channels};
  for (const WindowAxis& axis : axes_) shape.push_back(axis.out_extent);
  return shape;
}

std::int64_t Geometry::taps() const {
  std::int64_t taps = 1;
  for (const WindowAxis& axis : axes_) taps *= axis.size;
  return taps;
}

bool Geometry::is_pointwise() const {
  return std::ranges::all_of(axes_, [](const WindowAxis& axis) {
    return axis.size == 1 && axis.stride == 1 && axis.padding == 0 && axis.out_extent == axis.extent;
  });
}

bool Geometry::may_miss_input() const {
  return std::ranges::any_of(axes_, [](const WindowAxis& axis) {
    const auto misses = [&](std::int64_t position) {
      const std::int64_t start = position * axis.stride - axis.padding;
      const std::int64_t skipped = start < 0 ? (axis.dilation - 1 - start) / axis.dilation : 0;
      return skipped >= axis.size || start + skipped * axis.dilation >= axis.extent;
    };
    // Between the ends, only taps that are further apart than the input is long can step over it.
    for (std::int64_t position = 1; axis.dilation > axis.extent && position < axis.out_extent; ++position) {
      if (misses(position)) return true;
    }
    return misses(0) || misses(axis.out_extent - 1);
  });
}

Geometry Geometry::part(std::size_t axis, std::int64_t begin, std::int64_t end) const {
  Geometry result = *this;
  result.axes_[axis].out_extent = end - begin;
  result.axes_[axis].padding -= begin * axes_[axis].stride;
  return result;
}

WindowArguments Geometry::arguments(const Tensor& x, const std::optional<Tensor>& weight, const Tensor& out) const {
  const auto steps = [&](std::size_t axis) {
    return WindowSteps{x.strides()[axis], weight ? weight->strides()[axis] : 0, out.strides()[axis]};
  };
  WindowArguments result{
      .out_channels = out.shape()[1],
      .taps = taps(),
      .origins = {tensor::origin_of(x), weight ? tensor::origin_of(*weight) : 0, tensor::origin_of(out)},
      .batch_steps = steps(0),
      .channel_steps = steps(1),
      .filter_step = steps(0).weight,
      .result_type = type_code(out)};
  for (std::size_t i = 0; i < axes_.size(); ++i) {
    result.axes[i] = axes_[i];
    result.axes[i].steps = steps(2 + i);
  }
  return result;
}

void Geometry::emit(std::string_view kernel, const std::vector<Tensor>& tensors, WindowArguments arguments,
                    std::int64_t threads) const {
  const Pipeline pipeline = built_in(tensors[0].device(), "window/window.metal", kernel,
                                     {{"element_type", type_code(tensors[0])}, {"spatial_axes", axes_.size()}});
  for (; arguments.first_thread < threads; arguments.first_thread += most_threads) {
    std::vector<Operand> operands(tensors.begin(), tensors.end());
    operands.emplace_back(Argument::bytes_of(arguments));
    tensor::emit_dispatch(pipeline, operands,
                          {.threads = {std::min<std::int64_t>(threads - arguments.first_thread, most_threads)}});
  }
}

}  // namespace anymetal::ops
