#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "backend/command.h"
#include "backend/resource.h"
#include "bundle/contents.h"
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

/// How well a bundle's code suits a device.
struct Fit {
  std::string refusal;  ///< Empty if the code can run. Otherwise it ends the sentence "This target ...".
  int rank = 0;         ///< Of the code that can run, the highest is the fastest.
};

/// Builds one device's kernels. Any thread may call it.
class Compiler : public Resource {
 public:
  /// `kernel` belongs to `module`.
  virtual std::unique_ptr<Kernel> compile(const std::shared_ptr<const msl::Module>& module, const KernelInfo& kernel,
                                          const msl::ConstantValues& constants) = 0;
  virtual std::unique_ptr<Kernel> compile(const NativeSource& source) = 0;

  virtual Fit fit(const bundle::Target& target) const = 0;
  /// `code` fits. Neither this nor any dispatch of the kernel needs a compiler, and the kernel copies what it keeps.
  virtual std::unique_ptr<Kernel> load(const KernelInfo& kernel, const bundle::Code& code) = 0;
};

/// A compile with no device.
struct OfflineJob {
  const msl::Module& module;
  const KernelInfo& kernel;
  const msl::ConstantValues& constants;
  DiskCache& cache;
  /// Otherwise it only fills the cache with what a device would compile first, and need return no code.
  bool for_bundle = false;
};

/// Returns nullopt if `target` is not this backend's. One target may stand for several builds.
using CompileFor = std::optional<std::vector<bundle::Code>> (*)(std::string_view target, const OfflineJob& job);

}  // namespace anymetal::backend
