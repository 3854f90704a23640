#pragma once

#include <cstdint>
#include <optional>

#include "anymetal/tensor.h"

namespace anymetal::ops {

/// Attention with elements, on matrices that all have the same leading axes. The keys and values have one type, and so
/// have the queries and `out`: that one, or float32.
struct HeadsProblem {
  Tensor queries;
  Tensor keys;
  Tensor values;
  std::optional<Tensor> mask;
  Tensor out;
  float scale;
  /// Each later query sees one more.
  std::optional<std::int64_t> keys_of_first_query;
  /// One int32 that adds to that. The keys are then a cache, and a query that has no place in it gives NaN.
  std::optional<Tensor> position = {};
};

/// These keep no scores in memory. Each returns false, having emitted nothing, for a problem that it is not written
/// for.
bool emit_flash_attention(const HeadsProblem& problem);
bool emit_cuda_flash_attention(const HeadsProblem& problem);

}  // namespace anymetal::ops
