#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "anymetal/capture.h"
#include "backend/backend.h"
#include "runtime/trace_file.h"

namespace anymetal::runtime {

struct TraceEvent {
  enum class Shape : std::uint8_t { Span, Instant, Counter };

  Shape shape = Shape::Span;
  std::string_view category;
  std::string_view name;
  backend::Interval time;
  /// The number of the stream on which a command ran, from 1, or 0 for what the calling thread did.
  unsigned stream = 0;
  std::string arguments = {};  ///< The members of a JSON object.
};

/// One trace of one device. Any thread may use it.
class Recorder {
 public:
  /// With no file it keeps only the summary.
  Recorder(std::shared_ptr<TraceFile> file, const DeviceInfo& device);

  void add(const TraceEvent& event);
  /// Throws as TraceFile::flush does.
  void flush();
  std::vector<KernelTime> summary();

 private:
  void write(const TraceEvent& event);

  std::shared_ptr<TraceFile> file_;
  unsigned process_ = 0;
  std::mutex mutex_;
  std::set<unsigned> named_tracks_;
  std::map<std::string_view, KernelTime> times_;
};

}  // namespace anymetal::runtime
