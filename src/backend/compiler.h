#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string_view>

#include "backend/command.h"
#include "backend/resource.h"
#include "msl/module.h"
#include "support/disk_cache.h"

namespace anymetal::backend {

struct KernelLimits {
  std::uint32_t max_threads_per_group = 0;
  std::size_t max_threadgroup_bytes = 0;     ///< What the kernel's own threadgroup variables leave for its parameters.
  std::size_t static_threadgroup_bytes = 0;  ///< What those variables take.
  std::uint32_t simd_width = 32;
};

class Kernel : public Resource {
 public:
  virtual KernelLimits limits() const = 0;

  /// The form of this kernel that suits a dispatch, whose `kernel` and `threadgroup_bytes` are not set yet. It may
  /// compile, and lives as long as this.
  virtual const Kernel& specialize(const Command& /*dispatch*/) const { return *this; }
};

/// A kernel in the backend's own language, for tuned ops. It takes its arguments as a translated MSL kernel does.
struct NativeSource {
  msl::Translation code;
  KernelInfo info;
  /// The kernel waits for its predecessors itself, having read only the buffer parameters in this bit mask. If it is
  /// not 0 and those buffers are frozen, the kernel may be started early.
  std::uint32_t early_reads = 0;
};

/// Builds one device's kernels. Any thread may call it.
class Compiler : public Resource {
 public:
  /// `kernel` belongs to `module`.
  virtual std::unique_ptr<Kernel> compile(const std::shared_ptr<const msl::Module>& module, const KernelInfo& kernel,
                                          const msl::ConstantValues& constants) = 0;
  virtual std::unique_ptr<Kernel> compile(const NativeSource& source) = 0;
};

/// Compiles with no device. Returns false if `target` is not one of this backend's architectures.
using CompileFor = bool (*)(std::string_view target, const msl::Module& module, const KernelInfo& kernel,
                            const msl::ConstantValues& constants, DiskCache& cache);

}  // namespace anymetal::backend
