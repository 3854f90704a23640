#pragma once

#include <nanobind/nanobind.h>

#include <cstdint>
#include <functional>

#include "anymetal/timeout.h"

namespace anymetal::python {

/// A wait that Ctrl-C can interrupt. On the main thread it is cut into equal slices, with signal handlers run between
/// them; other threads run no handlers, and wait in one piece.
class SlicedWait {
 public:
  /// Seconds, or None for ever.
  explicit SlicedWait(nanobind::handle timeout);

  /// Calls `wait` without the GIL, and again after each TimeoutError while time is left.
  void run(const std::function<void(Timeout slice)>& wait) const;

 private:
  Timeout slice_;
  std::uint64_t slices_ = 1;
};

template <class T>
void synchronize(const T& self, nanobind::handle timeout) {
  SlicedWait(timeout).run([&](Timeout slice) { self.synchronize(slice); });
}

}  // namespace anymetal::python
