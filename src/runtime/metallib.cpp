#include "runtime/metallib.h"

#include "runtime/device_state.h"
#include "support/fail.h"

namespace anymetal::runtime {

const backend::OpenMetallib& Metallib::opened() const {
  if (on_device != nullptr) return *on_device;
  fail<ArgumentError>("only Metal can read {}: make a library of it on a Metal device, and ask that library's module",
                      name);
}

bool is_metallib(std::string_view file) {
  // One for several targets is a universal binary.
  return file.starts_with("MTLB") || file.starts_with("\xCB\xFE\xBA\xBE") || file.starts_with("\xCA\xFE\xBA\xBE");
}

std::shared_ptr<const Metallib> read_metallib(std::string_view file, std::string name) {
  if (!is_metallib(file)) fail<FormatError>("{} is not a Metal library: it does not start with 'MTLB'", name);
  return std::make_shared<const Metallib>(
      Metallib{std::move(name), std::make_shared<const std::string>(file), Digest().add("metallib").add(file)});
}

std::shared_ptr<const Metallib> open_on(DeviceState& device, const Metallib& metallib) {
  require_original_process();
  auto opened = std::make_shared<Metallib>(metallib);
  const auto open = [&] {
    auto library = device.backend().compiler().open_metallib(*metallib.bytes, metallib.name);
    if (library) return library;
    fail<FormatError>("{} is a Metal library, which has code for Apple's GPUs alone; {} needs the source or a bundle",
                      metallib.name, device.backend().info().name);
  };
  opened->on_device = device.metallibs().get_or_build(metallib.digest, open).get();
  return opened;
}

}  // namespace anymetal::runtime
