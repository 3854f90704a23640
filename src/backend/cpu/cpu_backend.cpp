#include "backend/cpu/cpu_backend.h"

#include <sys/mman.h>
#include <unistd.h>

#include <cstdlib>
#include <fstream>
#include <string>

#include "backend/cpu/compiler.h"
#include "backend/cpu/execute.h"
#include "backend/cpu/queue.h"
#include "support/cpu_count.h"
#include "support/fail.h"

namespace anymetal::cpu {
namespace {

class Memory final : public backend::Memory {
 public:
  explicit Memory(void* address) : address_(address) {}
  ~Memory() override { std::free(address_); }

  std::byte* host_address() const override { return static_cast<std::byte*>(address_); }

 private:
  void* address_;
};

std::string processor_name() {
  std::ifstream facts("/proc/cpuinfo");
  for (std::string line; std::getline(facts, line);) {
    const std::size_t colon = line.find(": ");
    if (line.starts_with("model name") && colon != std::string::npos) return line.substr(colon + 2);
  }
  return "host processor";
}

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
  Backend(unsigned threads, DiskCache& cache)
      : info_(describe(threads)), compiler_(create_compiler(cache)), executor_(threads) {}

  backend::Kind kind() const override { return backend::Kind::Cpu; }
  const DeviceInfo& info() const override { return info_; }

  std::unique_ptr<backend::Memory> allocate(std::size_t size, Storage /*storage*/) override {
    // The system would promise this much, and kill the process when it is used.
    if (size > info_.memory_bytes) return nullptr;
    constexpr std::size_t huge_page = 2 << 20;
    void* address = nullptr;
    if (::posix_memalign(&address, size >= huge_page ? huge_page : 64, size) != 0) return nullptr;
#ifdef MADV_HUGEPAGE
    // Streaming a model's weights through small pages is bound by TLB misses.
    if (size >= huge_page) ::madvise(address, size - size % huge_page, MADV_HUGEPAGE);
#endif
    return std::make_unique<Memory>(address);
  }

  backend::Compiler& compiler() override { return *compiler_; }

  std::unique_ptr<backend::Queue> create_queue() override { return executor_.create_queue(); }

  std::shared_ptr<const backend::Executable> prepare(std::span<const backend::Command> commands) override {
    return std::make_shared<TaskList>(std::vector(commands.begin(), commands.end()));
  }

 private:
  DeviceInfo info_;
  std::unique_ptr<backend::Compiler> compiler_;
  Executor executor_;
};

std::vector<DeviceInfo> devices() {
  return {describe(usable_cpu_count())};
}

std::unique_ptr<backend::Backend> open(unsigned /*ordinal*/, const DeviceOptions& options, DiskCache& cache) {
  return std::make_unique<Backend>(options.threads.value(), cache);
}

}  // namespace

backend::Driver driver() {
  return {"cpu", devices, open, compile_for};
}

}  // namespace anymetal::cpu
