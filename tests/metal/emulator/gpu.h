#pragma once

#include "control.h"
#include "object.h"

namespace anymetal::metal_emulator {

/// What sets one emulated GPU apart. It is the part of an MTLDevice that the device's objects need.
class Gpu : public Object {
 public:
  struct Model {
    Pose pose;
    bool is_discrete;
    bool is_too_old;

    auto operator<=>(const Model&) const = default;
  };

  Gpu(const Class& type, Model gpu_model) : Object(type), model(gpu_model) {}

  const Model model;
  std::size_t live_buffers = 0;
};

/// An object that a device made, and that only works with the objects of that device.
class GpuObject : public Object {
 public:
  GpuObject(const Class& type, Gpu& owner) : Object(type), gpu(owner) {}

  Handle* device() const { return gpu.handle(); }
  /// Reports it if not.
  bool check_belongs_to(const Gpu& user) const;

  Gpu& gpu;
};

}  // namespace anymetal::metal_emulator
