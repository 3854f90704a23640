#pragma once

#include <cstddef>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>

#include "anymetal/device.h"
#include "anymetal/llm/config.h"
#include "anymetal/weights.h"

namespace anymetal::llm {

class Transformer;

struct LoadOptions {
  /// A quantised format. It applies to every matrix whose rows are whole blocks and which is not already as small.
  /// Where rows are no multiple of 256, Q4_0 stands in for Q4_K, Q5_1 for Q5_K, and Q8_0 for Q6_K.
  std::optional<WeightFormat> quantize = {};
  /// Is told after each tensor how many of the files' bytes are loaded. It may throw, which ends the load.
  std::function<void(std::size_t done, std::size_t total)> on_progress = {};
};

/// A language model's weights on a device. It never changes, any thread may use it, and it is cheap to copy.
class Model {
 public:
  /// `path` is a GGUF file, the first part of a split one, or a folder with config.json and safetensors files. They
  /// may go once this returns.
  ///
  /// Throws ArgumentError if a file cannot be read, and FormatError if one is damaged or asks for something that is
  /// not implemented. Settings, names, types and shapes are all checked before any device memory is allocated.
  static Model load(const std::filesystem::path& path, const Device& device, const LoadOptions& options = {});

  const Config& config() const;
  Device device() const;
  /// Whether any matrix is quantised, by its file or by `LoadOptions`.
  bool is_quantized() const;
  /// Of device memory, for the matrices.
  std::size_t weight_bytes() const;

  const Transformer& transformer() const { return *transformer_; }

 private:
  explicit Model(std::shared_ptr<const Transformer> transformer) : transformer_(std::move(transformer)) {}

  std::shared_ptr<const Transformer> transformer_;
};

}  // namespace anymetal::llm
