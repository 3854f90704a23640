#include <cstring>

#include "models/files/json.h"
#include "models/files/refusal.h"
#include "models/files/safetensors.h"
#include "models/llama/checkpoint.h"
#include "models/llama/rope.h"

namespace anymetal::llm {
namespace {

using namespace std::string_literals;

constexpr SettingNames setting_names{
    .hidden_size = "hidden_size",
    .feed_forward_size = "intermediate_size",
    .layers = "num_hidden_layers",
    .heads = "num_attention_heads",
    .kv_heads = "num_key_value_heads",
    .head_size = "head_dim",
    .context_length = "max_position_embeddings",
    .norm_epsilon = "rms_norm_eps",
};

constexpr TensorNames tensor_names{
    .embedding = "model.embed_tokens.weight",
    .output_norm = "model.norm.weight",
    .output = "lm_head.weight",
    .layer_prefix = "model.layers.",
    .layer = {.attention_norm = "input_layernorm.weight",
              .query = "self_attn.q_proj.weight",
              .key = "self_attn.k_proj.weight",
              .value = "self_attn.v_proj.weight",
              .attention_output = "self_attn.o_proj.weight",
              .feed_forward_norm = "post_attention_layernorm.weight",
              .gate = "mlp.gate_proj.weight",
              .up = "mlp.up_proj.weight",
              .down = "mlp.down_proj.weight"},
};

// Training tools leave all sorts of keys in config.json, so this lists those that change the maths.
void refuse_unimplemented(const Metadata& settings) {
  if (settings.text("model_type") != "llama") settings.refuse_value("model_type", "only 'llama' is implemented");
  settings.allow_value("architectures", "LlamaForCausalLM"s);
  settings.allow_value("hidden_act", "silu"s);
  settings.allow_value("layer_types", "full_attention"s);
  settings.allow_value("attention_bias", false);
  settings.allow_value("mlp_bias", false);
  settings.allow_value("is_causal", true);
  settings.allow_value("rope_interleaved", false);
  settings.allow_value("partial_rotary_factor", 1);
  settings.forbid("sliding_window");
  settings.forbid("quantization_config");
  settings.forbid("auto_map");  // It replaces the model with the repository's own code.
}

Llama3Scaling read_llama3_scaling(const Metadata& rope) {
  const Llama3Scaling scaling{
      .factor = rope.number("factor"),
      .low_turns = rope.number("low_freq_factor"),
      .high_turns = rope.number("high_freq_factor"),
      .original_context_length = rope.number("original_max_position_embeddings"),
  };
  if (scaling.high_turns <= scaling.low_turns) {
    rope.refuse_value("high_freq_factor", "it must be greater than 'low_freq_factor'");
  }
  return scaling;
}

std::vector<double> read_rope_section(const Metadata& rope, std::int64_t head_size, double outer_base) {
  const std::string_view type_key = rope.contains("type") && !rope.contains("rope_type") ? "type" : "rope_type";
  const std::string type = rope.text(type_key, "default");
  if (type != "default" && type != "linear" && type != "llama3") {
    rope.refuse_value(type_key, "only 'default', 'linear' and 'llama3' are implemented");
  }
  rope.allow_keys("", {"factor", "high_freq_factor", "low_freq_factor", "original_max_position_embeddings",
                       "partial_rotary_factor", "rope_theta", "rope_type", "type"});
  rope.allow_value("partial_rotary_factor", 1);
  if (type == "default" && rope.number("factor", 1.0) != 1) rope.refuse_value("factor", "no scaling type is named");

  const double base = rope.number("rope_theta", outer_base);
  std::vector<double> frequencies = rope_frequencies(head_size, base, type == "linear" ? rope.number("factor") : 1);
  if (type == "llama3") read_llama3_scaling(rope).apply(frequencies);
  return frequencies;
}

// Up to version 4, transformers wrote `rope_theta` and `rope_scaling`. Version 5 writes both in `rope_parameters`.
std::vector<double> read_rope_frequencies(const Metadata& settings, std::int64_t head_size) {
  const double base = settings.number("rope_theta", 10000.0);
  const Metadata* scaling = settings.section("rope_scaling");
  const Metadata* parameters = settings.section("rope_parameters");
  if (parameters == nullptr) {
    return scaling != nullptr ? read_rope_section(*scaling, head_size, base) : rope_frequencies(head_size, base);
  }
  if (settings.contains("rope_theta") && parameters->number("rope_theta", base) != base) {
    settings.refuse_value("rope_theta", "'rope_parameters' says otherwise");
  }
  std::vector<double> frequencies = read_rope_section(*parameters, head_size, base);
  if (scaling != nullptr && read_rope_section(*scaling, head_size, base) != frequencies) {
    settings.refuse_value("rope_scaling", "'rope_parameters' says otherwise");
  }
  return frequencies;
}

// Some checkpoints store a tied matrix twice. If the two differ, versions of transformers disagree on which counts.
void discard_tied_copy(TensorSet& tensors, const Metadata& settings) {
  const StoredTensor* embedding = tensors.find(std::string(tensor_names.embedding));
  const StoredTensor* output = tensors.find(std::string(tensor_names.output));
  if (embedding == nullptr || output == nullptr) return;
  if (output->format != embedding->format || output->shape != embedding->shape ||
      std::memcmp(output->data.data(), embedding->data.data(), output->data.size()) != 0) {
    settings.refuse_value("tie_word_embeddings", fmt::format("tensor '{}' differs from the embeddings", output->name));
  }
  output->evict();
  tensors.discard(std::string(tensor_names.output));
}

// Old checkpoints saved what follows from the config, and transformers ignores it too.
void discard_saved_frequencies(TensorSet& tensors) {
  for (std::int64_t layer = 0;; ++layer) {
    const std::string name = fmt::format("{}{}.self_attn.rotary_emb.inv_freq", tensor_names.layer_prefix, layer);
    if (tensors.find(name) == nullptr) return;
    tensors.discard(name);
  }
}

}  // namespace

Checkpoint checkpoint_from_hugging_face(const std::filesystem::path& folder) {
  const Metadata settings = read_json_metadata(folder / "config.json");
  refuse_unimplemented(settings);

  Config config = read_dimensions(settings, setting_names);
  config.vocabulary_size = settings.count("vocab_size");
  config.tied_embeddings = settings.flag("tie_word_embeddings", false);
  config.rope_pairs = RopePairs::Halves;
  config.rope_frequencies = read_rope_frequencies(settings, config.head_size);
  add_end_tokens(settings, "eos_token_id", config);
  std::error_code ignored;
  if (const auto generation = folder / "generation_config.json"; std::filesystem::exists(generation, ignored)) {
    add_end_tokens(read_json_metadata(generation), "eos_token_id", config);
  }

  TensorSet tensors = read_safetensors(folder);
  if (config.tied_embeddings) discard_tied_copy(tensors, settings);
  discard_saved_frequencies(tensors);
  return gather_tensors(config, std::move(tensors), tensor_names);
}

}  // namespace anymetal::llm
