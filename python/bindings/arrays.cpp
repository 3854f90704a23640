#include "arrays.h"

#include <nanobind/stl/string_view.h>

#include <array>

#include "convert.h"
#include "interpreter.h"

namespace anymetal::python {
namespace {

constexpr std::size_t dtype_count = static_cast<std::size_t>(DType::Float32) + 1;

/// References that are never given back, since static destructors run after the interpreter has gone.
struct NumPy {
  nb::handle array_type;
  nb::handle scalar_type;
  std::array<nb::handle, dtype_count> dtypes;  ///< Without bfloat16, which needs ml_dtypes.
};

const NumPy& numpy() {
  // Guarded by the GIL: the lock of a dynamic initialiser would deadlock with it, because importing releases it.
  static constinit std::optional<NumPy> loaded;
  if (!loaded) {
    NumPy found{.array_type = import_from("numpy", "ndarray").release(),
                .scalar_type = import_from("numpy", "generic").release()};
    for (std::size_t i = 0; i < dtype_count; ++i) {
      const auto dtype = static_cast<DType>(i);
      if (dtype != DType::BFloat16) found.dtypes[i] = import_from("numpy", "dtype")(name_of(dtype)).release();
    }
    loaded = found;
  }
  return *loaded;
}

nb::object call_helper(const char* name, std::initializer_list<PyObject*> arguments = {}) {
  return call_python(import_from("anymetal._arrays", name), arguments);
}

bool has_type(nb::handle object, nb::handle type) {
  return PyObject_TypeCheck(object.ptr(), reinterpret_cast<PyTypeObject*>(type.ptr())) != 0;
}

}  // namespace

bool is_numpy_array(nb::handle object) {
  return has_type(object, numpy().array_type);
}

bool is_numpy_scalar(nb::handle object) {
  return has_type(object, numpy().scalar_type);
}

std::optional<DType> element_type(nb::handle array) {
  const nb::object dtype = array.attr("dtype");
  for (std::size_t i = 0; i < dtype_count; ++i) {
    if (dtype.is(numpy().dtypes[i])) return static_cast<DType>(i);
  }
  const std::string name = element_type_name(array);
  for (std::size_t i = 0; i < dtype_count; ++i) {
    if (name == name_of(static_cast<DType>(i))) return static_cast<DType>(i);
  }
  return std::nullopt;
}

std::string element_type_name(nb::handle array) {
  return nb::str(array.attr("dtype").attr("name")).c_str();
}

DType to_dtype(nb::handle object) {
  if (PyUnicode_Check(object.ptr())) return dtype_from_name(to_text(object, "dtype"));
  return dtype_from_name(to_text(call_helper("dtype_name", {object.ptr()}), "dtype"));
}

nb::object from_dtype(DType dtype) {
  if (dtype == DType::BFloat16) return call_helper("bfloat16");
  return nb::borrow(numpy().dtypes[static_cast<std::size_t>(dtype)]);
}

HostBytes::HostBytes(nb::handle object) {
  // Asking for no format lets bfloat16 through, which has no letter in the buffer protocol.
  if (PyObject_GetBuffer(object.ptr(), &view_, PyBUF_C_CONTIGUOUS) != 0) throw nb::python_error();
}

HostArray HostArray::from(nb::handle data, std::optional<DType> dtype) {
  const nb::object wanted = dtype ? from_dtype(*dtype) : nb::none();
  return HostArray(call_helper("dense_array", {data.ptr(), wanted.ptr()}));
}

HostArray HostArray::empty(const Shape& shape, DType dtype) {
  return HostArray(numpy().array_type(from_shape(shape), from_dtype(dtype)));
}

}  // namespace anymetal::python
