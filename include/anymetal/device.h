#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "anymetal/buffer.h"
#include "anymetal/check.h"
#include "anymetal/library.h"
#include "anymetal/stream.h"

namespace anymetal {

enum class DispatchMode : std::uint8_t {
  Concurrent,  ///< Commands with no hazard between them may overlap.
  Serial,      ///< Each command waits for the one before it.
};

/// How the order inside a batch or a command buffer is found.
enum class Hazards : std::uint8_t {
  Ranges,   ///< From the bytes that commands touch.
  Buffers,  ///< As if each touched the whole of its allocations.
  Manual,   ///< From the caller's barriers. Ops, uploads, downloads and mappings still keep their place.
};

/// In both modes, a buffer may be dropped while commands use it.
enum class References : std::uint8_t {
  Unretained,  ///< Its memory goes to the cache at once, which knows when it may be used again.
  Retained,    ///< Submissions hold their buffers until they end, which is slower and helps diagnosis.
};

/// An option left empty comes from its environment variable, and else has its default.
struct DeviceOptions {
  /// For buffers and tensors that name none. ANYMETAL_STORAGE_MODE, or Private.
  std::optional<Storage> storage = {};
  /// ANYMETAL_DISPATCH, or Concurrent.
  std::optional<DispatchMode> dispatch = {};
  /// ANYMETAL_HAZARDS, or Ranges.
  std::optional<Hazards> hazards = {};
  /// ANYMETAL_REFERENCES, or Unretained.
  std::optional<References> references = {};
  /// Throws CheckError for faults between commands, and on the CPU for those inside kernels too: see docs/checker.md.
  /// ANYMETAL_CHECK, or off.
  std::optional<bool> check = {};
  /// Makes the CPU run commands that are ready in an order drawn from this seed, so that a missing barrier shows.
  /// ANYMETAL_SHUFFLE, or 0 for no shuffling.
  std::optional<unsigned> shuffle = {};
  /// Where compiled kernels are kept; an empty path keeps none. ANYMETAL_CACHE_DIR, or the user's cache folder.
  std::optional<std::filesystem::path> cache_dir = {};
  /// The most bytes that compiled kernels may take there. ANYMETAL_CACHE_SIZE, or 1 GiB.
  std::optional<std::size_t> cache_size = {};
  /// CPU threads. ANYMETAL_THREADS, or what affinity and the cgroup allow.
  std::optional<unsigned> threads = {};
  /// The most bytes that the device may allocate. No limit by default.
  std::optional<std::size_t> memory_limit = {};
  /// Before the driver is asked for more memory, unused memory is freed down to this many bytes. 256 MiB by default.
  std::optional<std::size_t> spare_memory = {};
  /// Whether ops use a backend's tuned versions instead of their MSL kernels. ANYMETAL_TUNED, or on.
  std::optional<bool> tuned = {};
  /// Findings to leave out, each as "KIND" or "KIND:PLACE". The kind may be `*`, and the place is a pattern for a
  /// kernel, a file or "file:line". ANYMETAL_SUPPRESS, with commas between them, or none.
  std::optional<std::vector<std::string>> suppress = {};
  /// Traces all of the device's work into this file, as a Capture does; `%p` in its name is the process's number.
  /// ANYMETAL_TRACE, or an empty path for no trace.
  std::optional<std::filesystem::path> trace = {};

  bool operator==(const DeviceOptions&) const = default;
};

struct DeviceInfo {
  std::string name;          ///< What `Device::open` takes: "cpu", "cuda:0", "metal:0".
  std::string description;   ///< The maker's name for the hardware.
  std::string architecture;  ///< What `Module::compile` takes: "cpu", "sm_90", "metal".
  std::size_t memory_bytes = 0;
  std::uint32_t compute_units = 0;  ///< Threads of the CPU, or multiprocessors of a GPU. Metal does not tell: 0.
  std::uint32_t max_threads_per_group = 0;
  std::size_t max_threadgroup_memory = 0;
  std::uint32_t simd_width = 32;  ///< 0 if it depends on the pipeline.
};

/// A backend's devices, or else the reason why it has none.
struct BackendInfo {
  std::string name;
  std::vector<DeviceInfo> devices;
  std::string unavailable_reason;
  /// Why no source can be compiled for its devices, or empty. They still run bundles, but rank below all others.
  std::string compiler_problem;
};

/// Best first.
std::vector<BackendInfo> list_backends();

/// A processor that runs kernels. Any thread may use it, and it is cheap to copy. An opened device, with its compiled
/// pipelines, lasts as long as the process; `trim` returns its unused memory.
class Device {
 public:
  /// `name` is "cpu", "cuda[:N]" or "metal[:N]". With none, ANYMETAL_DEVICE decides, and else the best is taken.
  /// Opening a device again with the same options gives the same device. Throws DeviceError if it is absent.
  static Device open(std::string_view name = {}, const DeviceOptions& options = {});

  const DeviceInfo& info() const;
  /// With the environment and the defaults filled in, and after any fallback.
  const DeviceOptions& options() const;

  Library library(std::string_view source, const SourceOptions& options = {}) const;
  /// Throws FormatError for a `.metallib` that this device cannot run.
  Library library(Module module) const;

  /// The contents are unspecified. Throws OutOfMemoryError, or ArgumentError if no storage has the properties.
  Buffer allocate(std::size_t size, const BufferOptions& options = {}) const;
  Buffer allocate(std::size_t size, Storage storage) const { return allocate(size, {.storage = storage}); }

  // Imports copy nothing, and may overlap each other and the device's own buffers. `release` is called exactly once,
  // on any thread, when the last handle is gone and the last command has ended; not at all if the import throws.

  /// The buffer has Shared storage.
  Buffer import_host(void* memory, std::size_t size, std::function<void()> release = {},
                     const ImportOptions& options = {}) const;
  /// Maps a whole file, read-only whatever `options.access` is. The file must not change while the buffer lives.
  Buffer import_file(const std::filesystem::path& path, const ImportOptions& options = {}) const;
  /// The buffer has Private storage. Other users of the memory must have finished.
  Buffer import_native(const NativeHandle& handle, std::size_t size, std::function<void()> release = {},
                       const ImportOptions& options = {}) const;

  /// A new buffer with a copy of contiguous host data, such as a vector.
  template <class Container>
  Buffer upload(const Container& host) const {
    return upload_bytes(std::as_bytes(std::span(host)));
  }
  Buffer upload_bytes(std::span<const std::byte> host) const;

  /// The calling thread's stream, which ops use too.
  Stream stream() const;

  /// Waits for all streams and queues, held submissions too, and for the releases of dropped imports. Throws a failure
  /// that no wait has reported yet.
  void synchronize(Timeout timeout = {}) const;

  /// Returns cached memory that no pending command uses to the system.
  void trim() const;

  /// docs/commands.md lists them.
  std::map<std::string, std::uint64_t> counters() const;
  /// Sets the counts to 0, and `peak_bytes` to `active_bytes`.
  void reset_counters() const;

  /// The checker's warnings about the work that has ended since the last call.
  std::vector<Finding> take_warnings() const;

  bool operator==(const Device&) const = default;

  explicit Device(runtime::DeviceState& state) : state_(&state) {}
  runtime::DeviceState& state() const { return *state_; }

 private:
  runtime::DeviceState* state_;
};

}  // namespace anymetal
