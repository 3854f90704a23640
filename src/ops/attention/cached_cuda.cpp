#include <algorithm>
#include <bit>
#include <vector>

#include "ops/attention/cached.h"
#include "ops/common/cuda_kernel.h"
#include "support/arithmetic.h"
#include "tensor/node.h"

namespace anymetal::ops {
namespace {

bool cache_is_aligned(const KvCache& cache) {
  return is_vector_aligned(cache.keys) && is_vector_aligned(cache.values);
}

}  // namespace

bool emit_cuda_decode_attention(const AttentionProblem& problem) {
  const AttentionArguments& arguments = problem.arguments;
  const std::int64_t head_size = arguments.head_size;
  if (arguments.tokens != 1 || head_size < 8 || !std::has_single_bit(arguments.head_size) ||
      !cache_is_aligned(problem.cache)) {
    return false;
  }
  const Device device = problem.out.device();
  constexpr std::int64_t threads = 256;
  constexpr std::int64_t least_split_keys = 256;
  using enum CudaKernel::Use;
  const Pipeline pipeline = CudaKernel::build(device, "attention/decode.cu",
                                              {{"queries", Read},
                                               {"keys", Read},
                                               {"values", Read},
                                               {"position", Read},
                                               {"rope_table", Read},
                                               {"key_cache", Write},
                                               {"value_cache", Write},
                                               {"partials", Write},
                                               {"arrivals", Write},
                                               {"out", Write},
                                               {"arguments", ReadEarly}},
                                              {{"HEAD_SIZE", head_size},
                                               {"HALF_CACHE", problem.cache.keys.dtype() == DType::Float16},
                                               {"THREADS", threads},
                                               {"LEAST_SPLIT_KEYS", least_split_keys}});

  // The grid is fixed when the step is traced, so it is sized for a full cache. Splits with no keys leave at once.
  const std::int64_t to_fill_device = ceil_div(2 * device.info().compute_units, arguments.heads);
  const std::int64_t splits = std::min(to_fill_device, ceil_div<std::int64_t>(arguments.capacity, least_split_keys));
  const Tensor partials = Tensor::empty(device, {arguments.heads, splits, head_size + 2}, DType::Float32);
  // The kernel leaves these at zero, so a program keeps them as its own state, and need not restore them.
  const Tensor arrivals = [&] {
    const runtime::ImmediateWork outside_any_trace(true);
    return Tensor(device.upload(std::vector<std::uint32_t>(arguments.heads)), {arguments.heads}, DType::UInt32);
  }();
  tensor::emit_dispatch(
      pipeline,
      {problem.queries, problem.keys, problem.values, problem.position, problem.rope_table, problem.cache.keys,
       problem.cache.values, partials, arrivals, problem.out, Argument::bytes_of(arguments)},
      {.groups = {arguments.heads, splits}, .group_size = {threads}});
  return true;
}

}  // namespace anymetal::ops
