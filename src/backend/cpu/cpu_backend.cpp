#include "backend/cpu/cpu_backend.h"

#include <unistd.h>

#include <string>

#include "backend/cpu/compiler.h"
#include "backend/cpu/host_compiler.h"
#include "backend/cpu/memory.h"
#include "backend/cpu/processor.h"
#include "backend/cpu/queue.h"
#include "support/cpu_count.h"
#include "support/fail.h"

namespace anymetal::cpu {
namespace {

DeviceInfo describe(unsigned threads) {
  return {.name = "cpu",
          .description = processor_name(),
          .architecture = "cpu",
          .memory_bytes = static_cast<std::size_t>(::sysconf(_SC_PHYS_PAGES) * ::sysconf(_SC_PAGESIZE)),
          .compute_units = threads,
          .max_threads_per_group = kernel_limits.max_threads_per_group,
          .max_threadgroup_memory = kernel_limits.max_threadgroup_bytes};
}

class Backend final : public backend::Backend {
 public:
  Backend(const DeviceOptions& options, DiskCache& cache)
      : info_(describe(options.threads.value())),
        checks_(options.check.value()),
        compiler_(create_compiler(cache, checks_)),
        collector_(options.suppress.value()),
        executor_(options.threads.value(), options.shuffle.value(), checks_ ? &collector_ : nullptr) {}

  backend::Kind kind() const override { return backend::Kind::Cpu; }
  const DeviceInfo& info() const override { return info_; }
  backend::MemoryTraits memory_traits() const override { return {.shared_is_device_local = true}; }

  std::unique_ptr<backend::Memory> allocate(std::size_t size, Storage storage, bool /*cached*/) override {
    // The system would promise this much, and kill the process when it is used.
    if (size > info_.memory_bytes) return nullptr;
    return checks_ ? allocate_showable(size, storage == Storage::Managed) : allocate_memory(size, false);
  }

  backend::Import import_host(std::span<std::byte> bytes, bool /*writable*/) override {
    return borrow_memory(reinterpret_cast<std::uintptr_t>(bytes.data()));
  }

  backend::Import import_native(const NativeHandle& handle, std::size_t /*size*/) override {
    if (handle.kind != NativeHandle::Kind::HostPointer) throw ArgumentError("the CPU imports only host pointers");
    return borrow_memory(handle.value + handle.offset);
  }

  NativeHandle export_native(const backend::Memory& memory, std::size_t offset) const override {
    return {NativeHandle::Kind::HostPointer, memory.address + offset};
  }

  bool can_transfer(const backend::Command& /*command*/) const override { return true; }

  backend::Compiler& compiler() override { return *compiler_; }

  std::unique_ptr<backend::Queue> create_queue() override { return executor_.create_queue(); }

  std::shared_ptr<backend::Executable> prepare(std::span<const backend::Command> commands) override {
    return std::make_shared<TaskList>(std::vector(commands.begin(), commands.end()));
  }

  std::vector<Finding> take_warnings() override { return collector_.take_warnings(); }

 private:
  DeviceInfo info_;
  bool checks_;
  std::unique_ptr<backend::Compiler> compiler_;
  Collector collector_;
  Executor executor_;
};

std::vector<DeviceInfo> devices() {
  return {describe(usable_cpu_count())};
}

std::unique_ptr<backend::Backend> open(unsigned /*ordinal*/, const DeviceOptions& options, DiskCache& cache) {
  return std::make_unique<Backend>(options, cache);
}

}  // namespace

backend::Driver driver() {
  return {"cpu", devices, require_host_compiler, open, compile_for};
}

}  // namespace anymetal::cpu
