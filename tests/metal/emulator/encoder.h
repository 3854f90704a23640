#pragma once

#include "command_buffer.h"
#include "fence.h"

namespace anymetal::metal_emulator {

/// What compute and blit encoders have in common.
class Encoder : public GpuObject {
 public:
  Encoder(const Class& type, Step& step);
  ~Encoder() override;

  /// An open encoder is part of an unfinished command buffer.
  bool is_transient() const override { return step_ == nullptr; }

 protected:
  static std::vector<Method> with_common_methods(std::vector<Method> methods);

  // These report it if not.
  bool check_open() const;
  bool check_usable(const GpuObject& object) const { return check_open() && object.check_belongs_to(gpu); }

  /// Only while it is open.
  Step& step() const { return *step_; }
  /// The command is certain to read these bytes.
  void note_read(const Buffer& buffer, Range range) const;

 private:
  void wait_for_fence(Fence& fence);
  void update_fence(Fence& fence);
  void end();

  std::shared_ptr<CommandBuffer> commands_;
  Step* step_;
};

}  // namespace anymetal::metal_emulator
