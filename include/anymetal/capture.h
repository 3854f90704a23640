#pragma once

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "anymetal/gpu_capture.h"

namespace anymetal {

namespace runtime {
class Recorder;
}

/// The time on the device of one kernel, or of one kind of transfer.
struct KernelTime {
  std::string name;
  std::uint64_t calls = 0;
  std::chrono::nanoseconds total{};
  std::chrono::nanoseconds shortest{};
  std::chrono::nanoseconds longest{};
};

struct CaptureOptions {
  /// Also runs a GpuCapture with this path.
  std::optional<std::filesystem::path> gpu_capture = {};
};

/// Traces all of a device's work while it lives, from any thread. Meanwhile each command runs alone, so that it has a
/// time of its own. Captures may overlap.
class Capture {
 public:
  /// Waits for the work that the device has been given. The file is JSON that Perfetto opens; with an empty path there
  /// is only the summary. Throws ArgumentError if it cannot be made.
  explicit Capture(const Device& device, const std::filesystem::path& path = {}, const CaptureOptions& options = {});
  Capture(const Capture&) = delete;
  Capture& operator=(const Capture&) = delete;
  /// Finishes. A failure of the traced work is left for a later wait.
  ~Capture();

  /// Waits for the work that the device has been given, and completes the file. Later calls do nothing. Unlike the
  /// destructor, it throws Error if the file could not be written.
  void finish();

  /// Of the commands that have ended, the largest total first.
  std::vector<KernelTime> summary() const;
  /// The same, for people.
  std::string table() const;

 private:
  Device device_;
  std::optional<GpuCapture> gpu_capture_;
  std::shared_ptr<runtime::Recorder> recorder_;
  bool is_finished_ = false;
};

}  // namespace anymetal
