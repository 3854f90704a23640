#pragma once

#include <filesystem>
#include <memory>

#include "anymetal/device.h"

namespace anymetal {

namespace backend {
class Resource;
}

/// Records a device's work for its vendor's debugger, while it lives. On Metal that is Xcode, which opens a
/// `.gputrace`: the process must have started with MTL_CAPTURE_ENABLED=1, and can record one capture at a time. On CUDA
/// it is the range for a profiler that started the process, and the path is not used.
class GpuCapture {
 public:
  /// Waits for the work that the device has been given. Throws ArgumentError for a bad or existing path, and
  /// DeviceError.
  GpuCapture(const Device& device, const std::filesystem::path& path);
  GpuCapture(GpuCapture&&) noexcept;
  GpuCapture& operator=(GpuCapture&&) = delete;
  /// Finishes. A failure of the recorded work is left for a later wait.
  ~GpuCapture();

  /// Waits for the work that the device has been given, and completes the file. Later calls do nothing.
  void finish();

 private:
  Device device_;
  std::unique_ptr<backend::Resource> recording_;
};

}  // namespace anymetal
