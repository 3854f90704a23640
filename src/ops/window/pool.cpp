#include <fmt/core.h>

#include "ops/common/result.h"
#include "ops/window/geometry.h"

namespace anymetal {
namespace {

Tensor pool(std::string_view op, ops::Pooling pooling, const Tensor& x, const Shape& size, const Window& window,
            const Out& out) {
  const ops::Checks checks(op, x.device());
  if (pooling != ops::Pooling::Max) checks.floating(x, "x");
  const ops::Geometry geometry(checks, x, size, window, size);
  if (geometry.may_miss_input()) {
    checks.refuse(
        fmt::format("every window must hold an element, but with the size {} on the shape {} one holds only padding",
                    to_string(size), to_string(x.shape())));
  }
  const ops::Result result(checks, out, geometry.out_shape(x.shape()[0], x.shape()[1]), x.dtype(), {x});
  ops::WindowArguments arguments = geometry.arguments(x, std::nullopt, result.target());
  arguments.pooling = pooling;
  if (!result.is_empty()) geometry.emit("pool", {x, result.target()}, arguments, result.target().size());
  return result.finish();
}

}  // namespace

Tensor max_pool(const Tensor& x, const Shape& size, const Window& window, const Out& out) {
  return pool("max_pool", ops::Pooling::Max, x, size, window, out);
}

Tensor sum_pool(const Tensor& x, const Shape& size, const Window& window, const Out& out) {
  return pool("sum_pool", ops::Pooling::Sum, x, size, window, out);
}

Tensor avg_pool(const Tensor& x, const Shape& size, const Window& window, bool count_padding, const Out& out) {
  const ops::Pooling pooling = count_padding ? ops::Pooling::MeanOfWindow : ops::Pooling::MeanOfElements;
  return pool("avg_pool", pooling, x, size, window, out);
}

}  // namespace anymetal
