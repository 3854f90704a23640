#pragma once

#include "backend/backend.h"
#include "backend/cuda/driver_api.h"

namespace anymetal::cuda {

/// Device memory, or pinned host memory that is mapped into the device's address space.
class Memory final : public backend::Memory {
 public:
  Memory(ContextObject* context, Address address, void* host) : context_(context), address_(address), host_(host) {}

  ~Memory() override {
    const ContextScope scope(context_);
    host_ != nullptr ? api().host_free(host_) : api().free(address_);
  }

  std::byte* host_address() const override { return static_cast<std::byte*>(host_); }
  Address address() const { return address_; }

 private:
  ContextObject* context_;
  Address address_;
  void* host_;
};

/// 0 for an unbound slot.
inline Address address_of(const backend::Binding& binding) {
  return binding.memory == nullptr ? 0 : static_cast<const Memory*>(binding.memory)->address() + binding.offset;
}

}  // namespace anymetal::cuda
