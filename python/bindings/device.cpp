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
#include "runtime/command_sink.h"
#include "runtime/immediate_work.h"
#include "runtime/options.h"
#include "sources.h"
#include "support/fail.h"
#include "waiting.h"

namespace anymetal::python {
namespace {

std::vector<std::string> to_rules(nb::handle rules, const char* name) {
  if (!is_list_or_tuple(rules)) fail_type(name, "a list of str", rules);
  std::vector<std::string> texts;
  for (const nb::handle rule : rules) texts.push_back(to_text(rule, "a suppression"));
  return texts;
}

DeviceOptions to_device_options(const nb::kwargs& keywords) {
  const auto read = [&](auto& option, const char* name, auto convert) {
    if (const nb::object given = take_keyword(keywords, name); !given.is_none()) option = convert(given, name);
  };
  const auto read_mode = [&]<class Mode>(std::optional<Mode>& option, const char* name, Names names) {
    read(option, name, [names](nb::handle given, const char* what) { return to_enum<Mode>(given, names, what); });
  };
  const auto to_bytes = [](nb::handle given, const char* name) { return to_size(given, name); };
  const auto to_unsigned = [](nb::handle given, const char* name) {
    return static_cast<unsigned>(to_size(given, name, UINT_MAX));
  };
  DeviceOptions options;
  read_mode(options.storage, "storage", runtime::storage_names);
  read_mode(options.dispatch, "dispatch", runtime::dispatch_names);
  read_mode(options.hazards, "hazards", runtime::hazards_names);
  read_mode(options.references, "references", runtime::references_names);
  read(options.check, "check", to_bool);
  read(options.shuffle, "shuffle", to_unsigned);
  read(options.cache_dir, "cache_dir", to_path);
  read(options.cache_size, "cache_size", to_bytes);
  read(options.threads, "threads", to_unsigned);
  read(options.memory_limit, "memory_limit", to_bytes);
  read(options.spare_memory, "spare_memory", to_bytes);
  read(options.tuned, "tuned", to_bool);
  read(options.suppress, "suppress", to_rules);
  read(options.trace, "trace", to_path);
  refuse_keywords(keywords, "Device",
                  "storage, dispatch, hazards, references, check, shuffle, cache_dir, cache_size, threads, "
                  "memory_limit, spare_memory, tuned, suppress and trace");
  return options;
}

void open_device(Device* self, nb::handle name, const nb::kwargs& keywords) {
  const DeviceOptions options = to_device_options(keywords);
  const std::string wanted = name.is_none() ? "" : to_text(name, "name");
  new (self) Device(without_gil([&] { return Device::open(wanted, options); }));
}

template <auto option>
auto option_of(const Device& self) {
  return self.options().*option;
}

template <auto option, const auto& names>
nb::str mode_of(const Device& self) {
  return from_enum((self.options().*option).value(), names);
}

template <auto option>
std::optional<std::filesystem::path> path_of(const Device& self) {
  const std::optional<std::filesystem::path>& path = self.options().*option;
  return path && !path->empty() ? path : std::nullopt;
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

std::optional<Storage> to_storage(nb::handle storage) {
  return storage.is_none() ? std::nullopt : std::optional(to_enum<Storage>(storage, runtime::storage_names, "storage"));
}

Tensor empty_in(Storage storage, const Device& device, const Shape& shape, DType dtype) {
  runtime::ImmediateWork::require_allowed("making a tensor with a chosen storage");
  auto bytes = static_cast<std::int64_t>(size_of(dtype));
  for (const std::int64_t extent : shape) {
    // The tensor's constructor says what is wrong with such a shape.
    if (extent < 0 || __builtin_mul_overflow(bytes, extent, &bytes)) bytes = 0;
  }
  return {device.allocate(static_cast<std::size_t>(bytes), storage), shape, dtype};
}

Tensor copy_to_device(const Device& self, nb::handle data, nb::handle dtype, nb::handle storage) {
  const std::optional<Storage> mode = to_storage(storage);
  const HostArray host = HostArray::from(data, dtype.is_none() ? std::nullopt : std::optional(to_dtype(dtype)));
  return without_gil([&] {
    if (!mode) return Tensor::from_bytes(self, host.bytes(), host.shape(), host.dtype());
    Tensor tensor = empty_in(*mode, self, host.shape(), host.dtype());
    tensor.write(host.bytes());
    return tensor;
  });
}

template <bool zeroed>
Tensor new_tensor(const Device& self, nb::handle shape, nb::handle dtype, nb::handle storage) {
  const Shape extents = to_shape(shape);
  const DType type = to_dtype(dtype);
  const std::optional<Storage> mode = to_storage(storage);
  return without_gil([&] {
    if (!mode) return zeroed ? Tensor::zeros(self, extents, type) : Tensor::empty(self, extents, type);
    Tensor tensor = empty_in(*mode, self, extents, type);
    if (zeroed) {
      const Stream stream = self.stream();
      runtime::encode_in_order(stream, [&] { stream.fill(tensor.buffer(), 0); });
    }
    return tensor;
  });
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
      .def_prop_ro("compiler_problem",
                   [](const BackendInfo& self) -> nb::object {
                     if (self.compiler_problem.empty()) return nb::none();
                     return from_file_name(self.compiler_problem);
                   })
      .def("__repr__", [](const BackendInfo& self) { return fmt::format("<BackendInfo {}>", self.name); });

  module.def("backends", list_backends, ReleaseGil(), "Each backend's devices, or why it has none. Best first.");
}

}  // namespace

void bind_device(nb::module_& module) {
  bind_listing(module);

  nb::class_<Device>(module, "Device", nb::is_final(),
                     "A processor that runs kernels: 'cpu', 'cuda[:N]' or 'metal[:N]'.")
      .def("__init__", open_device, defaulted("name"), nb::arg("options"))
      .def_prop_ro("name", [](const Device& self) { return self.info().name; })
      .def_prop_ro("info", &Device::info)
      .def_prop_ro("storage", mode_of<&DeviceOptions::storage, runtime::storage_names>)
      .def_prop_ro("dispatch", mode_of<&DeviceOptions::dispatch, runtime::dispatch_names>)
      .def_prop_ro("hazards", mode_of<&DeviceOptions::hazards, runtime::hazards_names>)
      .def_prop_ro("references", mode_of<&DeviceOptions::references, runtime::references_names>)
      .def_prop_ro("cache_dir", path_of<&DeviceOptions::cache_dir>)
      .def_prop_ro("check", option_of<&DeviceOptions::check>)
      .def_prop_ro("shuffle", option_of<&DeviceOptions::shuffle>)
      .def_prop_ro("cache_size", option_of<&DeviceOptions::cache_size>)
      .def_prop_ro("threads", option_of<&DeviceOptions::threads>)
      .def_prop_ro("memory_limit", option_of<&DeviceOptions::memory_limit>)
      .def_prop_ro("spare_memory", option_of<&DeviceOptions::spare_memory>)
      .def_prop_ro("tuned", option_of<&DeviceOptions::tuned>)
      .def_prop_ro("suppress", option_of<&DeviceOptions::suppress>)
      .def_prop_ro("trace", path_of<&DeviceOptions::trace>)
      .def("library", make_library, defaulted("source"), nb::kw_only(), defaulted("path"), defaulted("name"),
           defaulted("include_dirs"), defaulted("defines"), required("fast_math") = false,
           "Reads MSL text, a file or a Module. Kernels are compiled later, by Library.pipeline.")
      .def("tensor", copy_to_device, required("data"), defaulted("dtype"), nb::kw_only(), defaulted("storage"),
           "Copies host data to a new tensor.")
      .def("zeros", new_tensor<true>, required("shape"), required("dtype") = "float32", nb::kw_only(),
           defaulted("storage"))
      .def("empty", new_tensor<false>, required("shape"), required("dtype") = "float32", nb::kw_only(),
           defaulted("storage"))
      .def("stream", &Device::stream, ReleaseGil(), "The calling thread's stream, which kernel calls and ops use.")
      .def("synchronize", synchronize<Device>, defaulted("timeout"), "Waits for all streams and queues.")
      .def("trim", &Device::trim, ReleaseGil(), "Returns cached memory to the system.")
      .def(
          "take_warnings", [](const Device& self) { return from_findings(self.take_warnings()); },
          "The checker's warnings about the work that has ended since the last call.")
      .def("counters", &Device::counters, ReleaseGil())
      .def("reset_counters", &Device::reset_counters, ReleaseGil(), "Sets counts to 0, and peak_bytes to active_bytes.")
      .def(
          "__eq__", [](const Device& self, const Device& other) { return self == other; }, nb::is_operator())
      .def("__hash__", [](const Device& self) { return std::hash<const void*>()(&self.state()); })
      .def("__repr__", [](const Device& self) { return fmt::format("<Device {}>", self.info().name); });
}

}  // namespace anymetal::python
