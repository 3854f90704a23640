#include "backend/cpu/queue.h"

#include <atomic>
#include <exception>
#include <iterator>
#include <new>
#include <utility>

#include "anymetal/error.h"
#include "backend/cpu/execute.h"

namespace anymetal::cpu {

/// After a failure, a queue skips its work until a wait has reported it. A queue that waits for it inherits it.
class Executor::Queue final : public backend::Queue {
 public:
  explicit Queue(Executor& executor) : executor_(executor) {}

  bool is_immediate() const override { return false; }

  void submit(std::span<backend::Command> commands) override {
    submit(std::make_shared<TaskList>(
        std::vector(std::make_move_iterator(commands.begin()), std::make_move_iterator(commands.end()))));
  }

  void submit(const std::shared_ptr<const backend::Executable>& executable) override {
    executor_.enqueue([this, executable] { run(static_cast<const TaskList&>(*executable)); });
  }

  void signal(std::uint64_t value) override {
    executor_.enqueue([this, value] {
      {
        const std::lock_guard lock(mutex_);
        if (failure_) last_failed_ = value;
        completed_ = value;
      }
      advanced_.notify_all();
    });
  }

  void wait_on_device(backend::Queue& other, std::uint64_t value) override {
    // Jobs run in order, so `other` will have reached the value.
    executor_.enqueue([this, &other, value] { fail_with(static_cast<Queue&>(other).failure_at(value)); });
  }

  std::uint64_t completed() override { return completed_; }

  void wait(std::uint64_t value) override {
    std::unique_lock lock(mutex_);
    advanced_.wait(lock, [&] { return completed_ >= value; });
    if (value < first_failed_ || value > last_failed_) return;
    failure_ = nullptr;
    std::rethrow_exception(last_failure_);
  }

 private:
  void run(const TaskList& tasks) {
    if (const std::lock_guard lock(mutex_); failure_) return;
    try {
      execute(tasks.commands(), executor_.pool_);
    } catch (const std::bad_alloc&) {
      fail_with(std::make_exception_ptr(OutOfMemoryError("the host ran out of memory while running a command")));
    } catch (...) {
      fail_with(std::current_exception());
    }
  }

  void fail_with(const std::exception_ptr& failure) {
    const std::lock_guard lock(mutex_);
    if (!failure || failure_) return;
    failure_ = last_failure_ = failure;
    first_failed_ = last_failed_ = completed_ + 1;
  }

  std::exception_ptr failure_at(std::uint64_t value) {
    const std::lock_guard lock(mutex_);
    return value >= first_failed_ ? failure_ : nullptr;
  }

  Executor& executor_;
  std::mutex mutex_;
  std::condition_variable advanced_;
  std::atomic<std::uint64_t> completed_ = 0;
  std::exception_ptr failure_;  // Not yet reported.
  // The latest failure, and the timeline values whose work it spoiled. Waits for those keep reporting it.
  std::exception_ptr last_failure_;
  std::uint64_t first_failed_ = 1;
  std::uint64_t last_failed_ = 0;
};

Executor::Executor(unsigned threads) : pool_(threads), thread_([this] { work(); }) {}

Executor::~Executor() {
  enqueue([this] { stopping_ = true; });
  thread_.join();
}

std::unique_ptr<backend::Queue> Executor::create_queue() {
  return std::make_unique<Queue>(*this);
}

void Executor::enqueue(std::function<void()> job) {
  {
    const std::lock_guard lock(mutex_);
    jobs_.push_back(std::move(job));
  }
  job_added_.notify_one();
}

void Executor::work() {
  while (!stopping_) {
    std::unique_lock lock(mutex_);
    job_added_.wait(lock, [this] { return !jobs_.empty(); });
    const std::function<void()> job = std::move(jobs_.front());
    jobs_.pop_front();
    lock.unlock();
    job();
  }
}

}  // namespace anymetal::cpu
