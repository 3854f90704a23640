#include "anymetal/gpu_capture.h"

#include <mutex>

#include "bindings.h"
#include "convert.h"

namespace anymetal::python {
namespace {

/// Python's threads may share it while the GIL is released.
struct SharedCapture {
  SharedCapture(const Device& device, const std::filesystem::path& path) : capture(device, path) {}

  void finish() {
    without_gil([&] {
      const std::lock_guard lock(mutex);
      capture.finish();
    });
  }

  std::mutex mutex;
  GpuCapture capture;
};

SharedCapture* start(const Device& self, nb::handle path) {
  const std::filesystem::path file = to_path(path, "path");
  return without_gil([&] { return new SharedCapture(self, file); });
}

}  // namespace

void bind_gpu_capture(nb::module_& module) {
  nb::class_<SharedCapture>(module, "GpuCapture", nb::is_final(), "A recording for the vendor's debugger.")
      .def("finish", &SharedCapture::finish, "Waits for the work that the device has been given, and ends the file.")
      .def("__enter__", [](nb::handle self) { return nb::borrow(self); })
      .def("__exit__", [](SharedCapture& self, const nb::args& /*exception*/) { self.finish(); });

  bound_class<Device>().def("gpu_capture", start, required("path"), nb::rv_policy::take_ownership,
                            "Starts recording a Metal device's work into a .gputrace, which Xcode opens.");
}

}  // namespace anymetal::python
