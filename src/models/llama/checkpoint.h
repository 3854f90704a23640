#pragma once

#include <filesystem>
#include <optional>
#include <string_view>
#include <vector>

#include "anymetal/llm/config.h"
#include "models/files/metadata.h"
#include "models/files/tensor_set.h"

namespace anymetal::llm {

/// One `T` for each tensor of a layer.
template <class T>
struct LayerParts {
  T attention_norm, query, key, value, attention_output;
  T feed_forward_norm, gate, up, down;
  // Only where the Config says so.
  T query_bias = {}, key_bias = {}, value_bias = {}, query_norm = {}, key_norm = {};
};

/// A Llama model in mapped files, all checked and none of it on a device yet.
struct Checkpoint {
  Config config;
  StoredTensor embedding;
  std::vector<LayerParts<StoredTensor>> layers;
  StoredTensor output_norm;
  std::optional<StoredTensor> output;  // None if the embeddings are tied.
  std::size_t bytes = 0;               // Of all the tensors.
};

Checkpoint checkpoint_from_gguf(const std::filesystem::path& file);
Checkpoint checkpoint_from_hugging_face(const std::filesystem::path& folder);

// The rest is what those two readers share.

/// How a kind of file names the tensors. A layer's are `layer_prefix`, its index, a dot, and one of `layer`.
struct TensorNames {
  std::string_view embedding, output_norm, output, layer_prefix;
  LayerParts<std::string_view> layer;
};

/// How a kind of file names the settings that every kind has.
struct SettingNames {
  std::string hidden_size, feed_forward_size, layers, heads, kv_heads, head_size, context_length, norm_epsilon;
};

/// A config with those settings, checked against each other and against what the ops support.
Config read_dimensions(const Metadata& metadata, std::string_view family, const SettingNames& names);

/// The text under `key`. Throws FormatError unless it names a family that is implemented.
std::string read_family(const Metadata& metadata, std::string_view key);

/// Limits the context to a window, inside which sliding attention is plain attention.
void limit_to_window(std::int64_t window, Config& config);

/// Adds the token or tokens under `key`, if there are any, to `config.end_tokens`.
void add_end_tokens(const Metadata& metadata, std::string_view key, Config& config);

/// Takes the tensors that `config` calls for. Throws FormatError if one is missing, misshapen or left over.
Checkpoint gather_tensors(const Config& config, TensorSet tensors, const TensorNames& names);

}  // namespace anymetal::llm
