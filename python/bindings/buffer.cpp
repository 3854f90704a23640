#include "anymetal/buffer.h"

#include <fmt/core.h>

#include "bindings.h"
#include "buffer_arguments.h"
#include "convert.h"
#include "runtime/options.h"

namespace anymetal::python {
namespace {

Buffer allocate(const Device& self, nb::handle size, nb::handle storage, const nb::kwargs& keywords) {
  const std::size_t bytes = to_size(size, "size");
  const BufferOptions options = to_buffer_options(storage, keywords, "allocate");
  return without_gil([&] { return self.allocate(bytes, options); });
}

template <bool MemoryProperties::* property>
bool has(const Buffer& self) {
  return self.properties().*property;
}

nb::str describe(const Buffer& self) {
  const std::string label = self.label().empty() ? "" : fmt::format(" '{}'", self.label());
  return from_file_name(fmt::format("<Buffer{} of {} bytes on {}>", label, self.size(), self.device().info().name));
}

}  // namespace

void bind_buffer(nb::module_& module) {
  nb::class_<Buffer>(module, "Buffer", nb::is_final(), "A byte range of an allocation on a device.")
      .def_prop_ro("device", &Buffer::device)
      .def_prop_ro("size", &Buffer::size)
      .def_prop_ro("offset", &Buffer::offset)
      .def_prop_ro("storage", [](const Buffer& self) { return from_enum(self.storage(), runtime::storage_names); })
      .def_prop_ro("device_local", has<&MemoryProperties::device_local>)
      .def_prop_ro("host_visible", has<&MemoryProperties::host_visible>)
      .def_prop_ro("coherent", has<&MemoryProperties::coherent>)
      .def_prop_ro("cached", has<&MemoryProperties::cached>)
      .def_prop_ro("usage", [](const Buffer& self) { return from_usage(self.usage()); })
      .def_prop_ro("access", [](const Buffer& self) { return from_enum(self.allowed_access(), access_names); })
      .def_prop_ro("label", [](const Buffer& self) { return from_file_name(self.label()); })
      .def_prop_ro("kernel_address", &Buffer::kernel_address, ReleaseGil())
      .def_prop_ro("frozen", &Buffer::frozen)
      .def(
          "range",
          [](const Buffer& self, nb::handle offset, nb::handle size) {
            return self.range(to_size(offset, "offset"), to_size(size, "size"));
          },
          required("offset"), required("size"), "A view of `size` bytes from `offset` of this range.")
      .def("freeze", &Buffer::freeze, ReleaseGil(), "Waits, then makes the whole allocation read-only for good.")
      .def("__repr__", describe);

  bound_class<Device>().def("allocate", allocate, required("size"), defaulted("storage"), nb::arg("options"),
                            "A buffer of `size` bytes with unspecified contents.");
}

}  // namespace anymetal::python
