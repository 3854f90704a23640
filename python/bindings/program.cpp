#include "anymetal/program.h"

#include "bindings.h"
#include "convert.h"
#include "interpreter.h"

namespace anymetal::python {
namespace {

/// A program that returns its tensors in the form in which the traced function did.
struct TracedFunction {
  Program program;
  bool returned_sequence;
};

std::vector<Tensor> to_tensors(nb::handle sequence, std::string_view name) {
  std::vector<Tensor> tensors;
  for (const nb::handle item : sequence) tensors.push_back(to_instance<Tensor>(item, name));
  return tensors;
}

nb::tuple from_tensors(const std::vector<Tensor>& tensors) {
  nb::list list;
  for (const Tensor& tensor : tensors) list.append(nb::cast(tensor, nb::rv_policy::copy));
  return nb::tuple(list);
}

void collect_garbage() {
  const nb::gil_scoped_acquire acquired;
  call_python(import_from("gc", "collect"));
}

TracedFunction trace(nb::handle device, nb::handle function, const nb::args& examples, nb::handle fuse,
                     nb::handle arena) {
  const ProgramOptions options{.fuse = to_bool(fuse, "fuse"),
                               .arena = to_optional<Arena>(arena, "arena").value_or(Arena()),
                               .device = to_optional<Device>(device, "device"),
                               .collect_garbage = collect_garbage};
  if (PyCallable_Check(function.ptr()) == 0) fail_type("function", "callable", function);
  bool returned_sequence = false;
  const auto body = [&](const std::vector<Tensor>& inputs) {
    const nb::gil_scoped_acquire acquired;
    const nb::object result = function(*from_tensors(inputs));
    returned_sequence = is_list_or_tuple(result);
    if (result.is_none()) return std::vector<Tensor>();
    return to_tensors(returned_sequence ? result : nb::make_tuple(result), "each result of a traced function");
  };
  const std::vector<Tensor> tensors = to_tensors(examples, "each example");
  Program program = without_gil([&] { return Program::trace(body, tensors, options); });
  return {std::move(program), returned_sequence};
}

nb::object run_program(const TracedFunction& self, const nb::args& inputs) {
  const std::vector<Tensor> tensors = to_tensors(inputs, "each input");
  const std::vector<Tensor> outputs = without_gil([&] { return self.program.run(tensors); });
  if (self.returned_sequence) return from_tensors(outputs);
  return outputs.empty() ? nb::none() : nb::cast(outputs.front(), nb::rv_policy::copy);
}

nb::object try_run_program(const TracedFunction& self, const nb::args& inputs) {
  const std::vector<Tensor> tensors = to_tensors(inputs, "each input");
  const auto outputs = without_gil([&] { return self.program.try_run(tensors); });
  return outputs ? nb::object(from_tensors(*outputs)) : nb::none();
}

}  // namespace

void bind_program(nb::module_& module) {
  nb::class_<Arena>(module, "Arena", nb::is_final(), "Holds the temporaries of programs, which take turns in it.")
      .def(nb::init<>());

  nb::class_<ProgramStatistics>(module, "ProgramStatistics", nb::is_final())
      .def_ro("traced_steps", &ProgramStatistics::traced_steps)
      .def_ro("steps", &ProgramStatistics::steps, "Those left after dropping and fusing.")
      .def_ro("temporary_bytes", &ProgramStatistics::temporary_bytes, "What the temporaries would take with no reuse.")
      .def_ro("arena_bytes", &ProgramStatistics::arena_bytes)
      .def_ro("lower_bound", &ProgramStatistics::lower_bound, "No arena for these steps is smaller.");

  nb::class_<TracedFunction>(module, "Program", nb::is_final(), "Ops and kernel calls, replayed as one command buffer.")
      .def("run", run_program, "Submits the program, and returns what the traced function would.")
      .def("try_run", try_run_program,
           "A tuple of the results; or None, with nothing run, where run would refuse inputs that overlap.")
      .def_prop_ro("statistics", [](const TracedFunction& self) { return self.program.statistics(); })
      .def_prop_ro("commands", [](const TracedFunction& self) { return self.program.commands(); });

  module.def("trace", trace, required("device"), required("function"), nb::arg("examples"), required("fuse") = true,
             defaulted("arena"), "Calls a function once, recording its ops and kernel calls instead of running them.");
  module.def("is_tracing", is_tracing, "Whether this thread's ops are becoming steps of a program.");
  module.def("signature_of", [](const nb::args& tensors) {
    const std::string signature = signature_of(to_tensors(tensors, "each tensor"));
    return nb::bytes(signature.data(), signature.size());
  });
}

}  // namespace anymetal::python
