#include "anymetal/views.h"

#include "bindings.h"
#include "op_arguments.h"
#include "support/fail.h"

namespace anymetal::python {
namespace {

Tensor slice_axis(const Tensor& tensor, std::size_t axis, nb::handle slice) {
  const auto [start, stop, step, length] = nb::borrow<nb::slice>(slice).compute(tensor.shape()[axis]);
  if (length == 0) return tensor.slice(axis, 0, 0);
  if (step > 0) return tensor.slice(axis, start, stop, step);
  const std::int64_t last = start + (static_cast<std::int64_t>(length) - 1) * step;
  return flip(tensor.slice(axis, last, start + 1, -step), Axes{static_cast<std::int64_t>(axis)});
}

/// `shown_axis` is the axis in the tensor that the user indexed.
Tensor select(const Tensor& tensor, std::size_t axis, std::size_t shown_axis, nb::handle item) {
  if (!is_integer(item)) fail_type("an index", "an integer, a slice, None or '...' (am.take gathers)", item);
  const std::int64_t index = to_integer(item, "an index");
  const std::int64_t extent = tensor.shape()[axis];
  if (index < -extent || index >= extent) {
    throw nb::index_error(fmt::format("index {} is outside axis {}, of size {}", index, shown_axis, extent).c_str());
  }
  const std::int64_t begin = index < 0 ? index + extent : index;
  return squeeze(tensor.slice(axis, begin, begin + 1), Axes{static_cast<std::int64_t>(axis)});
}

Tensor get_item(const Tensor& self, nb::handle key) {
  const nb::tuple items = PyTuple_Check(key.ptr()) ? nb::borrow<nb::tuple>(key) : nb::make_tuple(key);
  std::size_t ellipses = 0;
  std::size_t indices = 0;
  for (const nb::handle item : items) {
    if (!item.is_none()) ++(item.ptr() == Py_Ellipsis ? ellipses : indices);
  }
  if (ellipses > 1) throw nb::index_error("an index can have only one '...'");
  if (indices > self.rank()) {
    throw nb::index_error(
        fmt::format("{} indices are too many for shape {}", indices, to_string(self.shape())).c_str());
  }

  Tensor view = self;
  std::size_t axis = 0;
  for (const nb::handle item : items) {
    if (item.is_none()) {
      view = expand_dims(view, static_cast<std::int64_t>(axis++));
    } else if (item.ptr() == Py_Ellipsis) {
      axis += self.rank() - indices;
    } else if (PySlice_Check(item.ptr())) {
      view = slice_axis(view, axis++, item);
    } else {
      view = select(view, axis, self.rank() - (view.rank() - axis), item);
    }
  }
  return view;
}

void set_item(const Tensor& self, nb::handle key, nb::handle value) {
  const Tensor target = get_item(self, key);
  Input source = to_input(value, "the value");
  // As in NumPy, the value may have extra leading axes of one element.
  while (source.tensor() != nullptr && source.tensor()->rank() > target.rank() && source.tensor()->shape()[0] == 1) {
    source = squeeze(*source.tensor(), Axes{0});
  }
  without_gil([&] { assign(target, source); });
}

Tensor call_reshape(nb::handle x, nb::handle shape) {
  const Tensor& input = to_tensor(x);
  const Shape extents = to_shape(shape);
  return without_gil([&] { return reshape(input, extents); });
}

/// Methods take a sequence, or its elements.
nb::object sequence_of(const nb::args& items) {
  return items.size() == 1 ? nb::borrow(items[0]) : nb::borrow(items);
}

}  // namespace

void bind_views(nb::module_& module) {
  module.def(
      "transpose", [](nb::handle x, nb::handle axes) { return transpose(to_tensor(x), to_axes(axes, "axes")); },
      required("x"), defaulted("axes"), "A view with its axes in another order; by default, reversed.");
  module.def(
      "swapaxes",
      [](nb::handle x, nb::handle first, nb::handle second) {
        return swapaxes(to_tensor(x), to_integer(first, "axis1"), to_integer(second, "axis2"));
      },
      required("x"), required("axis1"), required("axis2"));
  module.def(
      "broadcast_to", [](nb::handle x, nb::handle shape) { return broadcast_to(to_tensor(x), to_shape(shape)); },
      required("x"), required("shape"));
  module.def(
      "flip", [](nb::handle x, nb::handle axis) { return flip(to_tensor(x), to_axes(axis)); }, required("x"),
      defaulted("axis"));
  module.def(
      "squeeze", [](nb::handle x, nb::handle axis) { return squeeze(to_tensor(x), to_axes(axis)); }, required("x"),
      defaulted("axis"));
  module.def(
      "expand_dims", [](nb::handle x, nb::handle axis) { return expand_dims(to_tensor(x), to_integer(axis, "axis")); },
      required("x"), required("axis"));
  const char* reshape_doc = "A view where the strides allow one, and else a copy. One extent may be -1.";
  module.def("reshape", call_reshape, required("x"), required("shape"), reshape_doc);

  bound_class<Tensor>()
      .def(
          "reshape", [](nb::handle self, const nb::args& shape) { return call_reshape(self, sequence_of(shape)); },
          reshape_doc)
      .def("transpose",
           [](const Tensor& self, const nb::args& axes) {
             return transpose(self, axes.empty() ? std::nullopt : to_axes(sequence_of(axes), "axes"));
           })
      .def_prop_ro(
          "T", [](const Tensor& self) { return transpose(self); }, "With its axes reversed.")
      .def_prop_ro(
          "mT", [](const Tensor& self) { return swapaxes(self, -1, -2); }, "With its last two axes swapped.")
      .def("__getitem__", get_item, required("key"))
      .def("__setitem__", set_item, required("key"), required("value"));
}

}  // namespace anymetal::python
