#include "runtime/pipeline_cache.h"

namespace anymetal::runtime {

Pipeline PipelineCache::get_or_build(const Digest& key, const std::function<PipelineState()>& build) {
  return Pipeline(entries_.get_or_build(key, build));
}

}  // namespace anymetal::runtime
