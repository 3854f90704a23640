#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "backend/compiler.h"
#include "support/hash.h"

namespace anymetal::runtime {

class DeviceState;

/// What Apple's offline compiler makes. Only a Metal device can look inside.
struct Metallib {
  std::string name;
  std::shared_ptr<const std::string> bytes;
  Digest digest;
  const backend::OpenMetallib* on_device = nullptr;

  /// Throws ArgumentError if no device has opened it.
  const backend::OpenMetallib& opened() const;
};

/// Whether the file has the signature.
bool is_metallib(std::string_view file);

// These throw FormatError.
std::shared_ptr<const Metallib> read_metallib(std::string_view file, std::string name);
std::shared_ptr<const Metallib> open_on(DeviceState& device, const Metallib& metallib);

}  // namespace anymetal::runtime
