#include "models/llama/checkpoint.h"

#include <algorithm>

#include "models/files/refusal.h"

namespace anymetal::llm {
namespace {

constexpr std::int64_t max_head_size = 256;  // The limit of `cached_attention`.

LayerParts<StoredTensor> gather_layer(const Config& config, TensorSet& tensors, const TensorNames& names,
                                      std::int64_t index) {
  const auto take = [&](std::string_view part, const Shape& shape) {
    return tensors.take(fmt::format("{}{}.{}", names.layer_prefix, index, part), shape);
  };
  const std::int64_t hidden = config.hidden_size;
  const std::int64_t query_width = config.heads * config.head_size;
  const std::int64_t key_width = config.kv_heads * config.head_size;
  LayerParts<StoredTensor> parts{
      .attention_norm = take(names.layer.attention_norm, {hidden}),
      .query = take(names.layer.query, {query_width, hidden}),
      .key = take(names.layer.key, {key_width, hidden}),
      .value = take(names.layer.value, {key_width, hidden}),
      .attention_output = take(names.layer.attention_output, {hidden, query_width}),
      .feed_forward_norm = take(names.layer.feed_forward_norm, {hidden}),
      .gate = take(names.layer.gate, {config.feed_forward_size, hidden}),
      .up = take(names.layer.up, {config.feed_forward_size, hidden}),
      .down = take(names.layer.down, {hidden, config.feed_forward_size}),
  };
  if (config.has_attention_bias) {
    parts.query_bias = take(names.layer.query_bias, {query_width});
    parts.key_bias = take(names.layer.key_bias, {key_width});
    parts.value_bias = take(names.layer.value_bias, {key_width});
  }
  if (config.has_head_norms) {
    parts.query_norm = take(names.layer.query_norm, {config.head_size});
    parts.key_norm = take(names.layer.key_norm, {config.head_size});
  }
  return parts;
}

}  // namespace

Config read_dimensions(const Metadata& metadata, std::string_view family, const SettingNames& names) {
  Config config;
  config.has_attention_bias = family == "qwen2";
  config.has_head_norms = family == "qwen3";
  config.hidden_size = metadata.count(names.hidden_size);
  config.feed_forward_size = metadata.count(names.feed_forward_size);
  config.layers = metadata.count(names.layers);
  config.heads = metadata.count(names.heads);
  config.kv_heads = metadata.count(names.kv_heads, config.heads);
  config.head_size = metadata.count(names.head_size, config.hidden_size / config.heads);
  config.context_length = metadata.count(names.context_length);
  const double epsilon = metadata.number(names.norm_epsilon);
  if (epsilon > 1) metadata.refuse_value(names.norm_epsilon, "it must be at most 1");
  config.norm_epsilon = static_cast<float>(epsilon);

  if (config.heads % config.kv_heads != 0) {
    metadata.refuse_value(names.kv_heads, fmt::format("it must divide the {} attention heads", config.heads));
  }
  if (config.head_size < 2 || config.head_size > max_head_size || config.head_size % 2 != 0) {
    refuse(metadata.file(), "its heads have size {}, but only even sizes from 2 to {} are implemented",
           config.head_size, max_head_size);
  }
  return config;
}

std::string read_family(const Metadata& metadata, std::string_view key) {
  std::string name = metadata.text(key);
  if (name != "llama" && name != "mistral" && name != "qwen2" && name != "qwen3") {
    metadata.refuse_value(key, "only 'llama', 'mistral', 'qwen2' and 'qwen3' are implemented");
  }
  return name;
}

void limit_to_window(std::int64_t window, Config& config) {
  if (window >= config.context_length) return;
  config.sliding_window = window;
  config.context_length = window;
}

void add_end_tokens(const Metadata& metadata, std::string_view key, Config& config) {
  std::vector<Token>& tokens = config.end_tokens;
  for (const std::int64_t id : metadata.indices(key, config.vocabulary_size)) tokens.push_back(static_cast<Token>(id));
  std::sort(tokens.begin(), tokens.end());
  tokens.erase(std::unique(tokens.begin(), tokens.end()), tokens.end());
}

Checkpoint gather_tensors(const Config& config, TensorSet tensors, const TensorNames& names) {
  const Shape table_shape{config.vocabulary_size, config.hidden_size};
  const std::size_t bytes = tensors.bytes();
  Checkpoint checkpoint{
      .config = config,
      .embedding = tensors.take(std::string(names.embedding), table_shape),
      .output_norm = tensors.take(std::string(names.output_norm), {config.hidden_size}),
      .bytes = bytes,
  };
  if (!config.tied_embeddings) checkpoint.output = tensors.take(std::string(names.output), table_shape);
  for (std::int64_t i = 0; i < config.layers; ++i) checkpoint.layers.push_back(gather_layer(config, tensors, names, i));
  tensors.require_empty();
  return checkpoint;
}

}  // namespace anymetal::llm
