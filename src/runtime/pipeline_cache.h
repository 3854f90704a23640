#pragma once

#include <atomic>
#include <functional>
#include <future>
#include <map>
#include <memory>
#include <mutex>

#include "anymetal/pipeline.h"
#include "backend/backend.h"
#include "support/hash.h"

namespace anymetal::runtime {

class DeviceState;

struct PipelineState {
  DeviceState& device;
  KernelInfo info;
  std::unique_ptr<backend::Kernel> kernel;
};

/// A device's pipelines. They stay for the device's life, so commands in flight need not hold them.
class PipelineCache {
 public:
  /// Threads that ask for one key share one call of `build`, and its failure; a failure is not cached.
  Pipeline get_or_build(const Digest& key, const std::function<PipelineState()>& build);

  std::uint64_t hits() const { return hits_; }

 private:
  std::mutex mutex_;
  std::map<Digest, std::shared_future<PipelineState>> entries_;
  std::atomic<std::uint64_t> hits_ = 0;
};

}  // namespace anymetal::runtime
