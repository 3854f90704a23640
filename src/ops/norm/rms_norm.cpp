#include "anymetal/ops.h"
#include "ops/common/checks.h"
#include "ops/common/kernels.h"
#include "tensor/node.h"

namespace anymetal {

Tensor rms_norm(const Tensor& x, const Tensor& weight, float epsilon) {
  const ops::Checks checks("rms_norm", x.device());
  checks.dense(x, "x", DType::Float32);
  if (x.rank() == 0) checks.refuse("'x' needs at least one axis, but its shape is ()");
  checks.dense(weight, "weight", DType::Float32, {x.shape().back()});
  const std::uint32_t columns = checks.extent(x.shape().back(), "the last axis");

  Tensor out = Tensor::empty(x.device(), x.shape(), DType::Float32);
  if (x.size() == 0) return out;
  const auto [pipeline, group_size] = ops::built_in_reduction(x.device(), "norm/rms_norm.metal", "rms_norm");
  tensor::emit_dispatch(pipeline, {x, weight, out, columns, epsilon},
                        {.groups = {x.size() / columns}, .group_size = {group_size}});
  return out;
}

}  // namespace anymetal
