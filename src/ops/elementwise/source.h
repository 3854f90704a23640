#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "anymetal/launch.h"
#include "ops/common/index_space.h"
#include "tensor/formula.h"

namespace anymetal::ops {

/// What a formula's kernel is specialised for. Extents, other strides and constants are arguments.
struct FormulaLayout {
  /// How a parameter moves along the innermost axis. Knowing that lets the CPU's compiler vectorise.
  enum class Step : std::uint8_t { None, One, Any };
  struct Parameter {
    DType dtype;
    Step step;
  };

  std::size_t rank = 0;
  /// How many neighbours a thread takes, in one access to each parameter that moves. None has `Step::Any` if it is
  /// not 1.
  std::int64_t run = 1;
  /// The stores, then the inputs that are not stored too.
  std::vector<Parameter> parameters;
  std::vector<std::size_t> parameter_of_input;
};

/// Equal for two kernels with the same source, and far quicker to make.
std::string key_of(const tensor::Formula& formula, const FormulaLayout& layout);

/// The MSL of the kernel `formula`, which takes the parameters and then `arguments_of`.
std::string source_of(const tensor::Formula& formula, const FormulaLayout& layout);

/// The piece has an operand for each parameter.
Argument arguments_of(const tensor::Formula& formula, const FormulaLayout& layout, const IndexSpace& piece);
Extent threads_of(const FormulaLayout& layout, const IndexSpace& piece);

}  // namespace anymetal::ops
