#include "runtime/pipeline_cache.h"

namespace anymetal::runtime {

Pipeline PipelineCache::get_or_build(const Digest& key, const std::function<PipelineState()>& build) {
  std::unique_lock lock(mutex_);
  if (const auto found = entries_.find(key); found != entries_.end()) {
    const std::shared_future<PipelineState> entry = found->second;
    lock.unlock();
    ++hits_;
    return Pipeline(entry.get());
  }
  std::promise<PipelineState> promise;
  const std::shared_future<PipelineState> entry = promise.get_future();
  entries_.emplace(key, entry);
  lock.unlock();
  try {
    promise.set_value(build());
  } catch (...) {
    lock.lock();
    entries_.erase(key);
    promise.set_exception(std::current_exception());
  }
  return Pipeline(entry.get());
}

}  // namespace anymetal::runtime
