#pragma once

#include <cstdint>
#include <optional>

#include "anymetal/tensor.h"
#include "anymetal/weights.h"

// Ops run on the calling thread's stream, or become steps of the program being traced. Their tensors are float32 and
// contiguous unless stated. An op with `out` writes its result there and returns it.
namespace anymetal {

/// `a + b`, for float32 or int32 tensors of one shape. `out` may be `a` or `b`.
Tensor add(const Tensor& a, const Tensor& b, const std::optional<Tensor>& out = std::nullopt);

/// The int32 index of the largest element along the last axis. As in NumPy, NaN is the largest and the first wins.
Tensor argmax(const Tensor& x, const std::optional<Tensor>& out = std::nullopt);

/// The rows of `table` that the int32 `ids` [n] name, as [n, columns]. An id outside the table gives a row of NaN.
Tensor embedding(const WeightMatrix& table, const Tensor& ids);

/// `x / sqrt(mean(x * x) + epsilon) * weight` along the last axis.
Tensor rms_norm(const Tensor& x, const Tensor& weight, float epsilon);

struct RmsNorm {
  Tensor weight;
  float epsilon;
};

/// Work that rides inside `linear`, so that a transformer layer needs few kernels.
struct LinearOptions {
  /// Applied to `x` first.
  std::optional<RmsNorm> norm = {};
  /// The product is multiplied by `silu(x @ gate.T)`. It has the shape of the weights.
  std::optional<WeightMatrix> gate = {};
  /// Added last. It has the shape of the result.
  std::optional<Tensor> residual = {};
};

/// `x @ weights.T`, from [n, columns] to [n, rows]. With quantised weights, tuned versions round `x` to 8 bits in
/// blocks of 32, as llama.cpp does.
Tensor linear(const Tensor& x, const WeightMatrix& weights, const LinearOptions& options = {});

/// Which two elements of a head RoPE rotates together.
enum class RopePairs : std::uint8_t {
  Halves,    ///< i and i + head_size / 2, as in Hugging Face checkpoints.
  Adjacent,  ///< 2i and 2i + 1, as in Llama GGUF files.
};

struct Rope {
  Tensor table;  ///< [capacity, head_size / 2, 2]: the cosine and sine of each pair's angle at each position.
  RopePairs pairs;
};

/// Each is [kv_heads, capacity, head_size], in float16 or float32. Entries that were never written are never read.
struct KvCache {
  Tensor keys;
  Tensor values;
};

/// Causal self-attention for n new tokens, the first of which is at `position`, an int32 tensor of one element.
///
/// It rotates `queries` [n, heads * head_size] and `keys` [n, kv_heads * head_size], stores `keys` and `values` in the
/// cache, and attends over everything up to each token, scaled by 1 / sqrt(head_size). The three inputs may be column
/// slices of a wider tensor. `head_size` is even and at most 256. A token outside the cache gives a row of NaN.
Tensor cached_attention(const Tensor& queries, const Tensor& keys, const Tensor& values, const Tensor& position,
                        const Rope& rope, const KvCache& cache);

}  // namespace anymetal
