#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "anymetal/llm/config.h"
#include "anymetal/llm/model.h"
#include "anymetal/ops.h"
#include "models/llama/checkpoint.h"

namespace anymetal::llm {

/// What attention needs for one sequence.
struct AttentionState {
  std::vector<KvCache> caches;  // One for each layer.
  Rope rope;
};

/// Llama's weights on a device, and its forward pass. The ops run eagerly or join a trace, as the caller decides.
class Transformer {
 public:
  Transformer(const Checkpoint& checkpoint, const Device& device, const LoadOptions& options);

  const Config& config() const { return config_; }
  Device device() const { return embedding_.device(); }
  /// Each one once.
  std::vector<WeightMatrix> matrices() const;

  AttentionState make_attention_state(std::int64_t capacity, DType cache_dtype) const;

  /// Runs `tokens` [n], the first of which is at `position`, and stores their keys and values in `state`. Returns the
  /// hidden states of the last `wanted` of them.
  Tensor hidden_states(const Tensor& tokens, const Tensor& position, const AttentionState& state,
                       std::int64_t wanted) const;

  /// From hidden states [n, hidden] to [n, vocabulary].
  Tensor logits(const Tensor& hidden, const Out& out = {}) const;

 private:
  struct Layer {
    RmsNorm attention_norm;
    std::vector<WeightMatrix> query_key_value;  // In that order, stacked as far as their formats agree.
    std::optional<Tensor> bias;                 // Of all their rows.
    std::vector<RmsNorm> head_norms;            // None, or that of the queries and that of the keys.
    WeightMatrix attention_output;
    RmsNorm feed_forward_norm;
    WeightMatrix gate;
    WeightMatrix up;
    WeightMatrix down;
  };
  class Loader;

  Transformer(const Checkpoint& checkpoint, Loader&& loader);
  Tensor attend(const Layer& layer, const Tensor& x, const Tensor& position, const Rope& rope,
                const KvCache& cache) const;

  Config config_;
  WeightMatrix embedding_;
  std::vector<Layer> layers_;
  RmsNorm output_norm_;
  std::optional<WeightMatrix> output_;  // None if the embeddings are tied.
};

}  // namespace anymetal::llm
