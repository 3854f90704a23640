#include "backend/cpu/queue.h"

#include <algorithm>
#include <atomic>
#include <exception>
#include <iterator>
#include <new>
#include <optional>
#include <utility>

#include "anymetal/error.h"
#include "backend/cpu/execute.h"

namespace anymetal::cpu {

/// A failure spoils the work that was submitted before a wait reported it, here and on queues that wait for that work.
/// What is submitted after the report runs, since it may be the repair.
class Executor::Queue final : public backend::Queue {
 public:
  explicit Queue(Executor& executor) : executor_(executor) {}

  bool is_immediate() const override { return false; }

  void submit(std::span<backend::Command> commands) override {
    submit(std::make_shared<TaskList>(
        std::vector(std::make_move_iterator(commands.begin()), std::make_move_iterator(commands.end()))));
  }

  void submit(const std::shared_ptr<const backend::Executable>& executable) override {
    executor_.enqueue(
        [this, executable, known = reported_.load()] { run(static_cast<const TaskList&>(*executable), known); });
  }

  void signal(std::uint64_t value) override {
    executor_.enqueue([this, value] {
      {
        const std::lock_guard lock(mutex_);
        if (std::exchange(batch_spoiled_, false)) failures_.back().last = value;
        completed_ = value;
      }
      advanced_.notify_all();
    });
  }

  void wait_on_device(backend::Queue& other, std::uint64_t value) override {
    auto& producer = static_cast<Queue&>(other);
    // Jobs run in order, so the producer will have reached the value.
    executor_.enqueue([this, &producer, value, known = reported_.load(), known_there = producer.reported_.load()] {
      std::unique_lock lock(producer.mutex_);
      const std::optional<std::size_t> index = producer.failure_at(value);
      if (!index || *index < known_there) return;
      const std::exception_ptr error = producer.failures_[*index].error;
      lock.unlock();
      fail_with(error, known);
    });
  }

  std::uint64_t completed() override { return completed_; }

  void wait(std::uint64_t value) override {
    std::unique_lock lock(mutex_);
    advanced_.wait(lock, [&] { return completed_ >= value; });
    if (const std::optional<std::size_t> index = failure_at(value)) {
      reported_ = std::max(reported_.load(), *index + 1);
      std::rethrow_exception(failures_[*index].error);
    }
  }

 private:
  /// The timeline values whose work failed or was skipped. Every wait for one of them throws.
  struct Failure {
    std::exception_ptr error;
    std::uint64_t first;
    std::uint64_t last;
  };

  // `known` is how many failures had been reported when the work was submitted.
  void run(const TaskList& tasks, std::size_t known) {
    if (const std::lock_guard lock(mutex_); spoil_if_unknown_failure(known)) return;
    try {
      execute(tasks.commands(), executor_.pool_);
    } catch (const std::bad_alloc&) {
      fail_with(std::make_exception_ptr(OutOfMemoryError("the host ran out of memory while running a command")), known);
    } catch (...) {
      fail_with(std::current_exception(), known);
    }
  }

  void fail_with(const std::exception_ptr& error, std::size_t known) {
    const std::lock_guard lock(mutex_);
    if (!spoil_if_unknown_failure(known)) failures_.push_back({error, completed_ + 1, completed_ + 1});
    batch_spoiled_ = true;
  }

  // These two need the lock to be held.
  bool spoil_if_unknown_failure(std::size_t known) {
    batch_spoiled_ = batch_spoiled_ || failures_.size() > known;
    return batch_spoiled_;
  }

  std::optional<std::size_t> failure_at(std::uint64_t value) const {
    const auto found = std::partition_point(failures_.begin(), failures_.end(),
                                            [&](const Failure& failure) { return failure.last < value; });
    if (found == failures_.end() || found->first > value) return std::nullopt;
    return found - failures_.begin();
  }

  Executor& executor_;
  std::mutex mutex_;
  std::condition_variable advanced_;
  std::atomic<std::uint64_t> completed_ = 0;
  std::vector<Failure> failures_;
  std::atomic<std::size_t> reported_ = 0;  // How many of them.
  bool batch_spoiled_ = false;             // Since the last signal.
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
