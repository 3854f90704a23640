#pragma once

#include <cstddef>
#include <filesystem>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>

namespace anymetal::runtime {

/// Events in Chrome's trace format, which Perfetto opens. They go to the disk as they come, and the file is whole JSON
/// after each write, so that a process which dies leaves a trace too. Any thread may use it.
class TraceFile {
 public:
  /// Throws ArgumentError.
  explicit TraceFile(std::filesystem::path path);
  TraceFile(const TraceFile&) = delete;
  TraceFile& operator=(const TraceFile&) = delete;
  ~TraceFile();

  /// The one that all devices with this path share. It is flushed when the process exits.
  static std::shared_ptr<TraceFile> for_process(const std::filesystem::path& path);

  /// A number for a device's tracks.
  unsigned new_process();
  /// Takes a JSON object.
  void add(std::string_view event);
  /// Throws Error, once, if any write has failed.
  void flush();

 private:
  void write_pending();

  std::filesystem::path path_;
  int descriptor_;
  std::mutex mutex_;
  std::string pending_;
  std::size_t written_ = 0;
  unsigned processes_ = 0;
  std::string failure_;
  bool has_events_ = false;
  bool has_failed_ = false;
};

}  // namespace anymetal::runtime
