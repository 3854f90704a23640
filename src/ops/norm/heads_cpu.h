#pragma once

#include "anymetal/tensor.h"

namespace anymetal::ops {

/// A validated `rms_norm` with a weight, and with elements.
struct RmsNormProblem {
  Tensor x;
  Tensor weight;
  Tensor out;
  float epsilon;
};

/// For attention heads in float32, [tokens, heads, size], so that a model which normalises them needs no compiler.
bool emit_cpu_head_norm(const RmsNormProblem& problem);

}  // namespace anymetal::ops
