#include "anymetal/tensor.h"

#include <nanobind/stl/string.h>

#include "anymetal/ops/array.h"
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
  without_gil([&] {
    if (self.is_contiguous()) return self.write(host.bytes());
    const Tensor dense = Tensor::empty(self.device(), self.shape(), self.dtype());
    dense.write(host.bytes());
    assign(self, dense);
  });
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
      .def_prop_ro("buffer", &Tensor::buffer, "The bytes from the lowest element to the highest.")
      .def("numpy", to_numpy, "Waits for the commands that write the tensor, and copies it to a new array.")
      .def("write", write, required("data"), "Overwrites the tensor with host data of the same shape.")
      .def(
          "item", [](const Tensor& self) { return to_numpy(self).attr("item")(); },
          "Waits, and gives the only element.")
      .def("__len__", length)
      .def("__bool__", [](const Tensor& self) { return nb::bool_(to_numpy(self)); })
      .def("__array__", array_protocol, defaulted("dtype"), defaulted("copy"))
      .def("__repr__", describe);
}

}  // namespace anymetal::python
