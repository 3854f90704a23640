#include "anymetal/queue.h"

#include "arrays.h"
#include "bindings.h"
#include "buffer_arguments.h"
#include "convert.h"
#include "events.h"
#include "failures.h"
#include "transfers.h"
#include "waiting.h"

namespace anymetal::python {
namespace {

constexpr std::array<std::string_view, 3> call_signals_names{"after", "before", "manual"};

Order to_order(nb::handle wait, nb::handle signal) {
  Order order;
  if (!wait.is_none()) order.wait = to_time_points(wait, "wait");
  if (!signal.is_none()) order.signal = to_time_points(signal, "signal");
  return order;
}

void init_queue(Queue* self, nb::handle device) {
  const auto& owner = to_instance<Device>(device, "device");
  without_gil([&] { new (self) Queue(owner); });
}

void submit(const Queue& self, nb::handle commands, nb::handle table, nb::handle wait, nb::handle signal) {
  const auto& recorded = to_instance<CommandBuffer>(commands, "commands");
  const BindingTable buffers = to_table(table);
  const Order order = to_order(wait, signal);
  without_gil([&] { self.submit(recorded, order, buffers); });
}

void barrier(const Queue& self, nb::handle wait, nb::handle signal) {
  const Order order = to_order(wait, signal);
  without_gil([&] { self.barrier(order); });
}

void copy(const Queue& self, nb::handle source, nb::handle target, nb::handle wait, nb::handle signal) {
  const Buffer from = to_buffer(source, "source");
  const Buffer to = to_buffer(target, "target");
  const Order order = to_order(wait, signal);
  without_gil([&] { self.copy(from, to, order); });
}

void fill(const Queue& self, nb::handle target, nb::handle pattern, nb::handle wait, nb::handle signal) {
  const Buffer buffer = to_buffer(target, "target");
  const FillPattern bytes = to_pattern(pattern);
  const Order order = to_order(wait, signal);
  without_gil([&] { self.fill(buffer, bytes, order); });
}

void update(const Queue& self, nb::handle data, nb::handle target, nb::handle wait, nb::handle signal) {
  const Buffer buffer = to_buffer(target, "target");
  const HostBytes host(to_dense_bytes(data));
  const Order order = to_order(wait, signal);
  without_gil([&] { self.update_bytes(host.bytes(), buffer, order); });
}

void call_on_host(const Queue& self, nb::handle function, nb::handle wait, nb::handle signal, nb::handle signal_when) {
  const auto when = to_enum<CallSignals>(signal_when, call_signals_names, "signal_when");
  const Order order = to_order(wait, signal);
  std::function<void()> host_call = to_host_call(function);
  without_gil([&] { self.call(std::move(host_call), order, when); });
}

Buffer allocate(const Queue& self, nb::handle size, nb::handle storage, nb::handle wait, nb::handle signal,
                const nb::kwargs& keywords) {
  const std::size_t bytes = to_size(size, "size");
  const BufferOptions options = to_buffer_options(storage, keywords, "allocate");
  const Order order = to_order(wait, signal);
  return without_gil([&] { return self.allocate(bytes, order, options); });
}

void free_buffer(const Queue& self, nb::handle buffer, nb::handle wait, nb::handle signal) {
  const Buffer freed = to_buffer(buffer, "buffer");
  const Order order = to_order(wait, signal);
  without_gil([&] { self.free(freed, order); });
}

}  // namespace

void bind_queue(nb::module_& module) {
  const auto wait = defaulted("wait");
  const auto signal = defaulted("signal");
  nb::class_<Queue>(module, "Queue", nb::is_final(), "Takes work that is ordered by events, and never blocks for them.")
      .def("__init__", init_queue, required("device"))
      .def_prop_ro("device", &Queue::device)
      .def("submit", submit, required("commands"), defaulted("table"), nb::kw_only(), wait, signal)
      .def("barrier", barrier, nb::kw_only(), wait, signal, "A submission with no commands.")
      .def("copy", copy, required("source"), required("target"), nb::kw_only(), wait, signal)
      .def("fill", fill, required("target"), required("pattern"), nb::kw_only(), wait, signal)
      .def("update", update, required("data"), required("target"), nb::kw_only(), wait, signal)
      .def("call", call_on_host, required("function"), nb::kw_only(), wait, signal, required("signal_when") = "after",
           "Calls a function on a thread of the queue's. What it raises fails the signals.")
      .def("allocate", allocate, required("size"), defaulted("storage"), nb::kw_only(), wait, signal,
           nb::arg("options"), "A buffer that gets its memory once the waits are reached.")
      .def("free", free_buffer, required("buffer"), nb::kw_only(), wait, signal,
           "Takes a whole allocation's memory away once the waits are reached, whatever handles remain.")
      .def("synchronize", synchronize<Queue>, defaulted("timeout"),
           "Waits for all earlier submissions, held ones too.");
}

}  // namespace anymetal::python
