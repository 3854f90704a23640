#include <cmath>
#include <limits>

#include "models/files/gguf.h"
#include "models/files/refusal.h"
#include "models/llama/checkpoint.h"
#include "models/llama/rope.h"

namespace anymetal::llm {
namespace {

constexpr SettingNames setting_names{
    .hidden_size = "llama.embedding_length",
    .feed_forward_size = "llama.feed_forward_length",
    .layers = "llama.block_count",
    .heads = "llama.attention.head_count",
    .kv_heads = "llama.attention.head_count_kv",
    .head_size = "llama.attention.key_length",
    .context_length = "llama.context_length",
    .norm_epsilon = "llama.attention.layer_norm_rms_epsilon",
};

constexpr TensorNames tensor_names{
    .embedding = "token_embd.weight",
    .output_norm = "output_norm.weight",
    .output = "output.weight",
    .layer_prefix = "blk.",
    .layer = {.attention_norm = "attn_norm.weight",
              .query = "attn_q.weight",
              .key = "attn_k.weight",
              .value = "attn_v.weight",
              .attention_output = "attn_output.weight",
              .feed_forward_norm = "ffn_norm.weight",
              .gate = "ffn_gate.weight",
              .up = "ffn_up.weight",
              .down = "ffn_down.weight"},
};

// Any key of the architecture's namespace may change the maths, so one that is not known is refused.
void refuse_unimplemented(const Metadata& metadata, const Config& config) {
  metadata.allow_value("llama.expert_count", 0);
  metadata.allow_value("llama.expert_used_count", 0);
  metadata.allow_value("llama.attention.causal", true);
  metadata.allow_value("llama.attention.value_length", config.head_size);
  metadata.allow_value("llama.rope.dimension_count", config.head_size);
  metadata.allow_keys("llama.", {"attention.causal",
                                 "attention.head_count",
                                 "attention.head_count_kv",
                                 "attention.key_length",
                                 "attention.layer_norm_rms_epsilon",
                                 "attention.value_length",
                                 "block_count",
                                 "context_length",
                                 "embedding_length",
                                 "expert_count",
                                 "expert_used_count",
                                 "feed_forward_length",
                                 "rope.dimension_count",
                                 "rope.freq_base",
                                 "rope.scale_linear",
                                 "rope.scaling.factor",
                                 "rope.scaling.finetuned",
                                 "rope.scaling.original_context_length",
                                 "rope.scaling.type",
                                 "vocab_size"});
}

// Many files state the size only as the embedding table's height.
std::int64_t read_vocabulary_size(const GgufFile& gguf) {
  const StoredTensor* table = gguf.tensors.find(std::string(tensor_names.embedding));
  if (table == nullptr || table->shape.size() != 2 || table->shape[0] < 1 ||
      table->shape[0] > std::numeric_limits<Token>::max()) {
    refuse(gguf.metadata.file(), "tensor '{}' is missing or is no table of embeddings", tensor_names.embedding);
  }
  return gguf.metadata.count("llama.vocab_size", table->shape[0]);
}

double read_linear_scaling(const Metadata& metadata) {
  const std::string type = metadata.text("llama.rope.scaling.type", "linear");
  if (type != "linear" && type != "none") {
    metadata.refuse_value("llama.rope.scaling.type", "only 'none' and 'linear' are implemented");
  }
  const std::string_view key =
      metadata.contains("llama.rope.scaling.factor") ? "llama.rope.scaling.factor" : "llama.rope.scale_linear";
  const double factor = metadata.number(key, 1.0);
  if (type == "none" && factor != 1) metadata.refuse_value(key, "the scaling type is 'none'");
  return factor;
}

std::vector<double> read_rope_frequencies(GgufFile& gguf, std::int64_t head_size) {
  const double base = gguf.metadata.number("llama.rope.freq_base", 10000.0);
  std::vector<double> frequencies = rope_frequencies(head_size, base, read_linear_scaling(gguf.metadata));

  // This is how converters store Llama 3.1's scaling.
  const std::string name = "rope_freqs.weight";
  if (gguf.tensors.find(name) == nullptr) return frequencies;
  const std::vector<float> divisors = gguf.tensors.take(name, {head_size / 2}).to_floats();
  for (std::size_t i = 0; i < divisors.size(); ++i) {
    if (!std::isfinite(divisors[i]) || divisors[i] <= 0) {
      refuse(gguf.metadata.file(), "tensor '{}' holds {}, but its factors must be positive", name, divisors[i]);
    }
    frequencies[i] /= divisors[i];
  }
  return frequencies;
}

}  // namespace

Checkpoint checkpoint_from_gguf(const std::filesystem::path& file) {
  GgufFile gguf = read_gguf(file);
  const Metadata& metadata = gguf.metadata;
  if (metadata.contains("split.no")) metadata.allow_value("split.count", 1);
  if (metadata.text("general.architecture") != "llama") {
    metadata.refuse_value("general.architecture", "only 'llama' is implemented");
  }

  Config config = read_dimensions(metadata, setting_names);
  config.rope_pairs = RopePairs::Adjacent;
  config.rope_frequencies = read_rope_frequencies(gguf, config.head_size);
  refuse_unimplemented(metadata, config);
  config.vocabulary_size = read_vocabulary_size(gguf);
  config.tied_embeddings = gguf.tensors.find(std::string(tensor_names.output)) == nullptr;
  for (const std::string_view end : {"eos", "eot", "eom"}) {
    add_end_tokens(metadata, fmt::format("tokenizer.ggml.{}_token_id", end), config);
  }
  return gather_tensors(config, std::move(gguf.tensors), tensor_names);
}

}  // namespace anymetal::llm
