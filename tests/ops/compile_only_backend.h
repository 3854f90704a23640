#pragma once

#include <functional>

#include "backend/backend.h"
#include "backend/cpu/memory.h"
#include "support/disk_cache.h"

namespace anymetal::testing {

/// Poses as an sm_90 GPU, shows each kernel that is asked of it to a test, and runs nothing.
class CompileOnlyBackend final : public backend::Backend, public backend::Compiler {
 public:
  struct Builders {
    std::function<void(const msl::Module&, const KernelInfo&, const msl::ConstantValues&, DiskCache&)> msl;
    std::function<void(const backend::NativeSource&, DiskCache&)> native;
  };

  CompileOnlyBackend(DiskCache& cache, Builders builders) : cache_(cache), builders_(std::move(builders)) {}

  backend::Kind kind() const override { return backend::Kind::Cuda; }
  const DeviceInfo& info() const override { return info_; }

  backend::MemoryTraits memory_traits() const override { return {}; }

  std::unique_ptr<backend::Memory> allocate(std::size_t size, Storage /*storage*/, bool /*cached*/) override {
    return cpu::allocate_memory(size, false);
  }
  backend::Import import_host(std::span<std::byte> /*bytes*/, bool /*writable*/) override { return {}; }
  backend::Import import_native(const NativeHandle& /*handle*/, std::size_t /*size*/) override { return {}; }
  NativeHandle export_native(const backend::Memory& /*memory*/, std::size_t /*offset*/) const override { return {}; }
  bool can_transfer(const backend::Command& /*command*/) const override { return false; }
  backend::Compiler& compiler() override { return *this; }
  std::unique_ptr<backend::Kernel> compile(const std::shared_ptr<const msl::Module>& module, const KernelInfo& kernel,
                                           const msl::ConstantValues& constants) override {
    builders_.msl(*module, kernel, constants, cache_);
    return std::make_unique<Kernel>(kernel);
  }
  std::unique_ptr<backend::Kernel> compile(const backend::NativeSource& source) override {
    builders_.native(source, cache_);
    return std::make_unique<Kernel>(source.info);
  }
  backend::Fit fit(const bundle::Target& /*target*/) const override { return {"cannot run here"}; }
  std::unique_ptr<backend::Kernel> load(const backend::BundledKernel& /*kernel*/) override {
    throw DeviceError("no code fits this device");
  }
  std::unique_ptr<backend::Queue> create_queue() override { return std::make_unique<Queue>(); }
  std::shared_ptr<backend::Executable> prepare(std::span<const backend::Command> /*commands*/) override {
    return std::make_shared<backend::Executable>();
  }

 private:
  struct Kernel final : backend::Kernel {
    explicit Kernel(KernelInfo info) : reflected(std::move(info)) {}
    const KernelInfo& info() const override { return reflected; }
    backend::KernelLimits limits() const override { return {1024, 1 << 16}; }
    KernelInfo reflected;
  };
  struct Queue final : backend::Queue {
    bool is_immediate() const override { return true; }
    void submit(std::span<backend::Command> /*commands*/) override {}
    void submit(const std::shared_ptr<const backend::Executable>& /*executable*/) override {}
    void submit_timed(backend::Command /*command*/, backend::OnTimed /*on_timed*/) override {}
    void fail(backend::FailurePtr /*failure*/) override {}
    void signal(std::uint64_t value) override { reached = value; }
    void wait_on_device(backend::Queue& /*other*/, std::uint64_t /*value*/, backend::Inherit /*inherit*/) override {}
    std::uint64_t completed() override { return reached; }
    bool wait(std::uint64_t /*value*/, const Deadline& /*deadline*/) override { return true; }
    const backend::FailureLog& failures() const override { return log; }
    backend::FailureLog log;
    std::uint64_t reached = 0;
  };

  DeviceInfo info_{
      .name = "compile-only", .architecture = "sm_90", .compute_units = 132, .max_threadgroup_memory = 1 << 16};
  DiskCache& cache_;
  Builders builders_;
};

}  // namespace anymetal::testing
