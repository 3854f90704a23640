#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "anymetal/ops.h"
#include "ops/attention/flash.h"
#include "ops/common/result.h"
#include "ops/common/tuned.h"
#include "ops/matmul/matmul.h"
#include "ops/norm/softmax.h"
#include "tensor/shapes.h"

namespace anymetal {
namespace {

constexpr std::int64_t most_scores = 1 << 25;

using ops::HeadsProblem;

std::int64_t key_count_of(const HeadsProblem& block) {
  return block.keys.shape().end()[-2];
}

HeadsProblem part_of(HeadsProblem block, std::size_t axis, std::int64_t begin, std::int64_t end) {
  for (Tensor* tensor : {&block.queries, &block.out}) *tensor = tensor->slice(axis, begin, end);
  if (block.mask) block.mask = block.mask->slice(axis, begin, end);
  if (axis + 2 < block.out.rank()) {
    for (Tensor* tensor : {&block.keys, &block.values}) *tensor = tensor->slice(axis, begin, end);
  } else if (block.keys_of_first_query) {
    const std::int64_t seen = std::clamp<std::int64_t>(*block.keys_of_first_query + end - 1, 0, key_count_of(block));
    *block.keys_of_first_query += begin;
    for (Tensor* tensor : {&block.keys, &block.values}) *tensor = tensor->slice(axis, 0, seen);
    if (block.mask) block.mask = block.mask->slice(axis + 1, 0, seen);
  }
  return block;
}

/// Two matrix products around a softmax, on as many queries at a time as a bounded table of scores holds. That takes
/// any head size and layout, and gains from every tuned product.
void emit_as_products(const HeadsProblem& block) {
  const std::int64_t rows = block.out.size() / block.out.shape().back();
  if (rows > 1 && key_count_of(block) > most_scores / rows) {
    std::size_t axis = 0;
    while (block.out.shape()[axis] == 1) ++axis;
    const std::int64_t extent = block.out.shape()[axis];
    emit_as_products(part_of(block, axis, 0, extent / 2));
    return emit_as_products(part_of(block, axis, extent / 2, extent));
  }
  const Device device = block.out.device();
  Shape shape = block.out.shape();
  shape.back() = key_count_of(block);
  // The weights of a long row would be subnormal in float16.
  const float gain = block.out.dtype() == DType::Float16 ? 0x1p15F : 1;
  const Tensor weights = Tensor::empty(device, shape, block.out.dtype());
  if (weights.size() > 0) {
    const Tensor scores = Tensor::empty(device, shape, DType::Float32);
    ops::emit_matmul({block.queries, swapaxes(block.keys, -1, -2), scores});
    ops::emit_softmax({scores, block.mask, weights, shape.size() - 1, block.scale, block.keys_of_first_query, gain});
  }
  ops::emit_matmul({weights, block.values, block.out, gain});
}

void emit_heads(const HeadsProblem& problem) {
  const Device device = problem.out.device();
  if (ops::emit_tuned(device, problem, {{backend::Kind::Cuda, ops::emit_cuda_flash_attention}})) return;
  // Only Apple's GPUs have SIMD-group matrices in hardware. Elsewhere the tuned products are faster.
  const bool has_products =
      ops::is_tuned_for(device, backend::Kind::Cpu) || ops::is_tuned_for(device, backend::Kind::Cuda);
  if (has_products || !ops::emit_flash_attention(problem)) emit_as_products(problem);
}

/// From the end; 1 for an axis that a shape lacks.
std::int64_t extent_of(const Tensor& tensor, std::size_t from_end) {
  return from_end <= tensor.rank() ? tensor.shape()[tensor.rank() - from_end] : 1;
}

/// The axes before the heads, broadcast.
Shape checked_batch(const ops::Checks& checks, const Tensor& queries, const Tensor& keys, const Tensor& values) {
  const auto refuse = [&](std::string_view rule) {
    checks.refuse(fmt::format("the queries {}, keys {} and values {} do not fit: {}", to_string(queries.shape()),
                              to_string(keys.shape()), to_string(values.shape()), rule));
  };
  std::optional<Shape> batch = Shape{};
  for (const Tensor* tensor : {&queries, &keys, &values}) {
    if (tensor->rank() < 2) refuse("each needs at least two axes");
    const Shape& shape = tensor->shape();
    batch = tensor::broadcast_shapes(*batch, Shape(shape.begin(), shape.end() - (shape.size() > 2 ? 3 : 2)));
    if (!batch) refuse(fmt::format("the axes before the heads must broadcast, so {}", tensor::broadcast_rule));
  }
  const std::int64_t kv_heads = extent_of(keys, 3);
  if (extent_of(queries, 1) != extent_of(keys, 1)) refuse("queries and keys need one head size");
  if (extent_of(keys, 2) != extent_of(values, 2) || kv_heads != extent_of(values, 3)) {
    refuse("keys and values need the same heads and length");
  }
  if (kv_heads == 0 ? extent_of(queries, 3) != 0 : extent_of(queries, 3) % kv_heads != 0) {
    refuse("the queries need a multiple of the heads of the keys");
  }
  return *batch;
}

}  // namespace

Tensor attention(const Tensor& queries, const Tensor& keys, const Tensor& values, const AttentionOptions& options,
                 const Out& out) {
  const ops::Checks checks("attention", queries.device());
  checks.floating(queries, "queries");
  checks.floating(keys, "keys");
  checks.floating(values, "values");
  const Shape batch = checked_batch(checks, queries, keys, values);
  const bool has_heads = std::max({queries.rank(), keys.rank(), values.rank()}) > 2;
  const std::int64_t heads = extent_of(queries, 3);
  const std::int64_t kv_heads = extent_of(keys, 3);
  const std::int64_t count = extent_of(queries, 2);
  const std::int64_t key_count = extent_of(keys, 2);
  const auto batched = [&](const Shape& last) {
    Shape shape = batch;
    shape.insert(shape.end(), last.begin(), last.end());
    return shape;
  };
  const auto by_query = [&](std::int64_t columns) {
    return has_heads ? batched({heads, count, columns}) : Shape{count, columns};
  };

  const auto head_size = static_cast<double>(std::max<std::int64_t>(extent_of(queries, 1), 1));
  const float scale = options.scale.value_or(static_cast<float>(1 / std::sqrt(head_size)));
  const std::optional<Tensor> mask = ops::checked_mask(checks, options.mask, scale, by_query(key_count));
  const DType dtype = checks.promote(checks.promote(queries.dtype(), keys.dtype()), values.dtype());
  const ops::Result result(checks, out, by_query(extent_of(values, 1)), dtype, {queries, keys, values, mask});
  if (result.is_empty()) return result.finish();

  const auto grouped = [&](const Tensor& tensor) {
    const std::int64_t columns = extent_of(tensor, 1);
    return broadcast_to(tensor, by_query(columns)).reshape(batched({kv_heads, heads / kv_heads, count, columns}));
  };
  const auto shared = [&](const Tensor& tensor) {
    return broadcast_to(expand_dims(ops::as_type(tensor, dtype), -3),
                        batched({kv_heads, heads / kv_heads, key_count, extent_of(tensor, 1)}));
  };
  // Contiguous queries of one group stack into one matrix, which reads the keys once.
  const Tensor typed = ops::as_type(queries, dtype);
  emit_heads({.queries = grouped(heads > kv_heads ? contiguous(typed) : typed),
              .keys = shared(keys),
              .values = shared(values),
              .mask = mask ? std::optional(grouped(*mask)) : std::nullopt,
              .out = grouped(result.target()),
              .scale = scale,
              .keys_of_first_query = options.causal ? std::optional(key_count - count + 1) : std::nullopt});
  return result.finish();
}

}  // namespace anymetal
