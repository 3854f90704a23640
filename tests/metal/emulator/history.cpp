#include "history.h"

#include "step.h"

namespace anymetal::metal_emulator {
namespace {

void follow(const std::weak_ptr<Step>& earlier, Step& later) {
  const std::shared_ptr<Step> leader = earlier.lock();
  if (!leader || leader->ended || leader.get() == &later) return;
  leader->followers.push_back(&later);
  ++later.unended_leaders;
}

}  // namespace

void History::read(std::uint64_t queue, const std::shared_ptr<Step>& step) {
  Users& users = by_queue_[queue];
  follow(users.writer, *step);
  if (users.readers.size() == users.readers.capacity()) {
    std::erase_if(users.readers, [](const auto& reader) { return reader.expired(); });
  }
  users.readers.push_back(step);
}

void History::write(std::uint64_t queue, const std::shared_ptr<Step>& step) {
  Users& users = by_queue_[queue];
  follow(users.writer, *step);
  for (const auto& reader : users.readers) follow(reader, *step);
  users.readers.clear();
  users.writer = step;
}

void History::wait_for_fence(std::uint64_t queue, Step& step) {
  follow(by_queue_[queue].writer, step);
}

void History::update_fence(std::uint64_t queue, const std::shared_ptr<Step>& step) {
  by_queue_[queue].writer = step;
}

}  // namespace anymetal::metal_emulator
