#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>

#include "anymetal/dtype.h"
#include "backend/cuda/driver_api.h"

namespace anymetal::cuda {

/// `result[tokens, rows] = activations[tokens, columns] @ weights[rows, columns].T`, all row-major and dense.
/// Both inputs have `dtype`. Sums and the result are float32, and float32 inputs are never rounded to TF32.
struct Matmul {
  std::int64_t tokens;
  std::int64_t rows;
  std::int64_t columns;
  DType dtype;

  auto operator<=>(const Matmul&) const = default;
};

/// One GPU's use of cuBLASLt, which is loaded on first use. Any thread may call it.
class Blas {
 public:
  static constexpr std::size_t workspace_bytes = 32 << 20;

  /// Whether cuBLASLt is installed.
  static bool available();

  Blas();
  ~Blas();

  /// Queues the product. The context must be current, and the addresses must be aligned to 256 bytes.
  void run(const Matmul& matmul, const void* activations, const void* weights, float* result, void* workspace,
           StreamObject* stream);

 private:
  struct State;

  std::mutex mutex_;
  std::unique_ptr<State> state_;
};

}  // namespace anymetal::cuda
