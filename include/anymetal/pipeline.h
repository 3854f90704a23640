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

  explicit Pipeline(const runtime::PipelineState& state) : state_(&state) {}
  const runtime::PipelineState& state() const { return *state_; }

 private:
  const runtime::PipelineState* state_;
};

}  // namespace anymetal
