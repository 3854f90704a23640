#pragma once

#include "anymetal/tensor.h"
#include "anymetal/weights.h"

namespace anymetal::ops {

struct EmbeddingProblem {
  WeightMatrix table;
  Tensor ids;
  Tensor out;
};

bool emit_cpu_embedding(const EmbeddingProblem& problem);

}  // namespace anymetal::ops
