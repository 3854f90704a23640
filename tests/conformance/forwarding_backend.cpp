#include "conformance/forwarding_backend.h"

#include <algorithm>

namespace anymetal::testing {

std::vector<std::unique_ptr<runtime::DeviceState>>& wrapped_devices() {
  static auto* const opened = new std::vector<std::unique_ptr<runtime::DeviceState>>();  // Devices are never destroyed.
  return *opened;
}

Device open_wrapped(std::string_view name, const DeviceOptions& options, const WrapBackend& wrap) {
  Device::open(name);
  const backend::Driver& driver = *std::ranges::find(backend::drivers(), name, &backend::Driver::name);
  const DeviceOptions resolved = runtime::resolve_options(options);
  return Device(*wrapped_devices().emplace_back(std::make_unique<runtime::DeviceState>(
      resolved, [&](DiskCache& cache) { return wrap(driver.open(0, resolved, cache)); })));
}

}  // namespace anymetal::testing
