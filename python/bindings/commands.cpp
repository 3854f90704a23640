#include "anymetal/program.h"
#include "anymetal/stream.h"
#include "arrays.h"
#include "bindings.h"
#include "convert.h"
#include "operands.h"

namespace anymetal::python {
namespace {

void dispatch(const Encoder& self, nb::handle pipeline, const nb::args& arguments, nb::handle threads,
              nb::handle groups, nb::handle group_size, nb::handle threadgroup_memory, const nb::kwargs& others) {
  const auto& kernel = to_instance<Pipeline>(pipeline, "pipeline");
  const Launch launch = to_launch(threads, groups, group_size, threadgroup_memory, others);
  const std::vector<Operand> operands = to_operands(kernel.info(), arguments);
  without_gil([&] { call(self, kernel, operands, launch); });
}

void copy(const Encoder& self, nb::handle source, nb::handle target) {
  const auto& from = to_instance<Buffer>(source, "source");
  const auto& to = to_instance<Buffer>(target, "target");
  without_gil([&] { self.copy(from, to); });
}

void fill(const Encoder& self, nb::handle target, nb::handle byte) {
  const auto& buffer = to_instance<Buffer>(target, "target");
  const auto value = static_cast<std::uint8_t>(to_size(byte, "byte", UINT8_MAX));
  without_gil([&] { self.fill(buffer, value); });
}

template <class T>
void init_on_device(T* self, nb::handle device) {
  const auto& owner = to_instance<Device>(device, "device");
  without_gil([&] { new (self) T(owner); });
}

void submit(const Stream& self, nb::handle commands) {
  const auto& recorded = to_instance<CommandBuffer>(commands, "commands");
  without_gil([&] { self.submit(recorded); });
}

void upload(const Stream& self, nb::handle data, nb::handle target) {
  const auto& buffer = to_instance<Buffer>(target, "target");
  const auto send = [&](const HostBytes& host) { without_gil([&] { self.upload_bytes(host.bytes(), buffer); }); };
  if (is_numpy_array(data) || is_numpy_scalar(data)) {
    send(HostArray::from(data));
  } else if (PyObject_CheckBuffer(data.ptr()) != 0) {
    send(HostBytes(data));
  } else {
    fail_type("data", "bytes or a NumPy array", data);
  }
}

nb::object download(const Stream& self, nb::handle source) {
  const auto& buffer = to_instance<Buffer>(source, "source");
  const HostArray host = HostArray::empty({static_cast<std::int64_t>(buffer.size())}, DType::UInt8);
  without_gil([&] { self.download_bytes(buffer, host.bytes()); });
  return host.object();
}

/// A program that returns its tensors in the form in which the traced function did.
struct TracedFunction {
  Program program;
  bool returned_sequence;
};

TracedFunction trace(nb::handle device, nb::handle function) {
  const auto& owner = to_instance<Device>(device, "device");
  if (PyCallable_Check(function.ptr()) == 0) fail_type("function", "callable", function);
  bool returned_sequence = false;
  const auto body = [&] {
    const nb::gil_scoped_acquire acquired;
    const nb::object result = function();
    returned_sequence = is_list_or_tuple(result);
    std::vector<Tensor> outputs;
    if (result.is_none()) return outputs;
    for (const nb::handle output : returned_sequence ? nb::tuple(result) : nb::make_tuple(result)) {
      outputs.push_back(to_instance<Tensor>(output, "each result of a traced function"));
    }
    return outputs;
  };
  Program program = without_gil([&] { return Program::trace(owner, body); });
  return {std::move(program), returned_sequence};
}

nb::object run(const TracedFunction& self) {
  const std::vector<Tensor> outputs = without_gil([&] { return self.program.run(); });
  if (!self.returned_sequence) return outputs.empty() ? nb::none() : nb::cast(outputs.front(), nb::rv_policy::copy);
  nb::list tensors;
  for (const Tensor& output : outputs) tensors.append(nb::cast(output, nb::rv_policy::copy));
  return nb::tuple(tensors);
}

}  // namespace

void bind_commands(nb::module_& module) {
  nb::class_<Encoder>(module, "Encoder", "What streams and command buffers have in common: both take commands.")
      .def_prop_ro("device", &Encoder::device)
      .def("dispatch", dispatch, required("pipeline"), nb::arg("arguments"), defaulted("threads"), defaulted("groups"),
           defaulted("group_size"), defaulted("threadgroup_memory"), nb::arg("others"),
           "Adds a kernel call, with the arguments that calling the pipeline takes.")
      .def("copy", copy, required("source"), required("target"))
      .def("fill", fill, required("target"), required("byte"));

  nb::class_<CommandBuffer, Encoder>(module, "CommandBuffer", nb::is_final(),
                                     "Commands that are recorded once and submitted any number of times.")
      .def("__init__", init_on_device<CommandBuffer>, required("device"))
      .def_prop_ro("command_count", &CommandBuffer::command_count);

  nb::class_<Stream, Encoder>(module, "Stream", nb::is_final(), "Runs commands as they come, without waiting for them.")
      .def("__init__", init_on_device<Stream>, required("device"))
      .def("submit", submit, required("commands"))
      .def("upload", upload, required("data"), required("target"), "Copies bytes or an array to all of a buffer.")
      .def("download", download, required("source"), "Waits, then copies a buffer to a new uint8 array.")
      .def("flush", &Stream::flush, ReleaseGil(), "Hands batched commands to the device now.")
      .def("synchronize", &Stream::synchronize, ReleaseGil(), "Waits for all of this stream's commands.");

  nb::class_<TracedFunction>(module, "Program", nb::is_final(), "Ops and kernel calls, replayed as one command buffer.")
      .def("run", run, "Submits the program, and returns the traced function's tensors. The next run overwrites them.")
      .def_prop_ro("commands", [](const TracedFunction& self) { return self.program.commands(); });

  module.def("trace", trace, required("device"), required("function"),
             "Calls a function once, recording its ops and kernel calls instead of running them.");
}

}  // namespace anymetal::python
