#pragma once

#include <cstdint>
#include <optional>

#include "anymetal/ops/input.h"

namespace anymetal {

/// Which two elements of a head RoPE rotates together.
enum class RopePairs : std::uint8_t {
  Halves,    ///< i and i + head_size / 2, as in Hugging Face checkpoints.
  Adjacent,  ///< 2i and 2i + 1, as in Llama GGUF files.
};

/// Turns each pair (a, b) of the last axis into (a * cos - b * sin, b * cos + a * sin), in float32. `cos` and `sin`
/// broadcast to `x`, except that their last axis has an element for each pair or for each element. All are floating.
Tensor rope(const Tensor& x, const Tensor& cos, const Tensor& sin, RopePairs pairs = RopePairs::Halves,
            const Out& out = {});

/// Turns the halves (a, b) of the last axis into (-b, a).
Tensor rotate_half(const Tensor& x, const Out& out = {});

struct AttentionOptions {
  /// It broadcasts to [..., heads, queries, keys], and acts as in `softmax`. Hidden values are still multiplied, by 0,
  /// so they must be finite.
  std::optional<Tensor> mask = {};
  /// Each query sees the keys up to its own place, where the last query is at the last key.
  bool causal = false;
  std::optional<float> scale = {};  ///< By default 1 / sqrt(head_size).
};

/// `softmax(queries @ keys.T * scale + mask) @ values`, for floating types, which promote.
///
/// `queries` is [..., heads, n, head_size], `keys` [..., kv_heads, m, head_size] and `values`
/// [..., kv_heads, m, value_size]. Each run of `heads / kv_heads` heads shares its keys and values, and the leading
/// axes broadcast. A query that sees no key gives zeros.
Tensor attention(const Tensor& queries, const Tensor& keys, const Tensor& values, const AttentionOptions& options = {},
                 const Out& out = {});

struct Rope {
  Tensor table;  ///< [capacity, head_size / 2, 2]: the cosine and sine of each pair's angle at each position.
  RopePairs pairs;
};

/// Each is contiguous [kv_heads, capacity, head_size], in float16 or float32. Entries that were never written are never
/// read.
struct KvCache {
  Tensor keys;
  Tensor values;
};

/// Causal self-attention for n new tokens, the first of which is at `position`, an int32 tensor of one element.
///
/// It rotates the float32 `queries` [n, heads * head_size] and `keys` [n, kv_heads * head_size], stores `keys` and
/// `values` in the cache, and attends over everything up to each token, scaled by 1 / sqrt(head_size). `head_size` is
/// even and at most 256. A token outside the cache gives a row of NaN.
Tensor cached_attention(const Tensor& queries, const Tensor& keys, const Tensor& values, const Tensor& position,
                        const Rope& rope, const KvCache& cache);

}  // namespace anymetal
