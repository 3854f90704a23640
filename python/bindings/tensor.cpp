#include "anymetal/tensor.h"

#include <nanobind/stl/string.h>

#include "arrays.h"
#include "bindings.h"
#include "convert.h"
#include "support/fail.h"

namespace anymetal::python {
namespace {

void view_buffer(Tensor* self, nb::handle buffer, nb::handle shape, nb::handle dtype) {
  new (self) Tensor(to_instance<Buffer>(buffer, "buffer"), to_shape(shape), to_dtype(dtype));
}

nb::object to_numpy(const Tensor& self) {
  const HostArray host = HostArray::empty(self.shape(), self.dtype());
  without_gil([&] { self.read(host.bytes()); });
  return host.object();
}

/// NumPy converts the result to `dtype` itself.
nb::object array_protocol(const Tensor& self, nb::handle /*dtype*/, nb::handle copy) {
  if (copy.ptr() == Py_False) fail<ArgumentError>("a tensor cannot become a NumPy array without a copy");
  return to_numpy(self);
}

void write(const Tensor& self, nb::handle data) {
  if ((is_numpy_array(data) || is_numpy_scalar(data)) && element_type(data) != self.dtype()) {
    fail<ArgumentError>("cannot write NumPy {} to a {} tensor; convert it first", element_type_name(data),
                        name_of(self.dtype()));
  }
  const HostArray host = HostArray::from(data, self.dtype());
  if (host.shape() != self.shape()) {
    fail<ArgumentError>("cannot write data of shape {} to a tensor of shape {}", to_string(host.shape()),
                        to_string(self.shape()));
  }
  without_gil([&] { self.write(host.bytes()); });
}

Tensor reshape(const Tensor& self, const nb::args& shape) {
  return self.reshape(shape.size() == 1 ? to_shape(shape[0]) : to_shape(shape));
}

Tensor slice_axis(const Tensor& tensor, std::size_t axis, nb::handle slice) {
  const auto [begin, end, step, length] = nb::borrow<nb::slice>(slice).compute(tensor.shape()[axis]);
  if (step != 1) fail<ArgumentError>("a slice of a tensor has the step 1, not {}", step);
  return tensor.slice(axis, begin, begin + static_cast<std::int64_t>(length));
}

Tensor select(const Tensor& tensor, std::size_t axis, nb::handle item) {
  if (!is_integer(item)) fail_type("an index of a tensor", "an integer, a slice or '...'", item);
  const std::int64_t index = to_integer(item, "an index");
  const std::int64_t extent = tensor.shape()[axis];
  if (index < -extent || index >= extent) {
    throw nb::index_error(fmt::format("index {} is outside axis {}, of size {}", index, axis, extent).c_str());
  }
  const std::int64_t begin = index < 0 ? index + extent : index;
  return tensor.slice(axis, begin, begin + 1);
}

Tensor get_item(const Tensor& self, nb::handle key) {
  const nb::tuple items = PyTuple_Check(key.ptr()) ? nb::borrow<nb::tuple>(key) : nb::make_tuple(key);
  std::size_t ellipses = 0;
  for (const nb::handle item : items) ellipses += item.ptr() == Py_Ellipsis ? 1 : 0;
  const std::size_t indices = items.size() - ellipses;
  if (ellipses > 1) throw nb::index_error("an index can have only one '...'");
  if (indices > self.rank()) {
    throw nb::index_error(
        fmt::format("{} indices are too many for shape {}", indices, to_string(self.shape())).c_str());
  }

  Tensor view = self;
  Shape shape;
  std::size_t axis = 0;
  const auto keep_axes = [&](std::size_t count) {
    for (; count > 0; --count) shape.push_back(view.shape()[axis++]);
  };
  for (const nb::handle item : items) {
    if (item.ptr() == Py_Ellipsis) {
      keep_axes(self.rank() - indices);
    } else if (PySlice_Check(item.ptr())) {
      view = slice_axis(view, axis, item);
      keep_axes(1);
    } else {
      view = select(view, axis++, item);
    }
  }
  keep_axes(self.rank() - axis);

  if (shape.size() == view.rank()) return view;
  if (!view.is_contiguous()) {
    fail<ArgumentError>("an integer index needs a contiguous result; keep the axis with a slice such as i:i+1");
  }
  return view.reshape(shape);
}

std::int64_t length(const Tensor& self) {
  if (self.rank() == 0) throw nb::type_error("a tensor with no axes has no length");
  return self.shape().front();
}

std::string describe(const Tensor& self) {
  return fmt::format("<Tensor {} {} on {}>", name_of(self.dtype()), to_string(self.shape()), self.device().info().name);
}

}  // namespace

void bind_tensor(nb::module_& module) {
  nb::class_<Tensor>(module, "Tensor", nb::is_final(), "A typed, strided view of device memory.")
      .def("__init__", view_buffer, required("buffer"), required("shape"), required("dtype"),
           "Views all of a buffer as row-major elements, with no copy.")
      .def_prop_ro("device", &Tensor::device)
      .def_prop_ro("dtype", [](const Tensor& self) { return from_dtype(self.dtype()); })
      .def_prop_ro("shape", [](const Tensor& self) { return from_shape(self.shape()); })
      .def_prop_ro(
          "strides", [](const Tensor& self) { return from_shape(self.strides()); }, "In elements.")
      .def_prop_ro("ndim", &Tensor::rank)
      .def_prop_ro("size", &Tensor::size)
      .def_prop_ro("is_contiguous", &Tensor::is_contiguous)
      .def_prop_ro("buffer", &Tensor::buffer, "The bytes from the first element to the last.")
      .def("numpy", to_numpy, "Waits for the commands that write the tensor, and copies it to a new array.")
      .def("write", write, required("data"), "Overwrites a contiguous tensor with host data of the same shape.")
      .def("reshape", reshape, "A view of a contiguous tensor. One extent may be -1.")
      .def("__getitem__", get_item, required("key"))
      .def("__len__", length)
      .def("__bool__", [](const Tensor& self) { return nb::bool_(to_numpy(self)); })
      .def("__array__", array_protocol, defaulted("dtype"), defaulted("copy"))
      .def("__repr__", describe);
}

}  // namespace anymetal::python
