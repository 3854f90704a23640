#include "anymetal/device.h"

#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <climits>

#include "arrays.h"
#include "bindings.h"
#include "convert.h"
#include "sources.h"
#include "support/fail.h"

namespace anymetal::python {
namespace {

void open_device(Device* self, nb::handle name, nb::handle cache_dir, nb::handle threads, nb::handle memory_limit,
                 nb::handle tuned, const nb::kwargs& others) {
  refuse_keywords(others, "Device", "cache_dir, threads, memory_limit and tuned");
  DeviceOptions options;
  if (!cache_dir.is_none()) options.cache_dir = to_path(cache_dir, "cache_dir");
  if (!threads.is_none()) options.threads = static_cast<unsigned>(to_size(threads, "threads", UINT_MAX));
  if (!memory_limit.is_none()) options.memory_limit = to_size(memory_limit, "memory_limit");
  if (!tuned.is_none()) options.tuned = to_bool(tuned, "tuned");
  const std::string wanted = name.is_none() ? "" : to_text(name, "name");
  new (self) Device(without_gil([&] { return Device::open(wanted, options); }));
}

std::optional<std::filesystem::path> cache_dir_of(const Device& self) {
  const std::optional<std::filesystem::path>& folder = self.options().cache_dir;
  return folder && !folder->empty() ? folder : std::nullopt;
}

Library make_library(const Device& self, nb::handle source, nb::handle path, nb::handle name, nb::handle include_dirs,
                     nb::handle defines, nb::handle fast_math) {
  const auto* parsed = instance_if<Module>(source);
  if (parsed == nullptr) return self.library(to_module(source, path, name, include_dirs, defines, fast_math));
  if (!path.is_none() || !name.is_none() || !include_dirs.is_none() || !defines.is_none() ||
      to_bool(fast_math, "fast_math")) {
    fail<ArgumentError>("a Module has been read already; give the options to Module(...)");
  }
  return self.library(*parsed);
}

Tensor copy_to_device(const Device& self, nb::handle data, nb::handle dtype) {
  const HostArray host = HostArray::from(data, dtype.is_none() ? std::nullopt : std::optional(to_dtype(dtype)));
  return without_gil([&] { return Tensor::from_bytes(self, host.bytes(), host.shape(), host.dtype()); });
}

template <Tensor (*make)(const Device&, Shape, DType)>
Tensor new_tensor(const Device& self, nb::handle shape, nb::handle dtype) {
  const Shape extents = to_shape(shape);
  const DType type = to_dtype(dtype);
  return without_gil([&] { return make(self, extents, type); });
}

Buffer allocate(const Device& self, nb::handle size, nb::handle storage) {
  const std::size_t bytes = to_size(size, "size");
  const std::string mode = to_text(storage, "storage");
  if (mode != "private" && mode != "shared") {
    fail<ArgumentError>("storage is '{}'; the valid values are private and shared", mode);
  }
  return without_gil([&] { return self.allocate(bytes, mode == "shared" ? Storage::Shared : Storage::Private); });
}

void bind_listing(nb::module_& module) {
  nb::class_<DeviceInfo>(module, "DeviceInfo", nb::is_final())
      .def_ro("name", &DeviceInfo::name)
      .def_ro("description", &DeviceInfo::description)
      .def_ro("architecture", &DeviceInfo::architecture)
      .def_ro("memory_bytes", &DeviceInfo::memory_bytes)
      .def_ro("compute_units", &DeviceInfo::compute_units)
      .def_ro("max_threads_per_group", &DeviceInfo::max_threads_per_group)
      .def_ro("max_threadgroup_memory", &DeviceInfo::max_threadgroup_memory)
      .def_ro("simd_width", &DeviceInfo::simd_width)
      .def("__repr__",
           [](const DeviceInfo& self) { return fmt::format("<DeviceInfo {}: {}>", self.name, self.description); });

  nb::class_<BackendInfo>(module, "BackendInfo", nb::is_final())
      .def_ro("name", &BackendInfo::name)
      .def_ro("devices", &BackendInfo::devices)
      .def_prop_ro("unavailable_reason",
                   [](const BackendInfo& self) {
                     return self.devices.empty() ? std::optional(self.unavailable_reason) : std::nullopt;
                   })
      .def("__repr__", [](const BackendInfo& self) { return fmt::format("<BackendInfo {}>", self.name); });

  module.def("backends", list_backends, ReleaseGil(), "Each backend's devices, or why it has none. Best first.");
}

void bind_buffer(nb::module_& module) {
  nb::class_<Buffer>(module, "Buffer", nb::is_final(), "A byte range of an allocation on a device.")
      .def_prop_ro("device", &Buffer::device)
      .def_prop_ro("size", &Buffer::size)
      .def_prop_ro("offset", &Buffer::offset)
      .def_prop_ro("storage",
                   [](const Buffer& self) { return self.storage() == Storage::Shared ? "shared" : "private"; })
      .def_prop_ro("frozen", &Buffer::frozen)
      .def(
          "range",
          [](const Buffer& self, nb::handle offset, nb::handle size) {
            return self.range(to_size(offset, "offset"), to_size(size, "size"));
          },
          required("offset"), required("size"), "A view of `size` bytes from `offset` of this range.")
      .def("freeze", &Buffer::freeze, ReleaseGil(), "Waits, then makes the whole allocation read-only for good.")
      .def("__repr__", [](const Buffer& self) {
        return fmt::format("<Buffer of {} bytes on {}>", self.size(), self.device().info().name);
      });
}

}  // namespace

void bind_device(nb::module_& module) {
  bind_listing(module);
  bind_buffer(module);

  nb::class_<Device>(module, "Device", nb::is_final(), "A processor that runs kernels: 'cpu', 'cuda' or 'cuda:N'.")
      .def("__init__", open_device, defaulted("name"), nb::kw_only(), defaulted("cache_dir"), defaulted("threads"),
           defaulted("memory_limit"), defaulted("tuned"), nb::arg("others"))
      .def_prop_ro("name", [](const Device& self) { return self.info().name; })
      .def_prop_ro("info", &Device::info)
      .def_prop_ro("cache_dir", cache_dir_of)
      .def_prop_ro("threads", [](const Device& self) { return self.options().threads; })
      .def_prop_ro("memory_limit", [](const Device& self) { return self.options().memory_limit; })
      .def_prop_ro("tuned", [](const Device& self) { return self.options().tuned; })
      .def("library", make_library, defaulted("source"), nb::kw_only(), defaulted("path"), defaulted("name"),
           defaulted("include_dirs"), defaulted("defines"), required("fast_math") = false,
           "Reads MSL text, a file or a Module. Kernels are compiled later, by Library.pipeline.")
      .def("tensor", copy_to_device, required("data"), defaulted("dtype"), "Copies host data to a new tensor.")
      .def("zeros", new_tensor<Tensor::zeros>, required("shape"), required("dtype") = "float32")
      .def("empty", new_tensor<Tensor::empty>, required("shape"), required("dtype") = "float32")
      .def("allocate", allocate, required("size"), required("storage") = "private",
           "A buffer of `size` bytes with unspecified contents.")
      .def("stream", &Device::stream, ReleaseGil(), "The calling thread's stream, which kernel calls and ops use.")
      .def("synchronize", &Device::synchronize, ReleaseGil(), "Waits for all streams.")
      .def("trim", &Device::trim, ReleaseGil(), "Returns cached memory to the system.")
      .def("counters", &Device::counters, ReleaseGil())
      .def(
          "__eq__", [](const Device& self, const Device& other) { return self == other; }, nb::is_operator())
      .def("__hash__", [](const Device& self) { return std::hash<const void*>()(&self.state()); })
      .def("__repr__", [](const Device& self) { return fmt::format("<Device {}>", self.info().name); });
}

}  // namespace anymetal::python
