#include "ops/common/result.h"

#include <algorithm>

#include "anymetal/ops/array.h"
#include "tensor/footprint.h"
#include "tensor/shapes.h"

namespace anymetal::ops {
namespace {

bool takes_result(const Checks& checks, const Tensor& out, const Shape& shape, DType dtype,
                  const std::vector<std::optional<Tensor>>& inputs, Result::Layout layout) {
  tensor::bytes_of(shape, dtype);  // Refuses a negative extent.
  checks.typed(out, "out", dtype);
  checks.writable(out, "out", shape);
  const auto overlaps_out = [&](const std::optional<Tensor>& input) { return input && tensor::overlap(*input, out); };
  return (layout == Result::Layout::Any || out.is_contiguous()) && std::ranges::none_of(inputs, overlaps_out);
}

}  // namespace

Result::Result(const Checks& checks, const Out& out, const Shape& shape, DType dtype,
               const std::vector<std::optional<Tensor>>& inputs, Layout layout)
    : out_(out),
      target_(out && takes_result(checks, *out, shape, dtype, inputs, layout)
                  ? *out
                  : Tensor::empty(checks.device(), shape, dtype)) {}

Tensor Result::finish() const {
  return out_ && out_->storage() != target_.storage() ? assign(*out_, target_) : target_;
}

}  // namespace anymetal::ops
