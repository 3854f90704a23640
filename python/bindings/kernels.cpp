#include <fmt/core.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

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

Pipeline make_pipeline(const Library& self, nb::handle kernel, nb::handle constants) {
  const std::string name = to_text(kernel, "kernel");
  const Constants values = to_constants(constants, self.module());
  return without_gil([&] { return self.pipeline(name, values); });
}

void call_pipeline(const Pipeline& self, const nb::args& arguments, nb::handle threads, nb::handle groups,
                   nb::handle group_size, nb::handle threadgroup_memory, const nb::kwargs& others) {
  const Launch launch = to_launch(threads, groups, group_size, threadgroup_memory, others);
  const std::vector<Operand> operands = to_operands(self.info(), arguments);
  without_gil([&] { call(self, operands, launch); });
}

}  // namespace

void bind_kernels(nb::module_& module) {
  nb::class_<Module>(module, "Module", nb::is_final(), "MSL source, preprocessed and reflected. It needs no device.")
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
      .def("__repr__", [](const Module& self) { return from_file_name(fmt::format("<Module {}>", self.name())); });

  nb::class_<Library>(module, "Library", nb::is_final(), "A module's kernels on one device.")
      .def_prop_ro("module", &Library::module)
      .def_prop_ro("kernels", [](const Library& self) { return self.module().kernels(); })
      .def_prop_ro("function_constants", [](const Library& self) { return self.module().function_constants(); })
      .def("pipeline", make_pipeline, required("kernel"), defaulted("constants"),
           "Compiles a kernel with function constants by name or index, unless it is cached.");

  nb::class_<Pipeline>(module, "Pipeline", nb::is_final(), "One compiled kernel. Call it to run it.")
      .def_prop_ro("device", &Pipeline::device)
      .def_prop_ro("info", &Pipeline::info)
      .def_prop_ro("max_threads_per_group", &Pipeline::max_threads_per_group)
      .def("__call__", call_pipeline, nb::arg("arguments"), defaulted("threads"), defaulted("groups"),
           defaulted("group_size"), defaulted("threadgroup_memory"), nb::arg("others"),
           "Runs the kernel on this thread's stream without waiting, or adds it to the program being traced.")
      .def("__repr__", [](const Pipeline& self) {
        return fmt::format("<Pipeline {} on {}>", self.info().name, self.device().info().name);
      });

  const nb::class_<Binding> binding(module, "Binding", nb::is_final(), "What read_only and read_write return.");
  module.def(
      "read_only", [](nb::handle memory) { return to_binding(memory, Access::Read); }, required("memory"),
      "Promises that the kernel does not write this argument, whatever its parameter declares.");
  module.def(
      "read_write", [](nb::handle memory) { return to_binding(memory, Access::ReadWrite); }, required("memory"),
      "Orders the call as if the kernel wrote this argument, whatever its parameter declares.");
}

}  // namespace anymetal::python
