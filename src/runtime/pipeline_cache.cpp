#include "runtime/pipeline_cache.h"

#include "runtime/device_state.h"

namespace anymetal::runtime {

Pipeline PipelineCache::get_or_build(const Digest& key, const std::function<PipelineState()>& build) {
  return Pipeline(entries_.get_or_build(key, [&] {
    const backend::Clock::time_point start = backend::Clock::now();
    PipelineState state = build();
    if (Tracer& tracer = state.device.tracer(); tracer.is_on()) {
      tracer.add({.category = "compile", .name = "compile " + state.info.name, .time = {start, backend::Clock::now()}});
    }
    return state;
  }));
}

}  // namespace anymetal::runtime
