#pragma once

#include <cstdint>

#include "ops/reduce/passes.h"

namespace anymetal::ops {

/// A floating sum or extreme over the rows of `matrices`, into a contiguous result. Either the columns are dense, or
/// there is one and the rows are.
struct DenseReduction {
  Reduction reduction;
  std::int64_t matrices;
  std::int64_t matrix_step;
  std::int64_t length;
  std::int64_t step;
  std::int64_t columns;
};

/// Returns false, having emitted nothing, unless the reduction is such a one, and a version takes it.
bool emit_dense_reduction(const Reduction& reduction);
bool emit_cpu_dense_reduction(const DenseReduction& problem);

}  // namespace anymetal::ops
