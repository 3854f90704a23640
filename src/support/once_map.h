#pragma once

#include <atomic>
#include <cstdint>
#include <future>
#include <map>
#include <mutex>

namespace anymetal {

/// Values that are slow to build. Threads that ask for one key share one build, and its failure, and block no thread
/// that asks for another. A failure is not kept. Values live as long as the map.
template <class Key, class Value>
class OnceMap {
 public:
  template <class Build>
  const Value& get_or_build(const Key& key, const Build& build) {
    std::unique_lock lock(mutex_);
    if (const auto found = entries_.find(key); found != entries_.end()) {
      const std::shared_future<Value> entry = found->second;
      lock.unlock();
      const Value& value = entry.get();
      ++hits_;
      return value;
    }
    std::promise<Value> promise;
    const std::shared_future<Value> entry = promise.get_future();
    entries_.emplace(key, entry);
    lock.unlock();
    try {
      promise.set_value(build());
    } catch (...) {
      lock.lock();
      entries_.erase(key);
      promise.set_exception(std::current_exception());
    }
    return entry.get();
  }

  /// How many calls got a value that another call built.
  std::uint64_t hits() const { return hits_; }

 private:
  std::mutex mutex_;
  std::map<Key, std::shared_future<Value>> entries_;
  std::atomic<std::uint64_t> hits_ = 0;
};

}  // namespace anymetal
