#include "interpreter.h"

#include <atomic>
#include <chrono>
#include <thread>

#include "convert.h"
#include "runtime/fork.h"

namespace anymetal::python {
namespace {

unsigned long main_thread = 0;
std::atomic<bool> is_exiting = false;
/// Threads that saw no exit and do not have the GIL yet. Asking a finalised interpreter for it would crash.
std::atomic<int> arriving = 0;

void turn_threads_away(void* /*unused*/) noexcept {
  is_exiting = true;
  if (runtime::is_forked_child()) return;  // The threads stayed with the parent.
  const GilRelease released;
  while (arriving > 0) std::this_thread::sleep_for(std::chrono::microseconds(100));
}

template <class Call>
nb::object result_of(const Call& call) {
  PyObject* result = nullptr;
  try {
    result = call();
  } catch (...) {
    park_thread();
  }
  if (result == nullptr) throw nb::python_error();
  return nb::steal(result);
}

}  // namespace

void watch_interpreter() {
  main_thread = nb::cast<unsigned long>(nb::module_::import_("threading").attr("main_thread")().attr("ident"));
  // atexit drops its handlers' arguments after the last one has run, so the user's handlers can still use callbacks.
  nb::module_::import_("atexit").attr("register")(nb::module_::import_("builtins").attr("id"),
                                                  nb::capsule(&is_exiting, turn_threads_away));
}

bool is_main_thread() {
  return PyThread_get_thread_ident() == main_thread;
}

bool with_python(const std::function<void()>& work) noexcept {
  ++arriving;
  if (is_exiting) {
    --arriving;
    return false;
  }
  try {
    const PyGILState_STATE state = PyGILState_Ensure();
    --arriving;
    // A handle may be dropped while an exception is on its way up.
    PyObject* type = nullptr;
    PyObject* value = nullptr;
    PyObject* traceback = nullptr;
    PyErr_Fetch(&type, &value, &traceback);
    work();
    PyErr_Restore(type, value, traceback);
    PyGILState_Release(state);
  } catch (...) {
    park_thread();
  }
  return true;
}

void park_thread() {
  while (true) std::this_thread::sleep_for(std::chrono::hours(1));
}

nb::object import_from(const char* module, const char* name) {
  return result_of([&] { return PyImport_ImportModule(module); }).attr(name);
}

nb::object call_python(nb::handle function, std::initializer_list<PyObject*> arguments) {
  return result_of([&] { return PyObject_Vectorcall(function.ptr(), arguments.begin(), arguments.size(), nullptr); });
}

void ThreadSafeReference::reset() noexcept {
  if (PyObject* object = std::exchange(object_, nullptr)) with_python([object] { Py_DECREF(object); });
}

}  // namespace anymetal::python
