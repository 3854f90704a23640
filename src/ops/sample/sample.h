#pragma once

#include <cstdint>

#include "anymetal/tensor.h"

namespace anymetal::ops {

#include "ops/sample/arguments.h"

/// Its tensors are contiguous.
struct SampleProblem {
  Tensor logits;
  Tensor uniform;
  Tensor out;
  SampleArguments arguments;
};

bool emit_cpu_sample(const SampleProblem& problem);

/// `sample` for one row, on the host.
std::int32_t sample_row(const float* logits, float uniform, const SampleArguments& arguments);

}  // namespace anymetal::ops
