#include <cctype>
#include <cstring>

#include "models/files/json.h"
#include "models/files/refusal.h"
#include "models/files/safetensors.h"
#include "models/llama/checkpoint.h"
#include "models/llama/rope.h"

namespace anymetal::llm {
namespace {

using namespace std::string_literals;

SettingNames json_setting_names() {
  return {
      .hidden_size = "hidden_size",
      .feed_forward_size = "intermediate_size",
      .layers = "num_hidden_layers",
      .heads = "num_attention_heads",
      .kv_heads = "num_key_value_heads",
      .head_size = "head_dim",
      .context_length = "max_position_embeddings",
      .norm_epsilon = "rms_norm_eps",
  };
}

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
              .down = "mlp.down_proj.weight",
              .query_bias = "self_attn.q_proj.bias",
              .key_bias = "self_attn.k_proj.bias",
              .value_bias = "self_attn.v_proj.bias",
              .query_norm = "self_attn.q_norm.weight",
              .key_norm = "self_attn.k_norm.weight"},
};

// Training tools leave all sorts of keys in config.json, so this lists those that change the maths.
void refuse_unimplemented(const Metadata& settings, const std::string& family) {
  settings.allow_value("architectures",
                       fmt::format("{}{}ForCausalLM", static_cast<char>(std::toupper(family[0])), family.substr(1)));
  settings.allow_value("hidden_act", "silu"s);
  settings.allow_value("attention_bias", family == "qwen2");
  settings.allow_value("mlp_bias", false);
  settings.allow_value("is_causal", true);
  settings.allow_value("rope_interleaved", false);
  settings.allow_value("partial_rotary_factor", 1);
  settings.forbid("dual_chunk_attention_config");
  settings.allow_value("use_mrope", false);
  settings.forbid("quantization_config");
  settings.forbid("auto_map");  // It replaces the model with the repository's own code.
}

void read_sliding_window(const Metadata& settings, std::string_view family, Config& config) {
  if (family == "llama") settings.forbid("sliding_window");
  const bool slides = family == "mistral" || (family != "llama" && settings.flag("use_sliding_window", false));
  if (!slides || settings.is_null("sliding_window")) return settings.allow_value("layer_types", "full_attention"s);
  limit_to_window(settings.count("sliding_window", 4096), config);
}

YarnScaling read_yarn_scaling(const Metadata& rope, const Config& config) {
  rope.allow_keys("", {"attention_factor", "beta_fast", "beta_slow", "factor", "original_max_position_embeddings",
                       "partial_rotary_factor", "rope_theta", "rope_type", "truncate", "type"});
  rope.allow_value("truncate", true);
  return {.factor = rope.number("factor"),
          .original_context_length = rope.number("original_max_position_embeddings", config.context_length),
          .low_turns = rope.number("beta_slow", 1),
          .high_turns = rope.number("beta_fast", 32),
          .gain = rope.contains("attention_factor") ? std::optional(rope.number("attention_factor")) : std::nullopt};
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

/// Returns the config with that section's rotation.
Config with_rope_section(const Metadata& rope, Config config, double outer_base) {
  const std::string_view type_key = rope.contains("type") && !rope.contains("rope_type") ? "type" : "rope_type";
  const std::string type = rope.text(type_key, "default");
  if (type != "default" && type != "linear" && type != "llama3" && type != "yarn") {
    rope.refuse_value(type_key, "only 'default', 'linear', 'llama3' and 'yarn' are implemented");
  }
  rope.allow_value("partial_rotary_factor", 1);
  const double base = rope.number("rope_theta", outer_base);
  if (type == "yarn") {
    read_yarn_scaling(rope, config).apply(base, config);
    return config;
  }
  rope.allow_keys("", {"factor", "high_freq_factor", "low_freq_factor", "original_max_position_embeddings",
                       "partial_rotary_factor", "rope_theta", "rope_type", "type"});
  if (type == "default" && rope.number("factor", 1.0) != 1) rope.refuse_value("factor", "no scaling type is named");
  config.rope_frequencies = rope_frequencies(config.head_size, base, type == "linear" ? rope.number("factor") : 1);
  if (type == "llama3") read_llama3_scaling(rope).apply(config.rope_frequencies);
  return config;
}

// Up to version 4, transformers wrote `rope_theta` and `rope_scaling`. Version 5 writes both in `rope_parameters`.
Config with_rope(const Metadata& settings, Config config) {
  const double base = settings.number("rope_theta", 10000.0);
  config.rope_pairs = RopePairs::Halves;
  config.rope_frequencies = rope_frequencies(config.head_size, base);
  const Metadata* scaling = settings.section("rope_scaling");
  const Metadata* parameters = settings.section("rope_parameters");
  if (parameters == nullptr) return scaling != nullptr ? with_rope_section(*scaling, config, base) : config;
  if (settings.contains("rope_theta") && parameters->number("rope_theta", base) != base) {
    settings.refuse_value("rope_theta", "'rope_parameters' says otherwise");
  }
  Config result = with_rope_section(*parameters, config, base);
  if (scaling == nullptr) return result;
  const Config other = with_rope_section(*scaling, config, base);
  if (other.rope_frequencies != result.rope_frequencies || other.rope_gain != result.rope_gain) {
    settings.refuse_value("rope_scaling", "'rope_parameters' says otherwise");
  }
  return result;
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
  const std::string family = read_family(settings, "model_type");
  refuse_unimplemented(settings, family);

  Config config = with_rope(settings, read_dimensions(settings, family, json_setting_names()));
  read_sliding_window(settings, family, config);
  config.vocabulary_size = settings.count("vocab_size");
  config.tied_embeddings = settings.flag("tie_word_embeddings", false);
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
