#pragma once

#include <cstdint>

#include "ops/matmul/matmul.h"

namespace anymetal::ops {

/// A MatmulProblem without its tensors, and how the CPU's threads share it.
struct HostProduct {
  /// In elements, from the lowest of the tensor's span.
  struct Matrices {
    std::int64_t origin;
    Shape batch_steps;
    std::int64_t row_step;
    std::int64_t column_step;
  };

  /// The size of a full block of the result, and how many there are.
  struct Blocks {
    std::int64_t rows;
    std::int64_t columns;
    std::int64_t count;
  };

  /// Its size, and where it starts in each tensor.
  struct Block {
    std::int64_t rows;
    std::int64_t columns;
    std::int64_t a;
    std::int64_t b;
    std::int64_t out;
  };

  explicit HostProduct(const MatmulProblem& problem);

  /// Blocks of whole patches. Large ones copy least, so they are only as small as it takes to keep each thread busy.
  Blocks blocks(std::int64_t threads, std::int64_t patch_rows, std::int64_t patch_columns, std::int64_t largest) const;
  Block block(const Blocks& blocks, std::int64_t index) const;

  Shape batch;
  std::int64_t rows;
  std::int64_t columns;
  std::int64_t depth;
  Matrices a;
  Matrices b;
  Matrices out;
  DType input_dtype;
  DType result_dtype;
  float scale;
};

/// Room for `count` floats on a cache line's boundary, until this thread's next call. Fresh memory for each product
/// would cost a fault for every page.
float* thread_scratch(std::int64_t count);

}  // namespace anymetal::ops
