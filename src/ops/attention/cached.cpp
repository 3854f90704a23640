#include "ops/attention/cached.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "ops/attention/flash.h"
#include "ops/common/checks.h"
#include "ops/common/kernels.h"
#include "ops/common/tuned.h"
#include "support/arithmetic.h"
#include "tensor/footprint.h"

namespace anymetal {
namespace {

constexpr std::int64_t max_head_size = 256;

Pipeline kernel_for(const ops::AttentionProblem& problem, std::string_view name, const Constants& constants = {}) {
  return ops::built_in(problem.out.device(), "attention/cached.metal",
                       fmt::format("{}_{}", name, name_of(problem.cache.keys.dtype())), constants);
}

/// Fills the cache, and returns the rotated queries.
Tensor emit_rotate_and_store(const ops::AttentionProblem& problem) {
  const ops::AttentionArguments& arguments = problem.arguments;
  Tensor rotated = Tensor::empty(problem.out.device(), problem.out.shape(), DType::Float32);
  tensor::emit_dispatch(kernel_for(problem, "rotate_and_store"),
                        {problem.queries, problem.keys, problem.values, problem.position, problem.rope_table,
                         problem.cache.keys, problem.cache.values, rotated, Argument::bytes_of(arguments)},
                        {.threads = {arguments.head_size / 2, arguments.heads + arguments.kv_heads, arguments.tokens}});
  return rotated;
}

ops::HeadsProblem as_heads(const ops::AttentionProblem& problem, const Tensor& rotated) {
  const ops::AttentionArguments& arguments = problem.arguments;
  const std::int64_t kv_heads = arguments.kv_heads;
  const std::int64_t sharers = arguments.heads / kv_heads;
  const auto by_head = [&](const Tensor& rows) {
    return transpose(rows.reshape({arguments.tokens, kv_heads, sharers, -1}), Axes{1, 2, 0, 3});
  };
  const auto shared = [&](const Tensor& cache) {
    return broadcast_to(expand_dims(cache, 1), {kv_heads, sharers, arguments.capacity, arguments.head_size});
  };
  return {.queries = by_head(rotated),
          .keys = shared(problem.cache.keys),
          .values = shared(problem.cache.values),
          .mask = std::nullopt,
          .out = by_head(problem.out),
          .scale = 1 / std::sqrt(static_cast<float>(arguments.head_size)),
          .keys_of_first_query = 1,
          .position = problem.position};
}

/// Without `rotated` queries, the kernel rotates its one token and fills the cache itself.
void emit_attend(const ops::AttentionProblem& problem, const std::optional<Tensor>& rotated) {
  const ops::AttentionArguments& arguments = problem.arguments;
  const Pipeline attend = kernel_for(problem, "attend", {{"takes_new_token", !rotated}});
  const auto simd_groups = std::min<std::int64_t>(ops::most_attending_groups, ceil_div(arguments.capacity, 32));
  tensor::emit_dispatch(
      attend,
      {rotated.value_or(problem.queries), problem.keys, problem.values, problem.position, problem.rope_table,
       problem.cache.keys, problem.cache.values, problem.out, Argument::bytes_of(arguments)},
      {.groups = {arguments.heads, arguments.tokens}, .group_size = {ops::simd_group_size(attend, 32 * simd_groups)}});
}

void emit_portable_attention(const ops::AttentionProblem& problem) {
  if (problem.arguments.tokens == 1) return emit_attend(problem, std::nullopt);
  const Tensor rotated = emit_rotate_and_store(problem);
  const ops::HeadsProblem heads = as_heads(problem, rotated);
  if (ops::emit_tuned(rotated.device(), heads, {{backend::Kind::Cuda, ops::emit_cuda_flash_attention}})) return;
  if (!ops::emit_flash_attention(heads)) emit_attend(problem, rotated);
}

void check_cache(const ops::Checks& checks, const KvCache& cache) {
  const DType dtype = cache.keys.dtype();
  if (dtype != DType::Float16 && dtype != DType::Float32) {
    checks.refuse(fmt::format("the cache must be float16 or float32, but it is {}", name_of(dtype)));
  }
  checks.dense(cache.keys, "key cache", dtype, {-1, -1, -1});
  checks.dense(cache.values, "value cache", dtype, cache.keys.shape());
  const std::int64_t head_size = cache.keys.shape()[2];
  if (cache.keys.size() == 0 || head_size % 2 != 0 || head_size > max_head_size) {
    checks.refuse(fmt::format("the cache must have elements and an even head size of at most {}, but its shape is {}",
                              max_head_size, to_string(cache.keys.shape())));
  }
  if (tensor::overlap(cache.keys, cache.values)) checks.refuse("the two caches must not overlap");
}

/// Checks a matrix, and copies it unless its rows are dense, in order, and apart from the cache.
Tensor dense_rows(const ops::Checks& checks, const Tensor& tensor, std::string_view name, const Shape& shape,
                  const KvCache& cache) {
  checks.typed(tensor, name, DType::Float32);
  checks.shaped(tensor, name, shape);
  const std::int64_t row_stride = tensor.strides()[0];
  const bool fits = tensor.strides()[1] == 1 && row_stride >= 0 && row_stride >> 31 == 0 &&
                    !tensor::overlap(tensor, cache.keys) && !tensor::overlap(tensor, cache.values);
  return fits ? tensor : copy(tensor);
}

}  // namespace

Tensor cached_attention(const Tensor& queries, const Tensor& keys, const Tensor& values, const Tensor& position,
                        const Rope& rope, const KvCache& cache) {
  const Device device = queries.device();
  const ops::Checks checks("cached_attention", device);
  check_cache(checks, cache);
  const std::int64_t kv_heads = cache.keys.shape()[0];
  const std::int64_t capacity = cache.keys.shape()[1];
  const std::int64_t head_size = cache.keys.shape()[2];
  checks.typed(rope.table, "rope table", DType::Float32);
  checks.shaped(rope.table, "rope table", {capacity, head_size / 2, 2});
  checks.dense(reshape(position, {-1}), "position", DType::Int32, {1});
  checks.shaped(queries, "queries", {-1, -1});
  const std::int64_t tokens = queries.shape()[0];
  const std::int64_t width = queries.shape()[1];
  if (width == 0 || width % (kv_heads * head_size) != 0) {
    checks.refuse(fmt::format("'queries' must have a multiple of {} heads of {} columns, but its shape is {}", kv_heads,
                              head_size, to_string(queries.shape())));
  }

  const Tensor query_rows = dense_rows(checks, queries, "queries", {tokens, width}, cache);
  const Tensor key_rows = dense_rows(checks, keys, "keys", {tokens, kv_heads * head_size}, cache);
  const Tensor value_rows = dense_rows(checks, values, "values", {tokens, kv_heads * head_size}, cache);
  const bool adjacent = rope.pairs == RopePairs::Adjacent;
  const ops::AttentionArguments arguments{
      .tokens = checks.extent(tokens, "the number of tokens"),
      .heads = checks.extent(width, "the width of the queries") / static_cast<unsigned>(head_size),
      .kv_heads = static_cast<unsigned>(kv_heads),
      .head_size = static_cast<unsigned>(head_size),
      .capacity = checks.extent(capacity, "the capacity"),
      .query_stride = static_cast<unsigned>(query_rows.strides()[0]),
      .key_stride = static_cast<unsigned>(key_rows.strides()[0]),
      .value_stride = static_cast<unsigned>(value_rows.strides()[0]),
      .pair_step = adjacent ? 2U : 1U,
      .pair_distance = adjacent ? 1U : static_cast<unsigned>(head_size / 2)};
  const ops::AttentionProblem problem{query_rows,
                                      key_rows,
                                      value_rows,
                                      position,
                                      contiguous(rope.table),
                                      cache,
                                      Tensor::empty(device, queries.shape(), DType::Float32),
                                      arguments};
  if (tokens > 0 && !ops::emit_tuned(device, problem,
                                     {{backend::Kind::Cpu, ops::emit_cpu_attention},
                                      {backend::Kind::Cuda, ops::emit_cuda_decode_attention}})) {
    emit_portable_attention(problem);
  }
  return problem.out;
}

}  // namespace anymetal
