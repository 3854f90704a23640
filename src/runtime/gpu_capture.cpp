#include "anymetal/gpu_capture.h"

#include "runtime/device_state.h"
#include "support/fail.h"

namespace anymetal {

GpuCapture::GpuCapture(const Device& device, const std::filesystem::path& path) : device_(device) {
  // A capture leaves out whatever was begun before it.
  device.state().wait_for_streams({});
  recording_ = device.state().backend().start_capture(path);
  if (!recording_)
    fail<DeviceError>("{} cannot record a GPU capture: only Metal and CUDA devices can", device.info().name);
}

GpuCapture::GpuCapture(GpuCapture&&) noexcept = default;

GpuCapture::~GpuCapture() {
  try {
    finish();
  } catch (const std::exception&) {
    return;  // The device is lost, which every later call reports.
  }
}

void GpuCapture::finish() {
  if (runtime::is_forked_child()) {
    [[maybe_unused]] const backend::Resource* parents = recording_.release();
  }
  if (const std::unique_ptr<backend::Resource> recording = std::move(recording_)) device_.state().wait_for_streams({});
}

}  // namespace anymetal
