#pragma once

#include <array>
#include <condition_variable>
#include <deque>
#include <optional>
#include <random>

#include "lock.h"
#include "step.h"

namespace anymetal::metal_emulator {

/// Runs one queue's committed command buffers, in an order as far from that of their commits as Metal allows.
///
/// A wait holds back all later steps, and a signal follows all earlier ones. Encoders are ordered only by fences and by
/// tracked buffers. The threads are detached, own the scheduler, and end when they have been idle for a while.
class Scheduler : public std::enable_shared_from_this<Scheduler> {
 public:
  Scheduler();

  void commit(const std::shared_ptr<CommandBuffer>& commands);

  static void wake_waiting_queues();
  static void wake_all_queues();

 private:
  enum Role : std::size_t {
    runner,
    /// A GPU starts encoders in order, so one that spins must not starve an earlier one that it has overtaken.
    rescuer,
    notifier,  ///< Runs the completion handlers.
    role_count,
  };

  struct Thread {
    bool exists = false;
    std::condition_variable wake;
  };

  void start_threads();
  void work(Role role);
  bool run_any_step();
  bool run_overtaken_step();
  bool notify_one();

  bool advance();
  bool try_wait(Step& step);
  void admit(const std::shared_ptr<Step>& step);
  void run(std::size_t ready_index);
  void end(Step& step);

  const std::uint64_t id_;
  std::minstd_rand random_;
  std::array<Thread, role_count> threads_;

  std::size_t unfinished_ = 0;                   ///< Command buffers whose handlers have yet to return.
  std::deque<std::shared_ptr<Step>> held_back_;  ///< Not yet looked at, or behind a wait.
  std::deque<std::shared_ptr<Step>> admitted_;   ///< From the oldest that has not ended.
  std::vector<Step*> ready_;
  std::vector<std::shared_ptr<CommandBuffer>> completed_;
  std::optional<Clock::time_point> hopeless_since_;  ///< For the wait at the front of `held_back_`.
  std::optional<Clock::time_point> running_since_;
  Clock::time_point hold_until_;
};

}  // namespace anymetal::metal_emulator
