#include "buffer.h"

#include <new>

#include "method.h"

namespace anymetal::metal_emulator {
namespace {

struct AddressedBuffers {
  std::map<std::pair<std::uintptr_t, const Buffer*>, const Memory*> by_address;
};

std::shared_ptr<Buffer> make_buffer(Gpu& gpu, void* host, std::size_t length, std::size_t options,
                                    Buffer::Deallocator deallocator) {
  constexpr std::size_t write_combined = 1, storage_bits = 0x30, untracked = 0x100, tracked = 0x200;
  const auto mode = static_cast<StorageMode>((options & storage_bits) >> 4);
  const bool known_options = (options & ~(write_combined | storage_bits | untracked | tracked)) == 0 &&
                             mode <= StorageMode::gpu_private && (~options & (untracked | tracked)) != 0;
  const bool valid = check(known_options, Rule::invalid_argument, "{:#x} are no valid options for a buffer", options) &&
                     check(length > 0, Rule::empty_buffer, "the length is zero") &&
                     check(mode != StorageMode::managed || gpu.model.pose != Pose::ios, Rule::managed_on_ios,
                           "iOS has no Managed storage") &&
                     check(host == nullptr || mode != StorageMode::gpu_private, Rule::private_contents,
                           "the CPU's memory cannot be Private");
  const Settings limits = settings();
  if (!valid || length > limits.max_buffer_length || gpu.live_buffers >= limits.max_live_buffers) return nullptr;
  try {
    return std::make_shared<Buffer>(gpu, std::make_shared<Memory>(mode, length, static_cast<std::byte*>(host)),
                                    (options & untracked) == 0, std::move(deallocator));
  } catch (const std::bad_alloc&) {
    return nullptr;
  }
}

}  // namespace

std::shared_ptr<Buffer> Buffer::create(Gpu& owner, std::size_t length, std::size_t options) {
  return make_buffer(owner, nullptr, length, options, Deallocator(nullptr));
}

std::shared_ptr<Buffer> Buffer::wrap(Gpu& owner, void* bytes, std::size_t length, std::size_t options,
                                     const void* deallocator) {
  const auto address = reinterpret_cast<std::uintptr_t>(bytes);
  const bool valid = check(bytes != nullptr, Rule::invalid_argument, "the pointer is null") &&
                     check(address % page_size() == 0 && length % page_size() == 0, Rule::no_copy_not_page_sized,
                           "{} bytes at {:#x} are not whole pages of {}", length, address, page_size());
  return valid ? make_buffer(owner, bytes, length, options, Deallocator(deallocator)) : nullptr;
}

Buffer::Buffer(Gpu& owner, std::shared_ptr<Memory> bytes, bool tracked, Deallocator deallocator)
    : GpuObject(type(), owner),
      memory(std::move(bytes)),
      history(tracked ? std::make_shared<History>() : nullptr),
      deallocator_(std::move(deallocator)) {
  ++gpu.live_buffers;
}

Buffer::~Buffer() {
  --gpu.live_buffers;
  immortal<AddressedBuffers>().by_address.erase({memory->address(), this});
  deallocator_.call_after_unlock(memory->cpu(), memory->length());
}

bool Buffer::check_managed() const {
  return check(memory->mode() == StorageMode::managed, Rule::not_managed, "the buffer is not Managed");
}

std::uintptr_t Buffer::gpu_address() {
  immortal<AddressedBuffers>().by_address[{memory->address(), this}] = memory.get();
  return memory->address();
}

bool Buffer::is_known_address(std::uintptr_t address) {
  const auto& buffers = immortal<AddressedBuffers>().by_address;
  const auto after = buffers.lower_bound({address + 1, nullptr});
  return after != buffers.begin() && std::prev(after)->second->has_address(address);
}

void* Buffer::contents() const {
  check(memory->mode() != StorageMode::gpu_private, Rule::private_contents, "the buffer is Private");
  return memory->cpu();
}

void Buffer::did_modify(Range range) {
  if (settings().ignored == IgnoredCall::did_modify) return;
  if (check_managed() && memory->check_contains(range)) memory->upload(range);
}

const Class& Buffer::type() {
  static const Class& type =
      define_class("MTLBuffer", Lifetime::lasting,
                   {method<&Buffer::contents>("contents"), method<&Buffer::length>("length"),
                    method<&Buffer::gpu_address>("gpuAddress"), method<&Buffer::storage_mode>("storageMode"),
                    method<&Buffer::hazard_tracking_mode>("hazardTrackingMode"), method<&Buffer::device>("device"),
                    method<&Buffer::did_modify>("didModifyRange:")});
  return type;
}

}  // namespace anymetal::metal_emulator
