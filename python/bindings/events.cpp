#include "events.h"

#include "bindings.h"
#include "convert.h"
#include "failures.h"
#include "support/fail.h"
#include "waiting.h"

namespace anymetal::python {
namespace {

bool is_pair(nb::handle object) {
  return is_list_or_tuple(object) && nb::len(object) == 2 && instance_if<Event>(nb::object(object[0])) != nullptr;
}

TimePoint to_time_point(nb::handle pair) {
  return {to_instance<Event>(nb::object(pair[0]), "event"), to_uint64(nb::object(pair[1]), "an event's value")};
}

void init_event(Event* self, nb::handle value, nb::handle label) {
  new (self) Event(to_uint64(value, "value"), to_text(label, "label"));
}

void signal(const Event& self, nb::handle value) {
  const std::uint64_t number = to_uint64(value, "value");
  without_gil([&] { self.signal(number); });
}

void fail_event(const Event& self, nb::handle error) {
  const bool is_text = PyUnicode_Check(error.ptr());
  if (!is_text && !PyExceptionInstance_Check(error.ptr())) fail_type("error", "an exception or a str", error);
  const std::exception_ptr failure = is_text ? std::make_exception_ptr(DeviceError(to_text(error, "error")))
                                             : std::make_exception_ptr(PythonFailure::of(error));
  without_gil([&] { self.fail(failure); });
}

void wait(const Event& self, nb::handle value, nb::handle timeout) {
  const std::uint64_t number = to_uint64(value, "value");
  SlicedWait(timeout).run([&](Timeout slice) { self.wait(number, slice); });
}

void wait_for_all(nb::handle points, nb::handle timeout) {
  const std::vector<TimePoint> awaited = to_time_points(points, "points");
  SlicedWait(timeout).run([&](Timeout slice) { wait_all(awaited, slice); });
}

std::size_t wait_for_any(nb::handle points, nb::handle timeout) {
  const std::vector<TimePoint> awaited = to_time_points(points, "points");
  std::size_t index = 0;
  SlicedWait(timeout).run([&](Timeout slice) { index = wait_any(awaited, slice); });
  return index;
}

/// It leaves out the value, since asking for that reports a failure.
nb::str describe(const Event& self) {
  return from_file_name(self.label().empty() ? "<Event>" : fmt::format("<Event '{}'>", self.label()));
}

}  // namespace

std::vector<TimePoint> to_time_points(nb::handle object, std::string_view name) {
  if (is_pair(object)) return {to_time_point(object)};
  if (!is_list_or_tuple(object)) fail_type(name, "an (event, value) pair or a list of them", object);
  std::vector<TimePoint> points;
  for (const nb::handle pair : nb::tuple(object)) {
    if (!is_pair(pair)) fail_type(fmt::format("each element of {}", name), "an (event, value) pair", pair);
    points.push_back(to_time_point(pair));
  }
  return points;
}

void bind_events(nb::module_& module) {
  nb::class_<Event>(module, "Event", nb::is_final(), "A counter that only grows, for the host and devices to wait on.")
      .def("__init__", init_event, required("value") = 0, required("label") = "")
      .def_prop_ro("label", [](const Event& self) { return from_file_name(self.label()); })
      .def_prop_ro(
          "value", [](const Event& self) { return without_gil([&] { return self.value(); }); },
          "Raises the event's failure, if it has one.")
      .def("signal", signal, required("value"), "Raises the counter, and submits the work that waited only for that.")
      .def("fail", fail_event, required("error"), "Fails all that waits for the event. A str becomes a DeviceError.")
      .def("wait", wait, required("value"), defaulted("timeout"), "Waits until the event is at or above `value`.")
      .def("__repr__", describe);

  module.def("wait_all", wait_for_all, required("points"), defaulted("timeout"),
             "Waits until every (event, value) pair is reached.");
  module.def("wait_any", wait_for_any, required("points"), defaulted("timeout"),
             "Waits until an (event, value) pair is reached, and returns the index of the first that is.");
}

}  // namespace anymetal::python
