// Drives the ops' own host code against a device that compiles for sm_90 and runs nothing, so that a machine with no
// GPU still finds CUDA kernels that do not compile.
#include <gtest/gtest.h>

#include <set>

#include "backend/cpu/memory.h"
#include "backend/cuda/blas.h"
#include "backend/cuda/kernel.h"
#include "backend/cuda/nvrtc.h"
#include "ops/common/kernels.h"
#include "ops/inputs.h"
#include "runtime/device_state.h"
#include "runtime/options.h"
#include "runtime/transfer_kernels.h"

namespace anymetal::testing {
namespace {

class CompileOnlyBackend final : public backend::Backend, public backend::Compiler {
 public:
  CompileOnlyBackend(DiskCache& cache, std::set<std::string>& compiled) : cache_(cache), compiled_(compiled) {}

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
    return note(kernel, cuda::compile_msl(*module, kernel, constants, cuda::default_variant(kernel), 90, cache_));
  }
  std::unique_ptr<backend::Kernel> compile(const backend::NativeSource& source) override {
    return note(source.info, cuda::compile_native(source, 90, cache_));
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
    backend::KernelLimits limits() const override { return {1024, 1 << 16}; }
  };
  struct Queue final : backend::Queue {
    bool is_immediate() const override { return true; }
    void submit(std::span<backend::Command> /*commands*/) override {}
    void submit(const std::shared_ptr<const backend::Executable>& /*executable*/) override {}
    void fail(backend::FailurePtr /*failure*/) override {}
    void signal(std::uint64_t value) override { reached = value; }
    void wait_on_device(backend::Queue& /*other*/, std::uint64_t /*value*/, backend::Inherit /*inherit*/) override {}
    std::uint64_t completed() override { return reached; }
    bool wait(std::uint64_t /*value*/, const Deadline& /*deadline*/) override { return true; }
    const backend::FailureLog& failures() const override { return log; }
    backend::FailureLog log;
    std::uint64_t reached = 0;
  };

  std::unique_ptr<backend::Kernel> note(const KernelInfo& kernel, const std::string& cubin) {
    EXPECT_TRUE(cubin.starts_with("\177ELF")) << kernel.name;
    compiled_.insert(kernel.name);
    return std::make_unique<Kernel>();
  }

  DeviceInfo info_{
      .name = "compile-only", .architecture = "sm_90", .compute_units = 132, .max_threadgroup_memory = 1 << 16};
  DiskCache& cache_;
  std::set<std::string>& compiled_;
};

void call_every_op(const Device& device) {
  Inputs inputs(device);
  const Tensor ids = Tensor::zeros(device, {1}, DType::Int32);
  for (const WeightFormat format : weight_formats) {
    inputs.fused_linear(1, format);
    inputs.fused_linear(9, format);
    embedding(inputs.matrix(2, 32, format), ids);
  }
  for (const DType cached : {DType::Float16, DType::Float32}) {
    inputs.attention(1, cached);
    inputs.attention(2, cached);
  }
  const Tensor row = inputs.tensor({8192});
  argmax(add(rms_norm(row, row, 1e-5F), row));
  add(ids, ids);
  for (const std::size_t size : {15, 16}) {
    const Buffer target = device.allocate(size);
    device.stream().fill(target, 0);
    device.stream().copy(device.allocate(size), target);
  }
}

std::set<std::string> built_in_kernel_names() {
  std::set<std::string> names;
  for (const EmbeddedFile& file : ops::kernel_files()) {
    if (file.name.ends_with(".cu")) names.emplace(file.name);
    if (!file.name.ends_with(".metal")) continue;
    // Without cuBLASLt nothing asks for the stages around it.
    if (file.name == "linear/matmul_stages.metal" && !cuda::Blas::available()) continue;
    const msl::Module module(file.text, {.name = std::string(file.name)}, ops::kernel_files());
    for (const KernelInfo& kernel : module.kernels()) names.insert(kernel.name);
  }
  for (const KernelInfo& kernel : runtime::transfer_kernels().kernels()) names.insert(kernel.name);
  return names;
}

TEST(BuiltInKernels, AllCompileForSm90) {
  try {
    cuda::require_nvrtc();
  } catch (const DeviceError& error) {
    GTEST_SKIP() << error.what();
  }
  static std::set<std::string> compiled;
  static std::array<runtime::DeviceState*, 2> devices;  // Like every device, these are never destroyed.
  for (const bool tuned : {true, false}) {
    devices.at(tuned ? 1 : 0) = new runtime::DeviceState(
        runtime::resolve_options({.tuned = tuned}),
        [](DiskCache& cache) { return std::make_unique<CompileOnlyBackend>(cache, compiled); });
    call_every_op(Device(*devices.at(tuned ? 1 : 0)));
  }
  EXPECT_EQ(compiled, built_in_kernel_names());
}

}  // namespace
}  // namespace anymetal::testing
