#include "models/llama/transformer.h"

#include <algorithm>
#include <array>
#include <initializer_list>
#include <iterator>

#include "anymetal/views.h"
#include "models/files/refusal.h"
#include "models/llama/rope.h"

namespace anymetal::llm {

// Moves stored tensors to the device, and drops their pages so that the model is never resident twice.
class Transformer::Loader {
 public:
  Loader(const Checkpoint& checkpoint, const Device& device, const LoadOptions& options)
      : checkpoint_(checkpoint), device_(device), options_(options) {}

  RmsNorm norm(const StoredTensor& tensor) { return {joined({&tensor}), checkpoint_.config.norm_epsilon}; }

  WeightMatrix matrix(const StoredTensor& tensor) { return stack({&tensor}, format_for(tensor)); }

  /// Unless it is the output matrix too, a step reads one row of it, which is not worth a GPU's own memory.
  WeightMatrix embedding(const StoredTensor& tensor, bool is_tied) {
    return is_tied ? matrix(tensor) : stack({&tensor}, format_for(tensor), Storage::Shared);
  }

  Layer layer(const LayerParts<StoredTensor>& parts) {
    const Config& config = checkpoint_.config;
    return {
        .attention_norm = norm(parts.attention_norm),
        .query_key_value = query_key_value(parts),
        .bias = config.has_attention_bias
                    ? std::optional(joined({&parts.query_bias, &parts.key_bias, &parts.value_bias}))
                    : std::nullopt,
        .head_norms =
            config.has_head_norms ? std::vector{norm(parts.query_norm), norm(parts.key_norm)} : std::vector<RmsNorm>{},
        .attention_output = matrix(parts.attention_output),
        .feed_forward_norm = norm(parts.feed_forward_norm),
        .gate = matrix(parts.gate),
        .up = matrix(parts.up),
        .down = matrix(parts.down),
    };
  }

 private:
  void note_loaded(const StoredTensor& tensor) {
    tensor.evict();
    loaded_bytes_ += tensor.data.size();
    if (options_.on_progress) options_.on_progress(loaded_bytes_, checkpoint_.bytes);
  }

  Tensor joined(std::initializer_list<const StoredTensor*> vectors) {
    std::vector<float> values;
    for (const StoredTensor* vector : vectors) {
      std::ranges::copy(vector->to_floats(), std::back_inserter(values));
      note_loaded(*vector);
    }
    Tensor result = Tensor::from_host(device_, values, {std::ssize(values)});
    result.buffer().freeze();
    return result;
  }

  WeightFormat format_for(const StoredTensor& tensor) const {
    const auto bytes_per_weight = [](WeightFormat format) {
      return static_cast<double>(block_bytes(format)) / static_cast<double>(block_weights(format));
    };
    if (!options_.quantize) return tensor.format;
    const auto fits = [&](WeightFormat format) { return tensor.shape.back() % block_weights(format) == 0; };
    WeightFormat wanted = *options_.quantize;
    if (wanted == WeightFormat::Q4_K && !fits(wanted)) wanted = WeightFormat::Q4_0;
    if (wanted == WeightFormat::Q5_K && !fits(wanted)) wanted = WeightFormat::Q5_1;
    if (wanted == WeightFormat::Q6_K && !fits(wanted)) wanted = WeightFormat::Q8_0;
    return fits(wanted) && bytes_per_weight(wanted) < bytes_per_weight(tensor.format) ? wanted : tensor.format;
  }

  std::vector<WeightMatrix> query_key_value(const LayerParts<StoredTensor>& parts) {
    const WeightFormat format = format_for(parts.query);
    if (format_for(parts.key) != format) return {matrix(parts.query), matrix(parts.key), matrix(parts.value)};
    if (format_for(parts.value) != format) return {stack({&parts.query, &parts.key}, format), matrix(parts.value)};
    return {stack({&parts.query, &parts.key, &parts.value}, format)};
  }

  WeightMatrix stack(std::initializer_list<const StoredTensor*> tensors, WeightFormat format,
                     std::optional<Storage> storage = {}) {
    std::vector<HostMatrix> parts;
    std::string names;
    for (const StoredTensor* tensor : tensors) {
      parts.push_back(tensor->matrix());
      names += (names.empty() ? "" : ", ") + quote(tensor->name);
    }
    std::optional<WeightMatrix> packed;
    try {
      packed.emplace(device_, parts, format, storage);
    } catch (const ArgumentError& error) {
      refuse((*tensors.begin())->file->path(), "cannot load {} as {}: {}", names, name_of(format), error.what());
    }
    for (const StoredTensor* tensor : tensors) note_loaded(*tensor);
    return *packed;
  }

