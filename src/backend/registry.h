#pragma once

#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "backend/backend.h"
#include "support/disk_cache.h"

namespace anymetal::backend {

/// How to find, open and compile for one kind of device.
struct Driver {
  std::string_view name;
  /// Throws DeviceError with the reason if there is none.
  std::vector<DeviceInfo> (*devices)();
  /// `ordinal` indexes `devices()`, and `options` are all set. The cache outlives the backend.
  std::unique_ptr<Backend> (*open)(unsigned ordinal, const DeviceOptions& options, DiskCache& cache);
  /// Compiles with no device. Returns false if `target` is not one of this driver's architectures.
  bool (*compile)(std::string_view target, const msl::Module& module, const KernelInfo& kernel,
                  const msl::ConstantValues& constants, DiskCache& cache);
};

/// Best first.
std::span<const Driver> drivers();

}  // namespace anymetal::backend
