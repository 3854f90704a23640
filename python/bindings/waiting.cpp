#include "waiting.h"

#include "convert.h"
#include "interpreter.h"
#include "support/fail.h"

namespace anymetal::python {
namespace {

using std::chrono::nanoseconds;

/// Long enough that most waits take one slice, since each counts in `syncs`.
constexpr nanoseconds longest_slice = std::chrono::milliseconds(100);

Timeout to_timeout(nb::handle object) {
  if (object.is_none()) return {};
  double number = 0;
  if (PyBool_Check(object.ptr()) || !nb::try_cast(object, number)) fail_type("timeout", "seconds or None", object);
  if (!(number >= 0)) fail<ArgumentError>("timeout is {}; it must be 0 or more seconds, or None", number);
  const std::chrono::duration<double> seconds(number);
  if (seconds >= std::chrono::years(100)) return {};  // Nanoseconds would soon overflow.
  return std::chrono::ceil<nanoseconds>(seconds);
}

}  // namespace

SlicedWait::SlicedWait(nb::handle timeout) : slice_(to_timeout(timeout)) {
  if (!is_main_thread()) return;
  if (!slice_) {
    slice_ = longest_slice;
    slices_ = UINT64_MAX;
  } else if (*slice_ > longest_slice) {
    const std::int64_t count = (*slice_ - nanoseconds(1)) / longest_slice + 1;
    slice_ = (*slice_ + nanoseconds(count - 1)) / count;
    slices_ = static_cast<std::uint64_t>(count);
  }
}

void SlicedWait::run(const std::function<void(Timeout)>& wait) const {
  for (std::uint64_t left = slices_;; --left) {
    try {
      return without_gil([&] { wait(slice_); });
    } catch (const TimeoutError&) {
      if (left == 1) throw;
    }
    if (PyErr_CheckSignals() != 0) throw nb::python_error();
  }
}

}  // namespace anymetal::python
