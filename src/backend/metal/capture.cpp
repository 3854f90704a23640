#include "backend/metal/capture.h"

#include "support/fail.h"

namespace anymetal::metal {
namespace {

class Capture final : public backend::Resource {
 public:
  Capture(const Gpu& gpu, const std::filesystem::path& path) {
    const Pool pool;
    MTL::CaptureManager* manager = MTL::CaptureManager::sharedCaptureManager();
    if (!manager->supportsDestination(MTL::CaptureDestinationGPUTraceDocument)) {
      throw DeviceError(
          "Metal records a capture only if the process starts with MTL_CAPTURE_ENABLED=1, or its Info.plist has "
          "MetalCaptureEnabled");
    }
    if (manager->isCapturing()) throw DeviceError("Metal is recording a capture already, and allows one at a time");
    const auto descriptor = create<MTL::CaptureDescriptor>();
    descriptor->setCaptureObject(gpu.device.get());
    descriptor->setDestination(MTL::CaptureDestinationGPUTraceDocument);
    descriptor->setOutputURL(NS::URL::fileURLWithPath(string_of(path.string())));
    if (NS::Error* error = nullptr; !manager->startCapture(descriptor.get(), &error)) {
      fail<DeviceError>("cannot record a capture to '{}': {}", path.string(), text_of(error));
    }
  }

  ~Capture() override {
    const Pool pool;
    MTL::CaptureManager::sharedCaptureManager()->stopCapture();
  }
};

}  // namespace

std::unique_ptr<backend::Resource> start_capture(const Gpu& gpu, const std::filesystem::path& path) {
  if (path.extension() != ".gputrace") {
    fail<ArgumentError>("a Metal capture's name must end in .gputrace, but it is '{}'", path.string());
  }
  if (std::error_code unknown; std::filesystem::exists(path, unknown)) {
    fail<ArgumentError>("'{}' exists already, and a capture replaces nothing", path.string());
  }
  return std::make_unique<Capture>(gpu, std::filesystem::absolute(path));
}

}  // namespace anymetal::metal
