#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

#include "backend/backend.h"
#include "support/thread_pool.h"

namespace anymetal::cpu {

class TaskList final : public backend::Executable {
 public:
  explicit TaskList(std::vector<backend::Command> commands) : commands_(std::move(commands)) {}
  std::span<const backend::Command> commands() const { return commands_; }

 private:
  std::vector<backend::Command> commands_;
};

/// The thread that runs the submissions of all of a device's queues, in the order in which they came, and leads the
/// pool while it does. It must outlive its queues.
class Executor {
 public:
  explicit Executor(unsigned threads);
  Executor(const Executor&) = delete;
  Executor& operator=(const Executor&) = delete;
  ~Executor();

  std::unique_ptr<backend::Queue> create_queue();

 private:
  class Queue;

  void enqueue(std::function<void()> job);
  void work();

  ThreadPool pool_;
  std::mutex mutex_;
  std::condition_variable job_added_;
  std::deque<std::function<void()>> jobs_;
  bool stopping_ = false;
  std::thread thread_;
};

}  // namespace anymetal::cpu
