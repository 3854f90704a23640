#include "encoder.h"

#include <algorithm>

#include "method.h"

namespace anymetal::metal_emulator {

Encoder::Encoder(const Class& type, Step& step)
    : GpuObject(type, step.owner.gpu), commands_(share(step.owner)), step_(&step) {}

Encoder::~Encoder() {
  if (!check(step_ == nullptr, Rule::encoder_never_ended, "a {} dies without endEncoding", class_name())) end();
}

bool Encoder::check_open() const {
  return check(step_ != nullptr, Rule::encoder_already_ended, "the encoder has been ended");
}

void Encoder::note_read(const Buffer& buffer, Range range) const {
  if (buffer.memory->mode() == StorageMode::managed) step_->managed_reads.emplace_back(buffer.memory.get(), range);
}

void Encoder::wait_for_fence(Fence& fence) {
  if (settings().ignored == IgnoredCall::fence || !check_usable(fence)) return;
  const bool has_updated = std::ranges::count(step_->updated_fences, fence.history) > 0;
  if (!check(!has_updated, Rule::fence_wait_after_update, "this encoder has already updated the fence")) return;
  step_->refer_to(fence);
  step_->awaited_fences.push_back(fence.history);
}

void Encoder::update_fence(Fence& fence) {
  if (settings().ignored == IgnoredCall::fence || !check_usable(fence)) return;
  step_->refer_to(fence);
  step_->updated_fences.push_back(fence.history);
}

void Encoder::end() {
  if (!check_open()) return;
  step_ = nullptr;
  commands_->end_encoder();
  commands_.reset();
}

std::vector<Method> Encoder::with_common_methods(std::vector<Method> methods) {
  methods.insert(methods.end(),
                 {method<&Encoder::wait_for_fence>("waitForFence:"), method<&Encoder::update_fence>("updateFence:"),
                  method<&Encoder::end>("endEncoding"), method<&Encoder::device>("device")});
  return methods;
}

}  // namespace anymetal::metal_emulator
