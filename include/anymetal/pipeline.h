#pragma once

#include <cstddef>
#include <cstdint>

#include "anymetal/reflection.h"

namespace anymetal {

class Device;

namespace runtime {
struct PipelineState;
}

/// One kernel, compiled for one device with its function constants fixed. Immutable and cheap to copy.
class Pipeline {
 public:
  Device device() const;
  const KernelInfo& info() const;

  /// It can be below the device's limit, for a kernel that needs many registers.
  std::uint32_t max_threads_per_group() const;
  /// The threads in a SIMD group.
  std::uint32_t simd_width() const;
  /// The bytes of threadgroup memory that the compiled kernel takes for itself. They differ between devices.
  std::size_t static_threadgroup_memory() const;
  /// The bytes that are left for all its threadgroup parameters together, each rounded up to 16.
  std::size_t max_threadgroup_memory() const;

  explicit Pipeline(const runtime::PipelineState& state) : state_(&state) {}
  const runtime::PipelineState& state() const { return *state_; }

 private:
  const runtime::PipelineState* state_;
};

}  // namespace anymetal
