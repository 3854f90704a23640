#pragma once

#include "anymetal/tensor.h"

namespace anymetal::cuda {
struct Matmul;
}

namespace anymetal::ops {

/// `out = a @ b / divisor`, for [..., rows, depth] and [..., depth, columns] with the leading axes of `out`. The inputs
/// have one type. For floating ones, `out` has that type or float32.
struct MatmulProblem {
  Tensor a;
  Tensor b;
  Tensor out;
  float divisor = 1;  ///< A power of two.
};

void emit_matmul(MatmulProblem problem);

/// For a floating problem with elements.
bool emit_cpu_matmul(const MatmulProblem& problem);
bool emit_cuda_dense_matmul(const MatmulProblem& problem);
/// For a caller that knows the layouts already. The problem's tensors only name the memory.
void emit_blas(const cuda::Matmul& call, const MatmulProblem& memory);

/// `x` itself if it has the type.
Tensor as_type(const Tensor& x, DType dtype);

}  // namespace anymetal::ops
