#include "failures.h"

#include <atomic>

#include "convert.h"
#include "interpreter.h"

namespace anymetal::python {

struct FailureReference {
  PyObject* failure;
  FailureReference* next = nullptr;
};

namespace {

/// References that wait here until a thread with the GIL comes by.
std::atomic<FailureReference*> abandoned = nullptr;

void abandon(FailureReference* reference) noexcept {
  reference->next = abandoned.load();
  while (!abandoned.compare_exchange_weak(reference->next, reference)) {
  }
}

void drop_abandoned() {
  for (FailureReference* reference = abandoned.exchange(nullptr); reference != nullptr;) {
    Py_DECREF(reference->failure);
    delete std::exchange(reference, reference->next);
  }
}

nb::object call_helper(const char* name, nb::handle argument) {
  drop_abandoned();
  return call_python(import_from("anymetal._failures", name), {argument.ptr()});
}

}  // namespace

PythonFailure PythonFailure::of(nb::handle exception) {
  return PythonFailure(call_helper("Failure", exception).release().ptr());
}

PythonFailure::PythonFailure(PyObject* failure)
    : Error("Python code raised an exception"), reference_(new FailureReference{failure}, abandon) {}

void PythonFailure::raise() const {
  const nb::object copy = call_python(nb::getattr(reference_->failure, "exception"));
  PyErr_SetObject(copy.type().ptr(), copy.ptr());
}

std::function<void()> to_host_call(nb::handle function) {
  if (PyCallable_Check(function.ptr()) == 0) fail_type("function", "callable", function);
  return [guarded = std::make_shared<ThreadSafeReference>(call_helper("guard", function))] {
    bool has_returned = false;
    PyObject* failure = nullptr;
    const bool has_run = with_python([&] {
      PyObject* result = PyObject_CallNoArgs(guarded->get());
      has_returned = result == Py_None;
      if (result == nullptr) return PyErr_WriteUnraisable(guarded->get());
      if (has_returned) return Py_DecRef(result);
      failure = result;
    });
    if (failure != nullptr) throw PythonFailure(failure);
    if (!has_run) throw Error("a host call did not run, because Python is exiting");
    if (!has_returned) throw Error("a host call raised an exception that could not be recorded");
  };
}

}  // namespace anymetal::python
