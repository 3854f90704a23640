#include "backend/cpu/compiled_kernel.h"

#include <dlfcn.h>
#include <pthread.h>

#include <algorithm>
#include <numeric>
#include <vector>

#include "backend/cpu/lane_scheduler.h"
#include "backend/cpu/static_memory.h"
#include "msl/stdlib/cpu_abi.h"
#include "support/arithmetic.h"
#include "support/fail.h"
#include "support/files.h"
#include "support/hash.h"
#include "support/temporary_folder.h"

namespace anymetal::cpu {
namespace {

#ifdef __APPLE__
constexpr bool is_apple = true;
#else
constexpr bool is_apple = false;
#endif

struct CloseLibrary {
  void operator()(void* handle) const { ::dlclose(handle); }
};
using Library = std::unique_ptr<void, CloseLibrary>;

/// macOS gives each library with thread-local variables one of 512 thread keys for good, and aborts when none is left.
void require_spare_thread_keys() {
  std::array<pthread_key_t, 32> keys{};  // Leaves some for other threads, and for the host.
  std::size_t made = 0;
  while (made < keys.size() && ::pthread_key_create(&keys.at(made), nullptr) == 0) ++made;
  for (const pthread_key_t key : std::span(keys).first(made)) ::pthread_key_delete(key);
  if (made < keys.size()) throw CompileError("this process has loaded as many CPU kernels as macOS allows");
}

Library load_library(const std::string& bytes) {
  if (is_apple) require_spare_thread_keys();
  // The loader takes a path that it has seen for the same library, so the name covers the contents.
  const TemporaryFolder folder;
  const std::filesystem::path path = folder.path() / (Digest().add(bytes).hex() + ".so");
  write_file(path, bytes);
  Library library(::dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL));
  if (!library) {
    fail<CompileError>("cannot load the compiled kernel ({}); if that folder forbids running code, set TMPDIR",
                       std::string(::dlerror()));
  }
  return library;
}

/// What each thread of the host keeps between launches.
struct Workspace {
  struct alignas(16) Block {
    std::array<std::byte, 16> bytes;
  };

  std::vector<Block> threadgroup_memory;
  LaneScheduler scheduler;
};

}  // namespace

struct CompiledKernel::Loaded {
  explicit Loaded(const std::string& bytes)
      : library(load_library(bytes)),
        run_groups(reinterpret_cast<abi::RunGroups>(::dlsym(library.get(), "anymetal_run_groups"))),
        run_lane(reinterpret_cast<abi::RunLane>(::dlsym(library.get(), "anymetal_run_lane"))),
        max_threads(reinterpret_cast<abi::MaxThreads>(::dlsym(library.get(), "anymetal_max_threads"))) {
    if (run_groups == nullptr && run_lane == nullptr) throw CompileError("the compiled kernel has no entry point");
  }

  Library library;
  abi::RunGroups run_groups;
  abi::RunLane run_lane;
  abi::MaxThreads max_threads;
};

CompiledKernel::CompiledKernel(const std::string& library)
    : loaded_(std::make_unique<Loaded>(library)), static_threadgroup_bytes_(measure_threadgroup_variables(library)) {}

CompiledKernel::~CompiledKernel() = default;

std::uint32_t CompiledKernel::max_threads() const {
  return loaded_->max_threads != nullptr ? loaded_->max_threads() : 1024;
}

bool CompiledKernel::uses_fibers() const {
  return loaded_->run_lane != nullptr;
}

abi::RunLane CompiledKernel::lane_entry() const {
  return loaded_->run_lane;
}

void CompiledKernel::run(const KernelLaunch& launch, std::uint64_t first, std::uint64_t end) const {
  if (first >= end) return;
  thread_local const auto workspace = std::make_unique<Workspace>();

  constexpr std::size_t block_size = sizeof(Workspace::Block);
  const auto& sizes = launch.threadgroup_bytes;
  // A parameter that was given no memory gets the most that it could have, so using it cannot corrupt another.
  const auto blocks_for = [](std::uint32_t size) {
    return ceil_div<std::size_t>(size > 0 ? size : max_threadgroup_bytes, block_size);
  };
  const std::size_t blocks = std::transform_reduce(sizes.begin(), sizes.end(), std::size_t{0}, std::plus(), blocks_for);
  if (workspace->threadgroup_memory.size() < blocks) workspace->threadgroup_memory.resize(blocks);
  std::array<void*, 31> threadgroup{};
  Workspace::Block* next = workspace->threadgroup_memory.data();
  for (std::size_t i = 0; i < sizes.size(); ++i) {
    threadgroup.at(i) = next;
    next += blocks_for(sizes[i]);
  }

  abi::Launch arguments{.buffers = launch.buffers.data(), .threadgroup = threadgroup.data()};
  std::ranges::copy(launch.threads, arguments.threads);
  std::ranges::copy(launch.group_size, arguments.group_size);
  std::ranges::copy(launch.groups, arguments.groups);
  if (!uses_fibers()) return loaded_->run_groups(&arguments, first, end);

  for (abi::Group group(arguments, first); first < end; ++first, group.advance(arguments)) {
    workspace->scheduler.run(loaded_->run_lane, arguments, group);
  }
}

}  // namespace anymetal::cpu
