// Calling a pipeline. Python's generic route to `__call__` would cost more than the runtime's own work for a launch.
#include <algorithm>
#include <array>

#include "anymetal/library.h"
#include "bindings.h"
#include "convert.h"
#include "operands.h"

namespace anymetal::python {
namespace {

constexpr std::array usual_keywords{"threads", "groups", "group_size", "threadgroup_memory"};

// These last as long as the process.
std::array<PyObject*, usual_keywords.size()> interned_keywords;
PyObject* no_keywords = nullptr;
PyObject* rethrow_in_python = nullptr;
ternaryfunc generic_call = nullptr;

void call_pipeline(const Pipeline& self, const nb::args& arguments, nb::handle threads, nb::handle groups,
                   nb::handle group_size, nb::handle threadgroup_memory, const nb::kwargs& others) {
  const WholeLaunch whole = to_launch(threads, groups, group_size, threadgroup_memory, others);
  Borrower borrower(self);
  const std::vector<Operand> operands = to_operands(self.info(), arguments, &borrower);
  without_gil([&] { call(self, operands, whole.launch, whole.tensors); });
  borrower.give_back();
}

/// Takes the calls that have only the usual keywords, and leaves the rest to `__call__`.
PyObject* direct_call(PyObject* self, PyObject* arguments, PyObject* keywords) {
  if (keywords == nullptr || !nb::inst_ready(self)) return generic_call(self, arguments, keywords);
  std::array<nb::object, usual_keywords.size()> values{nb::none(), nb::none(), nb::none(), nb::none()};
  for (const auto [key, value] : nb::borrow<nb::dict>(keywords)) {
    const auto place =
        static_cast<std::size_t>(std::ranges::find(interned_keywords, key.ptr()) - interned_keywords.begin());
    if (place == values.size()) return generic_call(self, arguments, keywords);
    values.at(place) = nb::borrow(value);
  }
  try {
    call_pipeline(*nb::inst_ptr<Pipeline>(self), nb::borrow<nb::args>(arguments), values[0], values[1], values[2],
                  values[3], nb::borrow<nb::kwargs>(no_keywords));
  } catch (const std::exception&) {
    return PyObject_CallNoArgs(rethrow_in_python);
  }
  return nb::none().release().ptr();
}

}  // namespace

void bind_pipeline_call() {
  nb::class_<Pipeline> type = bound_class<Pipeline>();
  type.def("__call__", call_pipeline, nb::arg("arguments"), defaulted("threads"), defaulted("groups"),
           defaulted("group_size"), defaulted("threadgroup_memory"), nb::arg("others"),
           "Runs the kernel on this thread's stream without waiting, or adds it to the program being traced.");
  std::ranges::transform(usual_keywords, interned_keywords.begin(), PyUnicode_InternFromString);
  no_keywords = nb::dict().release().ptr();
  // Only a bound function reaches nanobind's translators of exceptions. The type keeps it alive.
  type.def_static("_rethrow", [] {
    if (const std::exception_ptr error = std::current_exception()) std::rethrow_exception(error);
  });
  rethrow_in_python = type.attr("_rethrow").ptr();
  generic_call = std::exchange(reinterpret_cast<PyTypeObject*>(type.ptr())->tp_call, direct_call);
}

}  // namespace anymetal::python
