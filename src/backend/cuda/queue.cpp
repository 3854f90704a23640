#include "backend/cuda/queue.h"

#include <algorithm>
#include <deque>
#include <mutex>
#include <vector>

#include "backend/cuda/graph.h"
#include "backend/cuda/kernel.h"
#include "backend/cuda/memory.h"
#include "support/overloaded.h"

namespace anymetal::cuda {
namespace {

// A fault in a kernel shows up only at a later call, so waits do not blame themselves.
constexpr std::string_view running = "run earlier commands";

class Queue final : public backend::Queue {
 public:
  explicit Queue(Gpu& gpu) : gpu_(gpu), stream_(create_stream(gpu.context)) {}

  bool is_immediate() const override { return true; }

  void submit(std::span<backend::Command> commands) override {
    const ContextScope scope(gpu_.context);
    for (const backend::Command& command : commands) run(command);
  }

  void submit(const std::shared_ptr<const backend::Executable>& executable) override {
    const ContextScope scope(gpu_.context);
    check(api().graph_launch(static_cast<const Graph&>(*executable).handle(), stream_.get()), "launch a graph");
  }

  void signal(std::uint64_t value) override {
    const ContextScope scope(gpu_.context);
    const std::lock_guard lock(mutex_);
    if (spare_events_.empty()) retire_finished();
    if (spare_events_.empty()) {
      EventObject* event = nullptr;
      check(api().event_create(&event, event_without_timing), running);
      spare_events_.push_back({event, {gpu_.context, api().event_destroy}});
    }
    check(api().event_record(spare_events_.back().get(), stream_.get()), running);
    marks_.push_back({value, std::move(spare_events_.back())});
    spare_events_.pop_back();
  }

  void wait_on_device(backend::Queue& other, std::uint64_t value) override {
    EventObject* event = static_cast<Queue&>(other).event_for(value);
    if (event == nullptr) return;
    const ContextScope scope(gpu_.context);
    check(api().stream_wait_event(stream_.get(), event, 0), running);
  }

  std::uint64_t completed() override {
    const std::lock_guard lock(mutex_);
    if (!marks_.empty()) {
      const ContextScope scope(gpu_.context);
      retire_finished();
    }
    return completed_;
  }

  void wait(std::uint64_t value) override {
    EventObject* event = event_for(value);
    if (event == nullptr) return;
    const ContextScope scope(gpu_.context);
    // If another thread retires and reuses the event meanwhile, this only waits for more than it needs.
    check(api().event_synchronize(event), running);
    const std::lock_guard lock(mutex_);
    while (!marks_.empty() && marks_.front().value <= value) retire_first();
  }

 private:
  struct Mark {
    std::uint64_t value;
    Owned<EventObject> event;
  };

  void run(const backend::Command& command) {
    const std::vector<backend::Binding>& bindings = command.bindings;
    StreamObject* stream = stream_.get();
    std::visit(Overloaded{
                   [&](const backend::Dispatch&) { launch(KernelCall(command)); },
                   [&](const backend::Copy&) {
                     check(api().copy(address_of(bindings[1]), address_of(bindings[0]), bindings[0].size, stream),
                           "copy");
                   },
                   [&](const backend::Fill& fill) {
                     check(api().fill(address_of(bindings[0]), fill.byte, bindings[0].size, stream), "fill");
                   },
                   [&](const backend::Native&) { run_native(gpu_, command, stream); },
               },
               command.action);
  }

  void launch(const KernelCall& call) {
    const KernelNodeParams& params = call.params();
    const Status status = api().launch(params.function, params.grid[0], params.grid[1], params.grid[2], params.block[0],
                                       1, 1, params.shared_bytes, stream_.get(), params.arguments, nullptr);
    if (status != 0) throw_status(status, "launch kernel '" + call.name() + "'");
  }

  /// Null if the value is known to have been reached.
  EventObject* event_for(std::uint64_t value) {
    const std::lock_guard lock(mutex_);
    if (value <= completed_) return nullptr;
    return std::partition_point(marks_.begin(), marks_.end(), [&](const Mark& mark) { return mark.value < value; })
        ->event.get();
  }

  void retire_finished() {
    while (!marks_.empty()) {
      const Status status = api().event_query(marks_.front().event.get());
      if (status == status_not_ready) return;
      check(status, running);
      retire_first();
    }
  }

  void retire_first() {
    completed_ = marks_.front().value;
    spare_events_.push_back(std::move(marks_.front().event));
    marks_.pop_front();
  }

  Gpu& gpu_;
  Owned<StreamObject> stream_;
  std::mutex mutex_;
  std::deque<Mark> marks_;
  std::vector<Owned<EventObject>> spare_events_;
  std::uint64_t completed_ = 0;
};

}  // namespace

std::unique_ptr<backend::Queue> create_queue(Gpu& gpu) {
  const ContextScope scope(gpu.context);
  return std::make_unique<Queue>(gpu);
}

}  // namespace anymetal::cuda
