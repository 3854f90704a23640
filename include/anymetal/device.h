#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "anymetal/buffer.h"
#include "anymetal/library.h"
#include "anymetal/stream.h"

namespace anymetal {

/// An option left empty comes from its environment variable, and else has its default.
struct DeviceOptions {
  /// Where compiled kernels are kept; an empty path keeps none. ANYMETAL_CACHE_DIR, or the user's cache folder.
  std::optional<std::filesystem::path> cache_dir = {};
  /// CPU threads. ANYMETAL_THREADS, or what affinity and the cgroup allow.
  std::optional<unsigned> threads = {};
  /// The most bytes that the device may allocate. No limit by default.
  std::optional<std::size_t> memory_limit = {};
  /// Whether ops use a backend's tuned versions instead of their MSL kernels. ANYMETAL_TUNED, or on.
  std::optional<bool> tuned = {};

  bool operator==(const DeviceOptions&) const = default;
};

struct DeviceInfo {
  std::string name;          ///< What `Device::open` takes: "cpu", "cuda:0".
  std::string description;   ///< The maker's name for the hardware.
  std::string architecture;  ///< What `Module::compile` takes: "cpu", "sm_90".
  std::size_t memory_bytes = 0;
  std::uint32_t compute_units = 0;  ///< Threads of the CPU, or multiprocessors of a GPU.
  std::uint32_t max_threads_per_group = 0;
  std::size_t max_threadgroup_memory = 0;
  std::uint32_t simd_width = 32;
};

/// A backend's devices, or else the reason why it has none.
struct BackendInfo {
  std::string name;
  std::vector<DeviceInfo> devices;
  std::string unavailable_reason;
};

/// Best first.
std::vector<BackendInfo> list_backends();

/// A processor that runs kernels. Any thread may use it, and it is cheap to copy. An opened device, with its compiled
/// pipelines, lasts as long as the process; `trim` returns its unused memory.
class Device {
 public:
  /// `name` is "cpu", "cuda" or "cuda:N". With none, ANYMETAL_DEVICE decides, and else the best device is taken.
  /// Opening a device again with the same options gives the same device. Throws DeviceError if it is absent.
  static Device open(std::string_view name = {}, const DeviceOptions& options = {});

  const DeviceInfo& info() const;
  /// With the environment and the defaults filled in.
  const DeviceOptions& options() const;

  Library library(std::string_view source, const SourceOptions& options = {}) const;
  Library library(Module module) const;

  /// The contents are unspecified. Throws OutOfMemoryError.
  Buffer allocate(std::size_t size, Storage storage = Storage::Private) const;

  /// A new buffer with a copy of contiguous host data, such as a vector.
  template <class Container>
  Buffer upload(const Container& host) const {
    return upload_bytes(std::as_bytes(std::span(host)));
  }
  Buffer upload_bytes(std::span<const std::byte> host) const;

  /// The calling thread's stream, which ops use too.
  Stream stream() const;

  /// Waits for all streams.
  void synchronize() const;

  /// Returns cached memory that no pending command uses to the system.
  void trim() const;

  /// `dispatches`, `submissions`, `syncs`, `compiles`, `memory_cache_hits`, `disk_cache_hits` and
  /// `driver_allocations` since the device was opened; `active_bytes`, `cached_bytes` and `peak_bytes` of memory.
  std::map<std::string, std::uint64_t> counters() const;

  bool operator==(const Device&) const = default;

  explicit Device(runtime::DeviceState& state) : state_(&state) {}
  runtime::DeviceState& state() const { return *state_; }

 private:
  runtime::DeviceState* state_;
};

}  // namespace anymetal
