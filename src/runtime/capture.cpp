#include "anymetal/capture.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "runtime/device_state.h"

namespace anymetal {

Capture::Capture(const Device& device, const std::filesystem::path& path, const CaptureOptions& options)
    : device_(device) {
  device.state().wait_for_streams({});
  if (options.gpu_capture) gpu_capture_.emplace(device, *options.gpu_capture);
  recorder_ = std::make_shared<runtime::Recorder>(path.empty() ? nullptr : std::make_shared<runtime::TraceFile>(path),
                                                  device.info());
  device.state().start_trace(recorder_);
}

Capture::~Capture() {
  try {
    finish();
  } catch (const std::exception&) {
    return;
  }
}

void Capture::finish() {
  if (std::exchange(is_finished_, true) || runtime::is_forked_child()) return;
  std::exception_ptr lost_device;
  try {
    device_.state().wait_for_streams({});
  } catch (const std::exception&) {
    lost_device = std::current_exception();
  }
  device_.state().tracer().detach(recorder_);
  gpu_capture_.reset();
  recorder_->flush();
  if (lost_device) std::rethrow_exception(lost_device);
}

std::vector<KernelTime> Capture::summary() const {
  runtime::require_original_process();
  return recorder_->summary();
}

std::string Capture::table() const {
  const std::vector<KernelTime> times = summary();
  const auto micro = [](std::chrono::nanoseconds time) { return static_cast<double>(time.count()) / 1e3; };
  std::size_t width = std::string_view("kernel").size();
  double all = 0;
  for (const KernelTime& time : times) {
    width = std::max(width, time.name.size());
    all += micro(time.total);
  }
  std::string text = fmt::format("{:{}} {:>8} {:>12} {:>6} {:>10} {:>10} {:>10}", "kernel", width, "calls", "total us",
                                 "share", "mean us", "min us", "max us");
  for (const KernelTime& time : times) {
    const double total = micro(time.total);
    text += fmt::format("\n{:{}} {:8} {:12.1f} {:5.1f}% {:10.1f} {:10.1f} {:10.1f}", time.name, width, time.calls,
                        total, all > 0 ? 100 * total / all : 0, total / static_cast<double>(time.calls),
                        micro(time.shortest), micro(time.longest));
  }
  return text;
}

}  // namespace anymetal
