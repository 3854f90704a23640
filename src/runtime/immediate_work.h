#pragma once

#include <string_view>

namespace anymetal::runtime {

/// Allows or forbids, for a scope, work that the calling thread would run at once. A trace forbids it, because such
/// work would silently be missing from every replay.
class ImmediateWork {
 public:
  explicit ImmediateWork(bool allowed);
  ImmediateWork(const ImmediateWork&) = delete;
  ImmediateWork& operator=(const ImmediateWork&) = delete;
  ~ImmediateWork();

  /// Throws ArgumentError, naming `action`, where it is forbidden.
  static void require_allowed(std::string_view action);

 private:
  bool was_allowed_;
};

}  // namespace anymetal::runtime
