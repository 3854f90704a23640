#include "anymetal/stream.h"
#include "arrays.h"
#include "bindings.h"
#include "buffer_arguments.h"
#include "convert.h"
#include "operands.h"
#include "transfers.h"
#include "waiting.h"

namespace anymetal::python {
namespace {

void dispatch(const Encoder& self, nb::handle pipeline, const nb::args& arguments, nb::handle threads,
              nb::handle groups, nb::handle group_size, nb::handle threadgroup_memory, const nb::kwargs& others) {
  const auto& kernel = to_instance<Pipeline>(pipeline, "pipeline");
  const WholeLaunch whole = to_launch(threads, groups, group_size, threadgroup_memory, others);
  const std::vector<Operand> operands = to_operands(kernel.info(), arguments);
  without_gil([&] { call(self, kernel, operands, whole.launch, whole.tensors); });
}

void copy(const Encoder& self, nb::handle source, nb::handle target) {
  const Buffer from = to_buffer(source, "source");
  const Buffer to = to_buffer(target, "target");
  without_gil([&] { self.copy(from, to); });
}

void fill(const Encoder& self, nb::handle target, nb::handle pattern) {
  const Buffer buffer = to_buffer(target, "target");
  const FillPattern bytes = to_pattern(pattern);
  without_gil([&] { self.fill(buffer, bytes); });
}

void update(const Encoder& self, nb::handle data, nb::handle target) {
  const Buffer buffer = to_buffer(target, "target");
  const HostBytes host(to_dense_bytes(data));
  without_gil([&] { self.update_bytes(host.bytes(), buffer); });
}

void init_command_buffer(CommandBuffer* self, nb::handle device, nb::handle reusable) {
  const auto& owner = to_instance<Device>(device, "device");
  const auto mode = to_bool(reusable, "reusable") ? CommandBuffer::Mode::Reusable : CommandBuffer::Mode::OneShot;
  without_gil([&] { new (self) CommandBuffer(owner, mode); });
}

Buffer add_slot(const CommandBuffer& self, nb::handle size) {
  const std::size_t bytes = to_size(size, "size");
  return without_gil([&] { return self.slot(bytes); });
}

void init_stream(Stream* self, nb::handle device) {
  const auto& owner = to_instance<Device>(device, "device");
  without_gil([&] { new (self) Stream(owner); });
}

void submit(const Stream& self, nb::handle commands, nb::handle table) {
  const auto& recorded = to_instance<CommandBuffer>(commands, "commands");
  const BindingTable buffers = to_table(table);
  without_gil([&] { self.submit(recorded, buffers); });
}

void signal(const Stream& self, nb::handle event, nb::handle value) {
  const auto& signalled = to_instance<Event>(event, "event");
  const std::uint64_t number = to_uint64(value, "value");
  without_gil([&] { self.signal(signalled, number); });
}

void wait(const Stream& self, nb::handle event, nb::handle value, nb::handle timeout) {
  const auto& awaited = to_instance<Event>(event, "event");
  const std::uint64_t number = to_uint64(value, "value");
  SlicedWait(timeout).run([&](Timeout slice) { self.wait(awaited, number, slice); });
}

void upload(const Stream& self, nb::handle data, nb::handle target) {
  const Buffer buffer = to_buffer(target, "target");
  const HostBytes host(to_dense_bytes(data));
  without_gil([&] { self.upload_bytes(host.bytes(), buffer); });
}

nb::object download(const Stream& self, nb::handle source) {
  const Buffer buffer = to_buffer(source, "source");
  const HostArray host = HostArray::empty({static_cast<std::int64_t>(buffer.size())}, DType::UInt8);
  without_gil([&] { self.download_bytes(buffer, host.bytes()); });
  return host.object();
}

}  // namespace

void bind_commands(nb::module_& module) {
  nb::class_<Encoder>(module, "Encoder", "What streams and command buffers have in common: both take commands.")
      .def_prop_ro("device", &Encoder::device)
      .def("dispatch", dispatch, required("pipeline"), nb::arg("arguments"), defaulted("threads"), defaulted("groups"),
           defaulted("group_size"), defaulted("threadgroup_memory"), nb::arg("others"),
           "Adds a kernel call, with the arguments that calling the pipeline takes.")
      .def("copy", copy, required("source"), required("target"))
      .def("fill", fill, required("target"), required("pattern"), "Repeats 1, 2 or 4 bytes over all of a buffer.")
      .def("update", update, required("data"), required("target"), "Writes bytes or an array, as they are now.")
      .def("barrier", &Encoder::barrier, ReleaseGil(), "Every earlier command ends before any later one starts.");

  nb::class_<CommandBuffer, Encoder>(module, "CommandBuffer", nb::is_final(),
                                     "Commands that are recorded now and submitted later.")
      .def("__init__", init_command_buffer, required("device"), required("reusable") = true)
      .def_prop_ro("reusable", [](const CommandBuffer& self) { return self.mode() == CommandBuffer::Mode::Reusable; })
      .def_prop_ro("command_count",
                   [](const CommandBuffer& self) { return without_gil([&] { return self.command_count(); }); })
      .def_prop_ro("slot_count",
                   [](const CommandBuffer& self) { return without_gil([&] { return self.slot_count(); }); })
      .def("slot", add_slot, required("size"), "A stand-in for a buffer that each submission's table will give.")
      .def(
          "to_dot",
          [](const CommandBuffer& self) { return from_file_name(without_gil([&] { return self.to_dot(); })); },
          "The commands as a graph for Graphviz, whose edges name their hazards.");

  nb::class_<Stream, Encoder>(module, "Stream", nb::is_final(), "Runs commands as they come, without waiting for them.")
      .def("__init__", init_stream, required("device"))
      .def("submit", submit, required("commands"), defaulted("table"))
      .def("signal", signal, required("event"), required("value"), "Signals once all earlier commands have ended.")
      .def("wait", wait, required("event"), required("value"), defaulted("timeout"),
           "Makes later commands wait for an event. Blocks until its signal has been made or submitted.")
      .def("upload", upload, required("data"), required("target"), "Copies bytes or an array to all of a buffer.")
      .def("download", download, required("source"), "Waits, then copies a buffer to a new uint8 array.")
      .def_prop_ro("native_handle", &Stream::native_handle, "Its CUstream, or 0 on a device that has none.")
      .def("flush", &Stream::flush, ReleaseGil(), "Hands batched commands to the device now.")
      .def("synchronize", synchronize<Stream>, defaulted("timeout"), "Waits for all of this stream's commands.");
}

}  // namespace anymetal::python
