#pragma once

#include <cstdint>
#include <initializer_list>
#include <string_view>

#include "anymetal/tensor.h"

namespace anymetal::ops {

/// The entry point of one of the .cu files. It takes each buffer as a pointer and each value by value, in order.
struct CudaKernel {
  enum class Use : std::uint8_t {
    Read,
    ReadEarly,  ///< Read before `wait_for_earlier_kernels()`, which the kernel must then call on every thread.
    Write,
  };
  struct Parameter {
    std::string_view name;
    Use use;
  };
  struct Define {
    std::string_view name;
    std::int64_t value;
  };

  /// Dynamic shared memory is `[[threadgroup(0)]]`.
  static Pipeline build(const Device& device, std::string_view file, std::initializer_list<Parameter> parameters,
                        std::initializer_list<Define> defines);
};

/// Such as 90.
int cuda_architecture(const Device& device);

/// Whether the tensor starts on a multiple of 16 bytes, or will once a traced program has its memory.
bool is_vector_aligned(const Tensor& tensor);

}  // namespace anymetal::ops
