#include "anymetal/llm/model.h"

#include <algorithm>

#include "models/failure_watch.h"
#include "models/llama/checkpoint.h"
#include "models/llama/transformer.h"
#include "support/fail.h"

namespace anymetal::llm {

Model Model::load(const std::filesystem::path& path, const Device& device, const LoadOptions& options) {
  if (options.quantize && !anymetal::is_quantized(*options.quantize)) {
    fail<ArgumentError>("cannot quantize to {}: the choices are q4_k, q5_k, q6_k, q4_1, q5_0, q5_1, q4_0 and q8_0",
                        name_of(*options.quantize));
  }
  std::error_code ignored;
  const Checkpoint checkpoint =
      std::filesystem::is_directory(path, ignored) ? checkpoint_from_hugging_face(path) : checkpoint_from_gguf(path);
  const FailureWatch uploads(device);
  Model model(std::make_shared<const Transformer>(checkpoint, device, options));
  // An upload that failed later would be reported once, and leave wrong weights for good.
  uploads.wait();
  // The uploads have filled the staging pool, which running the model hardly uses.
  device.trim();
  return model;
}

const Config& Model::config() const {
  return transformer_->config();
}

Device Model::device() const {
  return transformer_->device();
}

bool Model::is_quantized() const {
  const std::vector<WeightMatrix> matrices = transformer_->matrices();
  return std::any_of(matrices.begin(), matrices.end(),
                     [](const WeightMatrix& matrix) { return anymetal::is_quantized(matrix.format()); });
}

std::size_t Model::weight_bytes() const {
  std::size_t total = 0;
  for (const WeightMatrix& matrix : transformer_->matrices()) total += matrix.bytes();
  return total;
}

}  // namespace anymetal::llm
