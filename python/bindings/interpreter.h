#pragma once

#include <nanobind/nanobind.h>

#include <functional>
#include <initializer_list>

// Reaching Python from the runtime, whose threads know nothing of the GIL and outlive the interpreter.
namespace anymetal::python {

/// Call it once, when the module is imported.
void watch_interpreter();

/// Whether this is the thread that runs Python's signal handlers.
bool is_main_thread();

/// Runs `work` with the GIL on any thread, or returns false once the interpreter is exiting. `work` must keep to
/// Python's C interface: it may neither throw nor have locals whose destructors need the GIL.
bool with_python(const std::function<void()>& work) noexcept;

/// At exit, Python before 3.14 ends a thread that asks for the GIL by unwinding it. That would abort the process on
/// reaching a destructor, and free Python objects without the GIL on the way. Catch it and call this, to do as 3.14
/// does.
[[noreturn]] void park_thread();

// Python code may give up the GIL, so bindings run it through these, which park a daemon thread that exit overtakes.
nanobind::object import_from(const char* module, const char* name);
nanobind::object call_python(nanobind::handle function, std::initializer_list<PyObject*> arguments = {});

/// A reference that any thread may drop, except under a lock of the runtime's: that takes the GIL. At exit it leaks, so
/// commands that are still running keep their memory.
class ThreadSafeReference {
 public:
  explicit ThreadSafeReference(nanobind::object object) : object_(object.release().ptr()) {}
  ThreadSafeReference(const ThreadSafeReference&) = delete;
  ThreadSafeReference& operator=(const ThreadSafeReference&) = delete;
  ~ThreadSafeReference() { reset(); }

  PyObject* get() const { return object_; }
  void reset() noexcept;

 private:
  PyObject* object_;
};

}  // namespace anymetal::python
