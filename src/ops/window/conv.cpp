#include <fmt/core.h>

#include <algorithm>

#include "anymetal/ops.h"
#include "ops/common/result.h"
#include "ops/matmul/matmul.h"
#include "ops/window/geometry.h"
#include "tensor/shapes.h"

namespace anymetal {
namespace {

/// With fewer filters in a group, unfolding the input costs more than the matrix product saves.
constexpr std::int64_t least_filters_to_unfold = 16;
/// Bounds the memory of the unfolded input.
constexpr std::int64_t most_patch_elements = 1 << 25;

Tensor unfold(const ops::Geometry& geometry, const Tensor& x) {
  Shape shape = geometry.out_shape(x.shape()[0], x.shape()[1]);
  shape.insert(shape.begin() + 2, geometry.taps());
  Tensor patches = Tensor::empty(x.device(), shape, x.dtype());
  const Tensor first_taps = squeeze(patches.slice(2, 0, 1), Axes{2});
  ops::WindowArguments arguments = geometry.arguments(x, std::nullopt, first_taps);
  arguments.tap_step = patches.strides()[2];
  geometry.emit("unfold", {x, patches}, arguments, first_taps.size());
  return patches;
}

/// `filters` is [groups, filters of a group, channels of a group * taps].
void emit_as_matmul(const ops::Geometry& geometry, const Tensor& x, const Tensor& filters, const Tensor& out) {
  const std::int64_t groups = filters.shape()[0];
  const std::int64_t depth = filters.shape()[2];
  const std::int64_t positions = out.size() / out.shape()[1];
  if (!geometry.is_pointwise() && positions > std::max<std::int64_t>(most_patch_elements / (groups * depth), 1)) {
    std::size_t axis = 0;
    while (axis == 1 || out.shape()[axis] == 1) ++axis;
    const std::int64_t extent = out.shape()[axis];
    for (const auto& [begin, end] : {std::pair(std::int64_t{0}, extent / 2), std::pair(extent / 2, extent)}) {
      emit_as_matmul(axis == 0 ? geometry : geometry.part(axis - 2, begin, end), axis == 0 ? x.slice(0, begin, end) : x,
                     filters, out.slice(axis, begin, end));
    }
    return;
  }

  const std::int64_t batch = x.shape()[0];
  const Tensor patches = reshape(geometry.is_pointwise() ? x : unfold(geometry, x), {batch, groups, depth, -1});
  const Shape shape{batch, groups, filters.shape()[1], positions / batch};
  const std::optional<Tensor> view = tensor::reshaped_view(out, shape);
  const Tensor products = view ? *view : Tensor::empty(out.device(), shape, out.dtype());
  ops::emit_matmul({broadcast_to(filters, {batch, groups, shape[2], depth}), patches, products});
  if (!view) assign(out, products.reshape(out.shape()));
}

void check_channels(const ops::Checks& checks, const Tensor& x, const Tensor& weight, std::int64_t groups) {
  if (weight.rank() != x.rank() || x.rank() < 3) {
    checks.refuse(fmt::format("'x' {} and 'weight' {} must have one rank, with two axes before the spatial ones",
                              to_string(x.shape()), to_string(weight.shape())));
  }
  if (groups < 1 || weight.shape()[0] % groups != 0 || x.shape()[1] % groups != 0 ||
      x.shape()[1] / groups != weight.shape()[1]) {
    checks.refuse(
        fmt::format("with {} groups, 'x' {} and 'weight' {} must be (batch, groups * channels, ...) and "
                    "(groups * filters, channels, ...)",
                    groups, to_string(x.shape()), to_string(weight.shape())));
  }
}

}  // namespace

Tensor conv(const Tensor& x, const Tensor& weight, const ConvOptions& options, const Out& out) {
  const ops::Checks checks("conv", x.device());
  checks.floating(x, "x");
  checks.floating(weight, "weight");
  check_channels(checks, x, weight, options.groups);
  const std::int64_t filters = weight.shape()[0];
  DType dtype = checks.promote(x.dtype(), weight.dtype());
  if (options.bias) {
    checks.floating(*options.bias, "bias");
    checks.shaped(*options.bias, "bias", {filters});
    dtype = checks.promote(dtype, options.bias->dtype());
  }
  const ops::Geometry geometry(checks, x, Shape(weight.shape().begin() + 2, weight.shape().end()), options.window, {1});
  const ops::Result result(checks, out, geometry.out_shape(x.shape()[0], filters), dtype, {x, weight, options.bias});
  if (result.is_empty()) return result.finish();

  const Tensor input = ops::as_type(x, dtype);
  const Tensor weights = ops::as_type(weight, dtype);
  // The sums are rounded only once they have their bias.
  const Tensor sums =
      options.bias ? Tensor::empty(x.device(), result.target().shape(), DType::Float32) : result.target();
  const std::int64_t group_filters = filters / options.groups;
  if (group_filters >= least_filters_to_unfold && x.size() > 0) {
    emit_as_matmul(geometry, input, reshape(weights, {options.groups, group_filters, -1}), sums);
  } else {
    ops::WindowArguments arguments = geometry.arguments(input, weights, sums);
    arguments.group_channels = weight.shape()[1];
    arguments.group_filters = group_filters;
    geometry.emit("convolve", {input, weights, sums}, arguments, sums.size());
  }
  if (options.bias) {
    Shape by_channel(x.rank() - 1, 1);
    by_channel.front() = filters;
    add(sums, options.bias->reshape(by_channel), result.target());
  }
  return result.finish();
}

}  // namespace anymetal
