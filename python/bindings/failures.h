#pragma once

#include <nanobind/nanobind.h>

#include <functional>
#include <memory>

#include "anymetal/error.h"

// How a Python exception travels through the runtime to whoever waits.
namespace anymetal::python {

/// Carries an `anymetal._failures.Failure`. The runtime destroys it under its locks, so that never takes the GIL.
class PythonFailure : public Error {
 public:
  /// Needs the GIL.
  static PythonFailure of(nanobind::handle exception);

  /// Takes over a reference to a `Failure`.
  explicit PythonFailure(PyObject* failure);

  /// Makes a new copy of the exception Python's current one. Needs the GIL.
  void raise() const;

 private:
  std::shared_ptr<struct FailureReference> reference_;
};

/// A function for the runtime to call and destroy on any thread. It throws PythonFailure if `function` raises.
std::function<void()> to_host_call(nanobind::handle function);

}  // namespace anymetal::python
