#pragma once

#include <functional>
#include <memory>

#include "anymetal/pipeline.h"
#include "backend/backend.h"
#include "support/hash.h"
#include "support/once_map.h"

namespace anymetal::runtime {

class DeviceState;

struct PipelineState {
  DeviceState& device;
  KernelInfo info;
  std::unique_ptr<backend::Kernel> kernel;
  bool is_msl = true;  ///< Otherwise it is a tuned version, which no Mac will run.
};

/// A device's pipelines. They stay for the device's life, so commands in flight need not hold them.
class PipelineCache {
 public:
  /// Threads that ask for one key share one call of `build`, and its failure; a failure is not cached.
  Pipeline get_or_build(const Digest& key, const std::function<PipelineState()>& build);

  std::uint64_t hits() const { return entries_.hits(); }

 private:
  OnceMap<Digest, PipelineState> entries_;
};

}  // namespace anymetal::runtime
