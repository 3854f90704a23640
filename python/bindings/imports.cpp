#include <memory>

#include "arrays.h"
#include "bindings.h"
#include "buffer_arguments.h"
#include "convert.h"
#include "interpreter.h"
#include "support/fail.h"

namespace anymetal::python {
namespace {

constexpr std::array<std::string_view, 3> handle_kind_names{"host_pointer", "cuda_pointer", "metal_buffer"};

/// Lets go of `owner` first, so that `callback` may close or resize it.
std::function<void()> to_release(nb::handle callback, nb::object owner = {}) {
  if (!callback.is_none() && PyCallable_Check(callback.ptr()) == 0) fail_type("release", "callable or None", callback);
  return [owner = std::make_shared<ThreadSafeReference>(std::move(owner)),
          callback = std::make_shared<ThreadSafeReference>(callback.is_none() ? nb::object() : nb::borrow(callback))] {
    owner->reset();
    PyObject* const function = callback->get();
    if (function == nullptr) return;
    with_python([function] {
      PyObject* const result = PyObject_CallNoArgs(function);
      if (result == nullptr) PyErr_WriteUnraisable(function);
      Py_XDECREF(result);
    });
  };
}

void end_export(void* view) noexcept {
  const std::unique_ptr<Py_buffer> owned(static_cast<Py_buffer*>(view));
  PyBuffer_Release(owned.get());
}

/// A capsule with a Py_buffer, which keeps the object alive and its memory in place.
nb::capsule export_memory(nb::handle memory) {
  if (PyObject_CheckBuffer(memory.ptr()) == 0) fail_type("memory", "an object with the buffer protocol", memory);
  if (is_numpy_array(memory) && nb::cast<bool>(memory.attr("dtype").attr("hasobject"))) {
    fail<ArgumentError>("cannot import an array of Python objects");
  }
  auto view = std::make_unique<Py_buffer>();
  // Asking for no format lets bfloat16 through.
  if (PyObject_GetBuffer(memory.ptr(), view.get(), PyBUF_STRIDES) != 0) throw nb::python_error();
  return {view.release(), end_export};
}

Buffer import_host(const Device& self, nb::handle memory, nb::handle release, const nb::kwargs& keywords) {
  const nb::capsule exported = export_memory(memory);
  const auto& view = *static_cast<const Py_buffer*>(exported.data());
  if (PyBuffer_IsContiguous(&view, 'C') == 0) {
    fail<ArgumentError>("only contiguous, row-major memory can be imported; device.tensor copies any other");
  }
  const bool is_read_only = view.readonly != 0;
  const ImportOptions options =
      to_import_options(keywords, "import_host", is_read_only ? AllowedAccess::Read : AllowedAccess::ReadWrite);
  if (is_read_only && options.access != AllowedAccess::Read) {
    fail<ArgumentError>("this {} is read-only, so its access can only be 'read'", type_name_of(memory));
  }
  std::function<void()> on_release = to_release(release, exported);
  return without_gil([&] { return self.import_host(view.buf, view.len, std::move(on_release), options); });
}

Buffer import_file(const Device& self, nb::handle path, const nb::kwargs& keywords) {
  const std::filesystem::path file = to_path(path, "path");
  const ImportOptions options = to_import_options(keywords, "import_file", AllowedAccess::Read);
  if (options.access != AllowedAccess::Read) fail<ArgumentError>("the access of an imported file can only be 'read'");
  return without_gil([&] { return self.import_file(file, options); });
}

Buffer import_native(const Device& self, nb::handle handle, nb::handle size, nb::handle release,
                     const nb::kwargs& keywords) {
  const auto& native = to_instance<NativeHandle>(handle, "handle");
  const std::size_t bytes = to_size(size, "size");
  const ImportOptions options = to_import_options(keywords, "import_native", AllowedAccess::ReadWrite);
  std::function<void()> on_release = to_release(release);
  return without_gil([&] { return self.import_native(native, bytes, std::move(on_release), options); });
}

void init_handle(NativeHandle* self, nb::handle kind, nb::handle value, nb::handle offset) {
  new (self) NativeHandle{to_enum<NativeHandle::Kind>(kind, handle_kind_names, "kind"), to_uint64(value, "value"),
                          to_uint64(offset, "offset")};
}

nb::str describe(const NativeHandle& self) {
  const nb::str kind = from_enum(self.kind, handle_kind_names);
  return nb::str(fmt::format("NativeHandle('{}', {:#x}, {})", kind.c_str(), self.value, self.offset).c_str());
}

}  // namespace

void bind_imports(nb::module_& module) {
  nb::class_<NativeHandle>(module, "NativeHandle", nb::is_final(), "Memory as the platform's own interface names it.")
      .def("__init__", init_handle, required("kind"), required("value"), required("offset") = 0)
      .def_prop_ro("kind", [](const NativeHandle& self) { return from_enum(self.kind, handle_kind_names); })
      .def_ro("value", &NativeHandle::value)
      .def_ro("offset", &NativeHandle::offset)
      .def("__repr__", describe);

  bound_class<Device>()
      .def("import_host", import_host, required("memory"), defaulted("release"), nb::arg("options"),
           "A buffer over the memory of an array or another bytes-like object, with no copy.")
      .def("import_file", import_file, required("path"), nb::arg("options"), "Maps a whole file as a read-only buffer.")
      .def("import_native", import_native, required("handle"), required("size"), defaulted("release"),
           nb::arg("options"), "A buffer over device memory that something else owns.");

  bound_class<Buffer>().def("export_native", &Buffer::export_native, ReleaseGil(),
                            "Waits for all work on the range, and names its memory for as long as the buffer lives.");
}

}  // namespace anymetal::python
