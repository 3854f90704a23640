// Shorthand for metal-cpp. Every object that these functions return is autoreleased.
#pragma once

#include <Metal/Metal.hpp>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <string>

#include "metal/emulator/control.h"

namespace anymetal::metal_emulator::rules {

inline constexpr MTL::ResourceOptions shared = MTL::ResourceStorageModeShared;
inline constexpr MTL::ResourceOptions managed = MTL::ResourceStorageModeManaged;
inline constexpr MTL::ResourceOptions gpu_private = MTL::ResourceStorageModePrivate;
inline constexpr MTL::ResourceOptions untracked = MTL::ResourceHazardTrackingModeUntracked;

inline const MTL::Size one(1, 1, 1);

class Pool {
 public:
  Pool() = default;
  Pool(const Pool&) = delete;
  Pool& operator=(const Pool&) = delete;
  ~Pool() { pool_->release(); }

 private:
  NS::AutoreleasePool* pool_ = NS::AutoreleasePool::alloc()->init();
};

template <class T>
T* make() {
  return T::alloc()->init()->autorelease();
}

NS::String* string_of(const std::string& text);
std::size_t page_size();
/// Two whole pages, which last as long as the process.
std::byte* host_pages();

/// The default device of the current pose. The functions below make their objects on it.
MTL::Device* device();
MTL::Buffer* make_buffer(std::size_t length, MTL::ResourceOptions options = shared);
MTL::Buffer* wrap_memory(void* bytes, std::size_t length, MTL::ResourceOptions options = shared);
MTL::CommandQueue* make_queue();
/// It has a queue to itself.
MTL::CommandBuffer* make_commands();
MTL::Fence* make_fence();
MTL::SharedEvent* make_event();
MTL::Library* make_library(const std::string& source, const MTL::CompileOptions* options, NS::Error** error);
/// Throws if the function is refused.
MTL::ComputePipelineState* make_pipeline(const MTL::Function* function);
/// One of the kernels in harness.cpp.
MTL::ComputePipelineState* make_pipeline(const std::string& kernel);

/// The CPU's view of the buffer.
std::uint32_t* words(MTL::Buffer* buffer);

using Compute = MTL::ComputeCommandEncoder;
using Blit = MTL::BlitCommandEncoder;

// These open an encoder, let `body` fill it, and end it.
void encode_compute(MTL::CommandBuffer* commands, const std::function<void(Compute*)>& body,
                    MTL::DispatchType type = MTL::DispatchTypeSerial);
void encode_blit(MTL::CommandBuffer* commands, const std::function<void(Blit*)>& body);

/// Commits it and waits for it.
void run(MTL::CommandBuffer* commands);
// These run one encoder in a command buffer of its own.
void run_compute(const std::function<void(Compute*)>& body);
void run_blit(const std::function<void(Blit*)>& body);

void dispatch_one_thread(Compute* encoder);
/// Adds a decimal digit to the end of the buffer's first word, which so records the order of the dispatches.
void append_digit(Compute* encoder, MTL::Buffer* log, std::uint32_t digit);
/// Sets every byte of the buffer.
void encode_fill(MTL::CommandBuffer* commands, MTL::Buffer* buffer, std::uint8_t value);
/// Writes `value` to every byte of the GPU's copy, and waits.
void fill_on_gpu(MTL::Buffer* buffer, std::uint8_t value);
/// Brings the GPU's copy of a Managed buffer to the CPU, and waits.
void synchronize(MTL::Buffer* buffer);

template <class T, class Value>
void change(T Settings::* setting, Value value) {
  Settings changed = settings();
  changed.*setting = value;
  set_settings(changed);
}

}  // namespace anymetal::metal_emulator::rules
