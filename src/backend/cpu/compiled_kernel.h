#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>

#include "msl/stdlib/cpu_abi.h"

namespace anymetal::cpu {

/// Apple's limit, so that a launch that works here fits a Mac too.
inline constexpr std::uint32_t max_threadgroup_bytes = 32768;

/// One launch of a kernel. Everything in it has been validated.
struct KernelLaunch {
  std::span<void* const> buffers;  ///< One address per buffer parameter, in the order of declaration; null if unbound.
  std::span<const std::uint32_t> threadgroup_bytes;  ///< Likewise, per threadgroup parameter.
  std::array<std::uint32_t, 3> threads;              ///< Of the whole grid. Edge groups shrink to fit it.
  std::array<std::uint32_t, 3> group_size;           ///< Of a full group; at most 1,024 threads.
  std::array<std::uint32_t, 3> groups;
};

/// An MSL kernel, compiled by the host's C++ compiler and loaded into this process.
class CompiledKernel {
 public:
  /// Takes the bytes of the shared library. Throws CompileError if the system cannot load it.
  explicit CompiledKernel(const std::string& library);
  CompiledKernel(const CompiledKernel&) = delete;
  CompiledKernel& operator=(const CompiledKernel&) = delete;
  ~CompiledKernel();

  /// Whether each thread needs a fiber, because the kernel has barriers or SIMD-group operations.
  bool uses_fibers() const;
  /// Null unless it does.
  abi::RunLane lane_entry() const;
  /// The most threads in a group.
  std::uint32_t max_threads() const;

  /// Of the threadgroup variables that the kernel declares itself.
  std::size_t static_threadgroup_bytes() const { return static_threadgroup_bytes_; }

  /// Runs the groups numbered [first, end), x fastest, on the calling thread. Many threads may call this at once.
  /// Throws DeviceError if the kernel cannot go on, and OutOfMemoryError if there is no room for its fibers.
  void run(const KernelLaunch& launch, std::uint64_t first, std::uint64_t end) const;

 private:
  struct Loaded;
  std::unique_ptr<const Loaded> loaded_;
  std::size_t static_threadgroup_bytes_;
};

}  // namespace anymetal::cpu
