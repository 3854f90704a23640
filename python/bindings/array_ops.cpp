#include <array>

#include "anymetal/ops/reduce.h"
#include "arrays.h"
#include "bindings.h"
#include "op_arguments.h"

namespace anymetal::python {
namespace {

template <auto op>
Tensor call_join(nb::handle tensors, nb::handle axis, nb::handle out) {
  if (!is_list_or_tuple(tensors)) fail_type("tensors", "a list or tuple", tensors);
  std::vector<Tensor> parts;
  for (const nb::handle part : tensors) parts.push_back(to_tensor(part, "each element of tensors"));
  return run(op, parts, to_integer(axis, "axis"), to_out(out));
}

Tensor call_pad(nb::handle x, nb::handle widths, nb::handle mode, nb::handle value, nb::handle out) {
  static constexpr std::array<std::string_view, 3> modes{"constant", "edge", "reflect"};
  // To NumPy, two integers are the two sides of every axis.
  const bool is_one_pair = is_list_or_tuple(widths) && nb::len(widths) > 0 && is_integer(widths[0]);
  return run(pad, to_tensor(x), to_padding(is_one_pair ? nb::make_tuple(widths) : nb::borrow(widths), "pad_width"),
             PadOptions{to_enum<PadMode>(mode, modes, "mode"), to_input(value, "constant_values")}, to_out(out));
}

Tensor call_take(nb::handle x, nb::handle indices, nb::handle axis, nb::handle out) {
  const Tensor& places = to_tensor(indices, "indices");
  if (axis.is_none()) return run(take, run(reshape, to_tensor(x), Shape{-1}), places, 0, to_out(out));
  return run(take, to_tensor(x), places, to_integer(axis, "axis"), to_out(out));
}

Tensor call_resize(nb::handle x, nb::handle size, nb::handle axis, nb::handle mode, nb::handle out) {
  static constexpr std::array<std::string_view, 3> modes{"nearest", "linear", "linear_aligned_corners"};
  return run(resize, to_tensor(x), to_integer(size, "size"), to_integer(axis, "axis"),
             to_enum<Resampling>(mode, modes, "mode"), to_out(out));
}

void bind_copies(nb::module_& module) {
  const auto call_copy = [](nb::handle x) { return run(copy, to_tensor(x)); };
  module.def("copy", call_copy, required("x"), "A new contiguous tensor with the same elements.");
  module.def(
      "ascontiguousarray", [](nb::handle x) { return run(contiguous, to_tensor(x)); }, required("x"),
      "x itself if it is contiguous, and else a copy.");
  module.def(
      "astype",
      [](nb::handle x, nb::handle dtype, nb::handle out) {
        return run(astype, to_tensor(x), to_dtype(dtype), to_out(out));
      },
      required("x"), required("dtype"), nb::kw_only(), defaulted("out"), "A copy in another type.");
  module.def("concatenate", call_join<concatenate>, required("tensors"), required("axis") = 0, nb::kw_only(),
             defaulted("out"));
  module.def("stack", call_join<stack>, required("tensors"), required("axis") = 0, nb::kw_only(), defaulted("out"));
  module.def("pad", call_pad, required("x"), required("pad_width"), required("mode") = "constant", nb::kw_only(),
             required("constant_values") = 0, defaulted("out"));
  module.def("take", call_take, required("x"), required("indices"), defaulted("axis"), nb::kw_only(), defaulted("out"),
             "Gathers along an axis. An index out of range gives NaN, an extreme integer or True.");
  module.def(
      "take_along_axis",
      [](nb::handle x, nb::handle indices, nb::handle axis, nb::handle out) {
        return run(take_along_axis, to_tensor(x), to_tensor(indices, "indices"), to_integer(axis, "axis"), to_out(out));
      },
      required("x"), required("indices"), required("axis") = -1, nb::kw_only(), defaulted("out"));
  module.def(
      "diag_gather",
      [](nb::handle x, nb::handle offset, nb::handle columns, nb::handle out) {
        return run(diag_gather, to_tensor(x), to_integer(offset, "offset"), to_integer(columns, "columns"),
                   to_out(out));
      },
      required("x"), required("offset"), required("columns"), nb::kw_only(), defaulted("out"),
      "result[..., i, k] = x[..., i, offset + k - i], or 0 outside x.");
  module.def("resize", call_resize, required("x"), required("size"), nb::kw_only(), required("axis"), required("mode"),
             defaulted("out"), "Resamples one axis, as PyTorch's interpolate does.");

  bound_class<Tensor>()
      .def("copy", call_copy)
      .def(
          "astype",
          [](nb::handle self, nb::handle dtype) { return run(astype, to_tensor(self), to_dtype(dtype), Out()); },
          required("dtype"));
  bound_class<Device>().def(
      "full",
      [](const Device& self, nb::handle shape, nb::handle value, nb::handle dtype) {
        return run(full, self, to_shape(shape), to_input(value, "value"), to_dtype(dtype));
      },
      required("shape"), required("value"), required("dtype") = "float32");
}

void bind_reductions(nb::module_& module) {
  using Reduce = Tensor (*)(const Tensor&, const Over&, const Out&);
  for (const auto& [name, op] :
       std::initializer_list<std::pair<const char*, Reduce>>{{"sum", sum},
                                                             {"prod", prod},
                                                             {"mean", mean},
                                                             {"mean_of_squares", mean_of_squares},
                                                             {"min", min},
                                                             {"max", max},
                                                             {"all", all},
                                                             {"any", any},
                                                             {"argmin", argmin},
                                                             {"argmax", argmax}}) {
    const auto call = [reduce = op](nb::handle x, nb::handle axis, nb::handle keepdims, nb::handle out) {
      return run(reduce, to_tensor(x), Over{to_axes(axis), to_bool(keepdims, "keepdims")}, to_out(out));
    };
    module.def(name, call, required("x"), defaulted("axis"), nb::kw_only(), required("keepdims") = false,
               defaulted("out"), "Reduces the given axes, or all.");
    if (op == mean_of_squares) continue;
    bound_class<Tensor>().def(name, call, defaulted("axis"), nb::kw_only(), required("keepdims") = false,
                              defaulted("out"));
  }
}

}  // namespace

void bind_array_ops(nb::module_& module) {
  bind_copies(module);
  bind_reductions(module);
}

}  // namespace anymetal::python
