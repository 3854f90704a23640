#include "anymetal/ops/elementwise.h"

#include <string>

#include "arrays.h"
#include "bindings.h"
#include "op_arguments.h"

namespace anymetal::python {
namespace {

Tensor run_named(std::string_view op, std::initializer_list<Input> inputs, const Out& out = {}) {
  return without_gil([&] { return elementwise(op, inputs, out); });
}

Tensor call_clip(nb::handle x, nb::handle low, nb::handle high, nb::handle out) {
  const Tensor& input = to_tensor(x);
  if (low.is_none()) return run_named("minimum", {input, high.is_none() ? input : to_input(high, "max")}, to_out(out));
  if (high.is_none()) return run_named("maximum", {input, to_input(low, "min")}, to_out(out));
  return run_named("clip", {input, to_input(low, "min"), to_input(high, "max")}, to_out(out));
}

void bind_functions(nb::module_& module) {
  for (const auto& [name, inputs] : elementwise_ops()) {
    const std::string text(name);
    if (inputs == 1) {
      module.def(
          text.c_str(),
          [op = name](nb::handle x, nb::handle out) { return run_named(op, {to_tensor(x)}, to_out(out)); },
          required("x"), defaulted("out"), "Applies the function to each element.");
    } else if (inputs == 2 && name != "leaky_relu") {
      module.def(
          text.c_str(),
          [op = name](nb::handle a, nb::handle b, nb::handle out) {
            return run_named(op, {to_input(a, "a"), to_input(b, "b")}, to_out(out));
          },
          required("a"), required("b"), defaulted("out"), "Combines tensors or numbers, which broadcast.");
    }
  }
  module.def(
      "leaky_relu",
      [](nb::handle x, nb::handle slope, nb::handle out) {
        return run_named("leaky_relu", {to_tensor(x), to_input(slope, "slope")}, to_out(out));
      },
      required("x"), required("slope") = 0.01, defaulted("out"), "x, times slope where it is negative.");
  module.def(
      "where",
      [](nb::handle condition, nb::handle a, nb::handle b, nb::handle out) {
        return run_named("where", {to_input(condition, "condition"), to_input(a, "a"), to_input(b, "b")}, to_out(out));
      },
      required("condition"), required("a"), required("b"), defaulted("out"), "a where the condition holds, else b.");
  module.def("clip", call_clip, required("x"), defaulted("min"), defaulted("max"), defaulted("out"),
             "Limits each element to a range.");
}

enum class Form : std::uint8_t { Plain, Reflected, InPlace };

nb::object apply_operator(std::string_view op, Form form, nb::handle self, nb::handle other) {
  // Left to itself, a NumPy array would quietly download the tensor.
  const std::optional<Input> input = is_numpy_array(other) ? to_input(other, "the other operand") : input_if(other);
  if (!input) return nb::not_implemented();
  const Tensor& tensor = to_tensor(self);
  if (form != Form::InPlace)
    return nb::cast(form == Form::Plain ? run_named(op, {tensor, *input}) : run_named(op, {*input, tensor}));
  run_named(op, {tensor, *input}, tensor);
  return nb::borrow(self);
}

void bind_operators() {
  nb::class_<Tensor> tensor = bound_class<Tensor>();
  const auto bind = [&](const std::string& name, std::string_view op, Form form) {
    tensor.def(("__" + name + "__").c_str(),
               [op, form](nb::handle self, nb::handle other) { return apply_operator(op, form, self, other); },
               required("other"));
  };
  using Pairs = std::initializer_list<std::pair<std::string, std::string_view>>;
  for (const auto& [name, op] : Pairs{{"add", "add"},
                                      {"sub", "subtract"},
                                      {"mul", "multiply"},
                                      {"truediv", "divide"},
                                      {"floordiv", "floor_divide"},
                                      {"mod", "remainder"},
                                      {"pow", "power"},
                                      {"and", "bitwise_and"},
                                      {"or", "bitwise_or"},
                                      {"xor", "bitwise_xor"}}) {
    bind(name, op, Form::Plain);
    bind("r" + name, op, Form::Reflected);
    bind("i" + name, op, Form::InPlace);
  }
  for (const auto& [name, op] : Pairs{{"lt", "less"},
                                      {"le", "less_equal"},
                                      {"gt", "greater"},
                                      {"ge", "greater_equal"},
                                      {"eq", "equal"},
                                      {"ne", "not_equal"}}) {
    bind(name, op, Form::Plain);
  }
  for (const auto& [name, op] : Pairs{{"__neg__", "negative"}, {"__abs__", "abs"}, {"__invert__", "invert"}}) {
    tensor.def(name.c_str(), [unary = op](const Tensor& self) { return run_named(unary, {self}); });
  }
  tensor.def("__hash__", [](const Tensor& self) { return std::hash<const void*>()(&self); });
  // So that `np.float32(2) * x` comes here too.
  tensor.attr("__array_priority__") = 100;
}

}  // namespace

void bind_elementwise(nb::module_& module) {
  bind_functions(module);
  bind_operators();
}

}  // namespace anymetal::python
