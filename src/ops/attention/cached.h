#pragma once

#include "anymetal/ops.h"

namespace anymetal::ops {

#include "ops/attention/arguments.h"

/// A validated, non-empty call of `cached_attention`.
struct AttentionProblem {
  Tensor queries;
  Tensor keys;
  Tensor values;
  Tensor position;
  Tensor rope_table;
  KvCache cache;
  Tensor out;
  AttentionArguments arguments;
};

bool emit_cpu_attention(const AttentionProblem& problem);
/// For one token, in one kernel.
bool emit_cuda_decode_attention(const AttentionProblem& problem);

}  // namespace anymetal::ops
