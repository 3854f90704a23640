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
  virtual const KernelInfo& info() const = 0;
  virtual KernelLimits limits() const = 0;

  /// Whether it reports its own invalid accesses, and so may be given what would crash another.
  virtual bool is_checked() const { return false; }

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

/// A bundle's code for one kernel, and what it was asked for with.
struct BundledKernel {
  const bundle::Contents& bundle;
  const KernelInfo& info;
  const bundle::Code& code;
  const msl::ConstantValues& constants;
};

struct ReflectedKernel {
  KernelInfo info;
  std::unique_ptr<Kernel> kernel;
};

/// A `.metallib` on the device that opened it. Any thread may call it.
class OpenMetallib : public Resource {
 public:
  /// They have no parameters, which Metal tells only of a kernel that it has built.
  std::vector<KernelInfo> kernels;
  /// Files that were linked together may each use an index in their own way.
  std::vector<FunctionConstantInfo> function_constants;

  /// What names and indices mean to this kernel.
  virtual std::vector<FunctionConstantInfo> constants_for(const KernelInfo& kernel) const = 0;
  virtual ReflectedKernel build(const KernelInfo& kernel, const msl::ConstantValues& constants) const = 0;
};

/// Builds one device's kernels. Any thread may call it.
class Compiler : public Resource {
 public:
  /// `kernel` belongs to `module`.
  virtual std::unique_ptr<Kernel> compile(const std::shared_ptr<const msl::Module>& module, const KernelInfo& kernel,
                                          const msl::ConstantValues& constants) = 0;
  virtual std::unique_ptr<Kernel> compile(const NativeSource& source) = 0;

  virtual Fit fit(const bundle::Target& target) const = 0;
  /// The code fits. It needs no compiler that a system may lack, and the kernel copies what it keeps.
  virtual std::unique_ptr<Kernel> load(const BundledKernel& kernel) = 0;

  /// Null unless the device is Metal's. Throws FormatError.
  virtual std::unique_ptr<OpenMetallib> open_metallib(std::string_view /*bytes*/, const std::string& /*name*/) {
    return nullptr;
  }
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
