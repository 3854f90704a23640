#include <fmt/core.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "anymetal/error.h"
#include "anymetal/library.h"
#include "bindings.h"
#include "convert.h"
#include "operands.h"
#include "sources.h"
#include "values.h"

namespace anymetal::python {
namespace {

void init_module(Module* self, nb::handle source, nb::handle path, nb::handle name, nb::handle include_dirs,
                 nb::handle defines, nb::handle fast_math) {
  new (self) Module(to_module(source, path, name, include_dirs, defines, fast_math));
}

void compile_kernel(const Module& self, nb::handle kernel, nb::handle target, nb::handle constants) {
  const std::string name = to_text(kernel, "kernel");
  const std::string architecture = to_text(target, "target");
  const Constants values = to_constants(constants, self);
  without_gil([&] { self.compile(name, architecture, values); });
}

std::vector<Specialization> to_specializations(nb::handle kernels, const Module& module) {
  if (!is_list_or_tuple(kernels)) fail_type("kernels", "a list of names or of (name, constants) pairs", kernels);
  std::vector<Specialization> result;
  for (const nb::handle item : kernels) {
    if (PyUnicode_Check(item.ptr())) {
      result.push_back({to_text(item, "each kernel")});
    } else if (is_list_or_tuple(item) && nb::len(item) == 2) {
      result.push_back({to_text(item[0], "the name of each kernel"), to_constants(item[1], module)});
    } else {
      fail_type("each kernel", "a name or a (name, constants) pair", item);
    }
  }
  return result;
}

BundleOptions to_bundle_options(const Module& module, nb::handle targets, nb::handle kernels) {
  BundleOptions options;
  if (!targets.is_none()) {
    if (!is_list_or_tuple(targets)) fail_type("targets", "a list, such as ['cpu', 'sm_90']", targets);
    options.targets.clear();
    for (const nb::handle target : targets) options.targets.push_back(to_text(target, "each target"));
  }
  if (!kernels.is_none()) {
    options.kernels = to_specializations(kernels, module);
    if (options.kernels.empty()) throw ArgumentError("kernels is empty; leave it out to bundle every kernel");
  }
  return options;
}

nb::bytes to_bundle(const Module& self, nb::handle targets, nb::handle kernels) {
  const BundleOptions options = to_bundle_options(self, targets, kernels);
  const std::vector<std::byte> bytes = without_gil([&] { return self.to_bundle(options); });
  return nb::bytes(bytes.data(), bytes.size());
}

void write_bundle(const Module& self, nb::handle path, nb::handle targets, nb::handle kernels) {
  const std::filesystem::path file = to_path(path, "path");
  const BundleOptions options = to_bundle_options(self, targets, kernels);
  without_gil([&] { self.write_bundle(file, options); });
}

void preload(const Library& self, nb::handle kernels) {
  if (kernels.is_none()) return without_gil([&] { self.preload(); });
  const std::vector<Specialization> wanted = to_specializations(kernels, self.module());
  without_gil([&] { self.preload(wanted); });
}

Pipeline make_pipeline(const Library& self, nb::handle kernel, nb::handle constants) {
  const std::string name = to_text(kernel, "kernel");
  const Constants values = to_constants(constants, self.module());
  return without_gil([&] { return self.pipeline(name, values); });
}

}  // namespace

void bind_kernels(nb::module_& module) {
  nb::class_<Module>(module, "Module", nb::is_final(), "Kernels from MSL source or a bundle. It needs no device.")
      .def("__init__", init_module, defaulted("source"), nb::kw_only(), defaulted("path"), defaulted("name"),
           defaulted("include_dirs"), defaulted("defines"), required("fast_math") = false)
      .def_prop_ro("name", [](const Module& self) { return from_file_name(self.name()); })
      .def_prop_ro("kernels", &Module::kernels)
      .def_prop_ro("function_constants", &Module::function_constants)
      .def(
          "kernel", [](const Module& self, nb::handle name) { return self.kernel(to_text(name, "name")); },
          required("name"))
      .def("compile", compile_kernel, required("kernel"), required("target"), defaulted("constants"),
           "Compiles a kernel for 'cpu' or an NVIDIA architecture such as 'sm_90', which needs NVRTC and no GPU.")
      .def("to_bundle", to_bundle, nb::kw_only(), defaulted("targets"), defaulted("kernels"),
           "Compiles kernels, given as names or (name, constants) pairs, into bytes that load with no compiler.")
      .def("write_bundle", write_bundle, required("path"), nb::kw_only(), defaulted("targets"), defaulted("kernels"),
           "Writes what to_bundle gives to a file.")
      .def_prop_ro("is_bundle", &Module::is_bundle)
      .def_prop_ro(
          "bundle_entries",
          [](const Module& self) { return std::vector(self.bundle_entries().begin(), self.bundle_entries().end()); })
      .def("__repr__", [](const Module& self) { return from_file_name(fmt::format("<Module {}>", self.name())); });

  nb::class_<Library>(module, "Library", nb::is_final(), "A module's kernels on one device.")
      .def_prop_ro("module", &Library::module)
      .def_prop_ro("kernels", [](const Library& self) { return self.module().kernels(); })
      .def_prop_ro("function_constants", [](const Library& self) { return self.module().function_constants(); })
      .def("pipeline", make_pipeline, required("kernel"), defaulted("constants"),
           "Compiles a kernel with function constants by name or index, unless it is cached.")
      .def("preload", preload, defaulted("kernels"),
           "Builds all pipelines, or a list of names or (name, constants) pairs, in parallel. One error lists every "
           "failure.");

  nb::class_<Pipeline>(module, "Pipeline", nb::is_final(), "One compiled kernel. Call it to run it.")
      .def_prop_ro("device", &Pipeline::device)
      .def_prop_ro("info", &Pipeline::info)
      .def_prop_ro("max_threads_per_group", &Pipeline::max_threads_per_group)
      .def_prop_ro("simd_width", &Pipeline::simd_width)
      .def_prop_ro("static_threadgroup_memory", &Pipeline::static_threadgroup_memory)
      .def_prop_ro("max_threadgroup_memory", &Pipeline::max_threadgroup_memory)
      .def("__repr__", [](const Pipeline& self) {
        return fmt::format("<Pipeline {} on {}>", self.info().name, self.device().info().name);
      });

  bind_pipeline_call();

  const nb::class_<Binding> binding(module, "Binding", nb::is_final(), "What read_only and read_write return.");
  module.def(
      "read_only", [](nb::handle memory) { return to_binding(memory, Access::Read); }, required("memory"),
      "Promises that the kernel does not write this argument, whatever its parameter declares.");
  module.def(
      "read_write", [](nb::handle memory) { return to_binding(memory, Access::ReadWrite); }, required("memory"),
      "Orders the call as if the kernel wrote this argument, whatever its parameter declares.");
}

}  // namespace anymetal::python