  const Checkpoint& checkpoint_;
  Device device_;
  const LoadOptions& options_;
  std::size_t loaded_bytes_ = 0;
};

Transformer::Transformer(const Checkpoint& checkpoint, const Device& device, const LoadOptions& options)
    : Transformer(checkpoint, Loader(checkpoint, device, options)) {}

Transformer::Transformer(const Checkpoint& checkpoint, Loader&& loader)
    : config_(checkpoint.config),
      embedding_(loader.embedding(checkpoint.embedding, !checkpoint.output)),
      output_norm_(loader.norm(checkpoint.output_norm)) {
  for (const auto& parts : checkpoint.layers) layers_.push_back(loader.layer(parts));
  if (checkpoint.output) output_ = loader.matrix(*checkpoint.output);
}

std::vector<WeightMatrix> Transformer::matrices() const {
  std::vector<WeightMatrix> all{embedding_};
  for (const Layer& layer : layers_) {
    all.insert(all.end(), layer.query_key_value.begin(), layer.query_key_value.end());
    all.insert(all.end(), {layer.attention_output, layer.gate, layer.up, layer.down});
  }
  if (output_) all.push_back(*output_);
  return all;
}

AttentionState Transformer::make_attention_state(std::int64_t capacity, DType cache_dtype) const {
  // A driver rounds each allocation up to its pages, which for one of every layer would add up.
  const Shape shape{std::ssize(layers_), config_.kv_heads, capacity, config_.head_size};
  const KvCache all{Tensor::empty(device(), shape, cache_dtype), Tensor::empty(device(), shape, cache_dtype)};
  std::vector<KvCache> caches;
  caches.reserve(layers_.size());
  for (std::int64_t i = 0; i < std::ssize(layers_); ++i) {
    const auto of_layer = [&](const Tensor& tensor) {
      return tensor.slice(0, i, i + 1).reshape({config_.kv_heads, capacity, -1});
    };
    caches.push_back({of_layer(all.keys), of_layer(all.values)});
  }
  return {std::move(caches), make_rope(device(), config_, capacity)};
}

Tensor Transformer::attend(const Layer& layer, const Tensor& x, const Tensor& position, const Rope& rope,
                           const KvCache& cache) const {
  const std::int64_t key_width = config_.kv_heads * config_.head_size;
  const std::array widths{config_.heads * config_.head_size, key_width, key_width};
  const std::int64_t tokens = x.shape()[0];
  std::vector<Tensor> parts;
  std::int64_t first_row = 0;
  for (const WeightMatrix& matrix : layer.query_key_value) {
    LinearOptions options{.norm = layer.attention_norm};
    if (layer.bias) {
      options.residual =
          broadcast_to(layer.bias->slice(0, first_row, first_row + matrix.rows()), {tokens, matrix.rows()});
    }
    first_row += matrix.rows();
    const Tensor stacked = linear(x, matrix, options);
    for (std::int64_t begin = 0; begin < matrix.rows(); begin += parts.back().shape()[1])
      parts.push_back(stacked.slice(1, begin, begin + widths.at(parts.size())));
  }
  for (std::size_t i = 0; i < layer.head_norms.size(); ++i) {
    const auto& [weight, epsilon] = layer.head_norms[i];
    parts[i] = rms_norm(parts[i].reshape({tokens, -1, config_.head_size}), weight, epsilon).reshape({tokens, -1});
  }
  return cached_attention(parts[0], parts[1], parts[2], position, rope, cache);
}

Tensor Transformer::hidden_states(const Tensor& tokens, const Tensor& position, const AttentionState& state,
                                  std::int64_t wanted) const {
  const std::int64_t count = tokens.size();
  Tensor x = embedding(embedding_, tokens);
  for (std::size_t i = 0; i < layers_.size(); ++i) {
    const Layer& layer = layers_[i];
    Tensor attended = attend(layer, x, position, state.rope, state.caches[i]);
    // Once the last layer has stored its keys and values, nothing depends on the other rows.
    if (i + 1 == layers_.size() && wanted < count) {
      attended = attended.slice(0, count - wanted, count);
      x = x.slice(0, count - wanted, count);
    }
    x = linear(attended, layer.attention_output, {.residual = x});
    const Tensor activated = linear(x, layer.up, {.norm = layer.feed_forward_norm, .gate = layer.gate});
    x = linear(activated, layer.down, {.residual = x});
  }
  return x;
}

Tensor Transformer::logits(const Tensor& hidden, const Out& out) const {
  return linear(hidden, output_ ? *output_ : embedding_, {.norm = output_norm_}, out);
}

}  // namespace anymetal::llm
