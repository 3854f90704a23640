#include "anymetal/capture.h"

#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <mutex>

#include "bindings.h"
#include "convert.h"

namespace anymetal::python {
namespace {

/// Python's threads may share it while the GIL is released.
template <class Scope>
struct SharedCapture {
  template <class... Arguments>
  explicit SharedCapture(const Arguments&... arguments) : capture(arguments...) {}

  void finish() {
    without_gil([&] {
      const std::lock_guard lock(mutex);
      capture.finish();
    });
  }

  std::mutex mutex;
  Scope capture;
};

template <class Scope>
nb::class_<SharedCapture<Scope>> bind_scope(nb::module_& module, const char* name, const char* description) {
  using Shared = SharedCapture<Scope>;
  return nb::class_<Shared>(module, name, nb::is_final(), description)
      .def("finish", &Shared::finish, "Waits for the work that the device has been given, and ends the file.")
      .def("__enter__", [](nb::handle self) { return nb::borrow(self); })
      .def("__exit__", [](Shared& self, const nb::args& /*exception*/) { self.finish(); });
}

SharedCapture<GpuCapture>* start_gpu_capture(const Device& self, nb::handle path) {
  const std::filesystem::path file = to_path(path, "path");
  return without_gil([&] { return new SharedCapture<GpuCapture>(self, file); });
}

SharedCapture<Capture>* start_capture(const Device& self, nb::handle path, nb::handle gpu_capture) {
  const std::filesystem::path file = path.is_none() ? "" : to_path(path, "path");
  CaptureOptions options;
  if (!gpu_capture.is_none()) options.gpu_capture = to_path(gpu_capture, "gpu_capture");
  return without_gil([&] { return new SharedCapture<Capture>(self, file, options); });
}

template <auto member>
double seconds_of(const KernelTime& self) {
  return std::chrono::duration<double>(self.*member).count();
}

}  // namespace

void bind_capture(nb::module_& module) {
  nb::class_<KernelTime>(module, "KernelTime", nb::is_final(), "A kernel's time on the device, in seconds.")
      .def_ro("name", &KernelTime::name)
      .def_ro("calls", &KernelTime::calls)
      .def_prop_ro("total", seconds_of<&KernelTime::total>)
      .def_prop_ro("shortest", seconds_of<&KernelTime::shortest>)
      .def_prop_ro("longest", seconds_of<&KernelTime::longest>)
      .def("__repr__", [](const KernelTime& self) { return "<KernelTime " + self.name + ">"; });

  bind_scope<GpuCapture>(module, "GpuCapture", "A recording for the vendor's debugger.");
  bind_scope<Capture>(module, "Capture", "A trace of a device's work.")
      .def(
          "summary", [](const SharedCapture<Capture>& self) { return self.capture.summary(); },
          "The time of each kernel and kind of transfer that has ended, the largest first.")
      .def("table", [](const SharedCapture<Capture>& self) { return self.capture.table(); }, "The summary as text.");

  bound_class<Device>()
      .def("gpu_capture", start_gpu_capture, required("path"), nb::rv_policy::take_ownership,
           "Starts recording a Metal device's work into a .gputrace, or a CUDA device's for a profiler.")
      .def("capture", start_capture, defaulted("path"), nb::kw_only(), defaulted("gpu_capture"),
           nb::rv_policy::take_ownership, "Waits for earlier work, and starts a trace that Perfetto opens.");
}

}  // namespace anymetal::python
