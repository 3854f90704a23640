#pragma once

#include <fmt/core.h>

#include <cstdint>
#include <filesystem>
#include <random>
#include <string>

#include "support/files.h"

namespace anymetal::testing {

/// Writes a Llama with one layer and random weights, as config.json and model.safetensors. It is for tests
/// that compare runs with each other; tests/python/llm checks what a model computes.
inline void write_tiny_model(const std::filesystem::path& folder, std::size_t vocabulary = 64) {
  constexpr std::size_t width = 16;
  std::string header = "{";
  std::string data;
  std::mt19937 random(1);
  const auto add = [&](std::string_view name, std::size_t rows) {
    const std::size_t start = data.size();
    for (std::size_t i = 0; i < std::max<std::size_t>(rows, 1) * width; ++i) {
      const float weight = static_cast<float>(random() % 2001) / 1000 - (rows == 0 ? 0.0F : 1.0F);
      data.append(reinterpret_cast<const char*>(&weight), sizeof weight);
    }
    header += fmt::format(R"("{}.weight":{{"dtype":"F32","shape":[{}{}],"data_offsets":[{},{}]}},)", name,
                          rows == 0 ? "" : fmt::format("{},", rows), width, start, data.size());
  };
  add("model.embed_tokens", vocabulary);
  add("lm_head", vocabulary);
  add("model.norm", 0);
  for (const char* norm : {"input_layernorm", "post_attention_layernorm"})
    add(fmt::format("model.layers.0.{}", norm), 0);
  for (const char* matrix :
       {"self_attn.q", "self_attn.k", "self_attn.v", "self_attn.o", "mlp.gate", "mlp.up", "mlp.down"}) {
    add(fmt::format("model.layers.0.{}_proj", matrix), width);
  }
  header.back() = '}';
  const std::uint64_t size = header.size();

  std::filesystem::create_directories(folder);
  write_file(folder / "model.safetensors",
             std::string(reinterpret_cast<const char*>(&size), sizeof size) + header + data);
  write_file(folder / "config.json",
             fmt::format(R"({{"model_type":"llama","vocab_size":{0},"hidden_size":{1},"intermediate_size":{1},)"
                         R"("num_hidden_layers":1,"num_attention_heads":1,"rms_norm_eps":1e-5,)"
                         R"("max_position_embeddings":4096}})",
                         vocabulary, width));
}

}  // namespace anymetal::testing
