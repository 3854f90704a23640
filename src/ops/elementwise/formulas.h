#pragma once

#include <span>

#include "anymetal/ops/input.h"
#include "ops/common/checks.h"
#include "tensor/formula.h"
#include "tensor/node.h"

// Builds formulas over the functions of functions.metal, and runs them as generated kernels.
namespace anymetal::ops {

/// Converts as `astype` does.
tensor::Formula::Id convert(tensor::Formula& formula, tensor::Formula::Id value, DType dtype);

/// The input, as `dtype`. Throws ArgumentError for a number that does not fit it.
tensor::Formula::Id value_of(const Checks& checks, tensor::Formula& formula, const Input& input, DType dtype);

/// Whether one kernel has room for its buffers and arguments.
bool fits_one_kernel(const tensor::Formula& formula);

/// Whether each of its functions is about one instruction.
bool is_cheap(const tensor::Formula& formula);

/// The operands are the inputs, then the stores. The kernel is compiled when the node is encoded, so one that is fused
/// away costs no compile.
tensor::Node node_of(tensor::Formula formula);

/// Emits the formula, unless its shape is empty.
void emit_formula(tensor::Formula formula);

/// Stores `value` to `out`, converting it, and emits the formula. Where `out` partly overlaps an input, the result goes
/// through a new tensor.
void emit_formula_to(const Tensor& out, tensor::Formula formula, tensor::Formula::Id value);

/// The tuned version of a plain sum, which spares a decode step the need for a compiler. It may decline.
bool encode_cpu_add(const Encoder& encoder, const tensor::Formula& formula, std::span<const Buffer> buffers);

}  // namespace anymetal::ops
