#include "backend/cuda/cuda_backend.h"

#include <array>

#include "backend/cuda/compiler.h"
#include "backend/cuda/graph.h"
#include "backend/cuda/memory.h"
#include "backend/cuda/queue.h"
#include "support/fail.h"

namespace anymetal::cuda {
namespace {

constexpr std::string_view querying = "describe a device";

int handle_of(unsigned ordinal) {
  int device = 0;
  check(api().device_get(&device, static_cast<int>(ordinal)), querying);
  return device;
}

std::uint32_t attribute_of(unsigned ordinal, DeviceAttribute attribute) {
  int value = 0;
  check(api().device_attribute(&value, attribute, handle_of(ordinal)), querying);
  return static_cast<std::uint32_t>(value);
}

int architecture_of(unsigned ordinal) {
  return static_cast<int>(10 * attribute_of(ordinal, DeviceAttribute::ComputeCapabilityMajor) +
                          attribute_of(ordinal, DeviceAttribute::ComputeCapabilityMinor));
}

DeviceInfo describe(unsigned ordinal) {
  std::array<char, 256> name{};
  std::size_t memory_bytes = 0;
  check(api().device_name(name.data(), name.size() - 1, handle_of(ordinal)), querying);
  check(api().device_memory(&memory_bytes, handle_of(ordinal)), querying);
  return {.name = fmt::format("cuda:{}", ordinal),
          .description = name.data(),
          .architecture = fmt::format("sm_{}", architecture_of(ordinal)),
          .memory_bytes = memory_bytes,
          .compute_units = attribute_of(ordinal, DeviceAttribute::MultiprocessorCount),
          .max_threads_per_group = attribute_of(ordinal, DeviceAttribute::MaxThreadsPerBlock),
          .max_threadgroup_memory = attribute_of(ordinal, DeviceAttribute::MaxSharedMemoryPerBlockOptIn)};
}

ContextObject* primary_context(unsigned ordinal) {
  ContextObject* context = nullptr;
  check(api().primary_context_retain(&context, handle_of(ordinal)), "open the device");
  return context;
}

class Backend final : public backend::Backend {
 public:
  Backend(unsigned ordinal, DiskCache& cache)
      : gpu_{describe(ordinal), architecture_of(ordinal), primary_context(ordinal), cache, {}},
        compiler_(create_compiler(gpu_)) {}

  backend::Kind kind() const override { return backend::Kind::Cuda; }
  const DeviceInfo& info() const override { return gpu_.info; }

  std::unique_ptr<backend::Memory> allocate(std::size_t size, Storage storage) override {
    const ContextScope scope(gpu_.context);
    Address address = 0;
    void* host = nullptr;
    Status status = storage == Storage::Private ? api().allocate(&address, size)
                                                : api().host_allocate(&host, size, host_memory_portable_and_mapped);
    if (status == status_out_of_memory) return nullptr;
    if (status == 0 && host != nullptr) {
      status = api().host_device_address(&address, host, 0);
      if (status != 0) api().host_free(host);
    }
    if (status != 0) throw_status(status, fmt::format("allocate {} bytes", size));
    return std::make_unique<Memory>(gpu_.context, address, host);
  }

  backend::Compiler& compiler() override { return *compiler_; }

  std::unique_ptr<backend::Queue> create_queue() override { return cuda::create_queue(gpu_); }

  std::shared_ptr<const backend::Executable> prepare(std::span<const backend::Command> commands) override {
    return std::make_shared<Graph>(gpu_, commands);
  }

 private:
  Gpu gpu_;
  std::unique_ptr<backend::Compiler> compiler_;
};

std::vector<DeviceInfo> devices() {
  int count = 0;
  check(api().device_count(&count), "count the devices");
  if (count == 0) throw DeviceError("the NVIDIA driver sees no GPU");
  std::vector<DeviceInfo> found;
  found.reserve(static_cast<std::size_t>(count));
  for (int ordinal = 0; ordinal < count; ++ordinal) found.push_back(describe(static_cast<unsigned>(ordinal)));
  return found;
}

std::unique_ptr<backend::Backend> open(unsigned ordinal, const DeviceOptions& /*options*/, DiskCache& cache) {
  return std::make_unique<Backend>(ordinal, cache);
}

}  // namespace

backend::Driver driver() {
  return {"cuda", devices, open, compile_for};
}

}  // namespace anymetal::cuda
