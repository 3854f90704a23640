#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "anymetal/ops.h"

namespace anymetal::llm {

/// An index into a model's vocabulary.
using Token = std::int32_t;

/// The shape and settings of a model of the Llama family, whichever kind of file they came from.
struct Config {
  std::int64_t vocabulary_size = 0;
  std::int64_t hidden_size = 0;
  std::int64_t feed_forward_size = 0;
  std::int64_t layers = 0;
  std::int64_t heads = 0;
  std::int64_t kv_heads = 0;
  std::int64_t head_size = 0;
  /// The longest sequence that the model was made for.
  std::int64_t context_length = 0;
  /// Set if the model's attention looks back only so far. Sliding is not implemented, so it limits `context_length`.
  std::optional<std::int64_t> sliding_window;
  float norm_epsilon = 0;
  /// Whether queries, keys and values have biases, as in Qwen2.
  bool has_attention_bias = false;
  /// Whether each head's queries and keys are normalised, as in Qwen3.
  bool has_head_norms = false;
  /// Whether the embedding table is the output matrix too.
  bool tied_embeddings = false;

  RopePairs rope_pairs = RopePairs::Halves;
  /// Radians per position for each of a head's `head_size / 2` pairs, with any scaling applied.
  std::vector<double> rope_frequencies;
  /// YaRN multiplies the rotated queries and keys by this.
  double rope_gain = 1;

  /// Every token that the files declare to end a text, in ascending order.
  std::vector<Token> end_tokens;
};

}  // namespace anymetal::llm
