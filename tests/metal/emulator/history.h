#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <vector>

namespace anymetal::metal_emulator {

struct Step;

/// The encoders that last used a tracked buffer or a fence. Neither orders the work of different queues.
class History {
 public:
  /// These make `step` follow the unfinished steps of its queue that it conflicts with.
  void read(std::uint64_t queue, const std::shared_ptr<Step>& step);
  void write(std::uint64_t queue, const std::shared_ptr<Step>& step);

  /// A wait follows the latest update, and an update follows nothing.
  void wait_for_fence(std::uint64_t queue, Step& step);
  void update_fence(std::uint64_t queue, const std::shared_ptr<Step>& step);

 private:
  struct Users {
    std::weak_ptr<Step> writer;
    std::vector<std::weak_ptr<Step>> readers;
  };

  std::map<std::uint64_t, Users> by_queue_;
};

}  // namespace anymetal::metal_emulator
