#include "backend/cuda/stopwatch.h"

#include <utility>

namespace anymetal::cuda {
namespace {

constexpr std::string_view timing = "time a command";

backend::Clock::duration time_between(EventObject* start, EventObject* end) {
  float milliseconds = 0;
  check(api().event_elapsed(&milliseconds, start, end), timing);
  return std::chrono::round<backend::Clock::duration>(std::chrono::duration<double, std::milli>(milliseconds));
}

}  // namespace

Owned<EventObject> Stopwatch::record(StreamObject* stream) {
  if (spare_.empty()) {
    EventObject* created = nullptr;
    check(api().event_create(&created, 0), timing);
    spare_.push_back({created, {context_, api().event_destroy}});
  }
  Owned<EventObject> event = std::move(spare_.back());
  spare_.pop_back();
  check(api().event_record(event.get(), stream), timing);
  return event;
}

void Stopwatch::start() {
  if (!anchor_ || (timings_.empty() && backend::Clock::now() - anchor_time_ > std::chrono::seconds(1))) {
    if (!idle_stream_) idle_stream_ = create_stream(context_);
    anchor_ = record(idle_stream_.get());
    check(api().event_synchronize(anchor_.get()), timing);
    anchor_time_ = backend::Clock::now();
  }
  started_ = record(stream_);
}

void Stopwatch::stop(std::uint64_t batch, backend::OnTimed on_timed) {
  timings_.push_back({batch, std::move(started_), record(stream_), std::move(on_timed)});
}

void Stopwatch::report(std::uint64_t batch) {
  for (; !timings_.empty() && timings_.front().batch <= batch; timings_.pop_front()) {
    Timing& first = timings_.front();
    const backend::Clock::time_point start = anchor_time_ + time_between(anchor_.get(), first.start.get());
    anchor_time_ = start + time_between(first.start.get(), first.end.get());
    first.on_timed({start, anchor_time_});
    spare_.push_back(std::move(first.start));
    spare_.push_back(std::exchange(anchor_, std::move(first.end)));
  }
}

}  // namespace anymetal::cuda
