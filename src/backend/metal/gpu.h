#pragma once

#include <atomic>

#include "anymetal/device.h"
#include "backend/metal/apple.h"

namespace anymetal::metal {

/// What the parts of one opened device share.
struct Gpu {
  Owned<MTL::Device> device;
  DeviceInfo info;
  DeviceOptions options;

  /// Whether Metal orders encoders itself, by the buffers that they use.
  bool tracks_hazards() const { return options.hazards == Hazards::Buffers; }
  /// It cannot for imports, which may be untracked, or name the bytes of another buffer.
  bool needs_fences() const { return !tracks_hazards() || has_imported; }

  std::atomic<bool> has_imported = false;
  std::atomic<std::size_t> live_buffers = 0;
};

}  // namespace anymetal::metal
