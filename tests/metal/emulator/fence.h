#pragma once

#include "gpu.h"
#include "history.h"

namespace anymetal::metal_emulator {

struct Fence final : GpuObject {
  explicit Fence(Gpu& owner) : GpuObject(type(), owner) {}

  static const Class& type() {
    static const Class& type = define_class("MTLFence", Lifetime::lasting, {});
    return type;
  }

  const std::shared_ptr<History> history = std::make_shared<History>();
};

}  // namespace anymetal::metal_emulator
