#pragma once

#include "block.h"
#include "buffer_memory.h"
#include "gpu.h"
#include "history.h"

namespace anymetal::metal_emulator {

class Buffer final : public GpuObject {
 public:
  using Deallocator = Block<void*, std::size_t>;

  // These return null where Metal gives nil.
  static std::shared_ptr<Buffer> create(Gpu& owner, std::size_t length, std::size_t options);
  static std::shared_ptr<Buffer> wrap(Gpu& owner, void* bytes, std::size_t length, std::size_t options,
                                      const void* deallocator);

  /// Whether it lies in a live buffer whose gpuAddress was asked for.
  static bool is_known_address(std::uintptr_t address);

  Buffer(Gpu& owner, std::shared_ptr<Memory> bytes, bool tracked, Deallocator deallocator);
  ~Buffer() override;

  /// Reports it if not.
  bool check_managed() const;

  const std::shared_ptr<Memory> memory;
  /// Null if Metal does not track the buffer's hazards.
  const std::shared_ptr<History> history;

 private:
  static const Class& type();

  void* contents() const;
  std::size_t length() const { return memory->length(); }
  std::uintptr_t gpu_address();
  StorageMode storage_mode() const { return memory->mode(); }
  std::size_t hazard_tracking_mode() const { return history ? 2 : 1; }
  void did_modify(Range range);

  Deallocator deallocator_;
};

}  // namespace anymetal::metal_emulator
