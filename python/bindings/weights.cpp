#include "anymetal/weights.h"

#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>

#include "arrays.h"
#include "bindings.h"
#include "convert.h"
#include "support/fail.h"

namespace anymetal::python {
namespace {

WeightFormat to_format(nb::handle object) {
  return weight_format_from_name(to_text(object, "format"));
}

WeightFormat format_of(DType dtype) {
  if (dtype == DType::Float32) return WeightFormat::F32;
  if (dtype == DType::Float16) return WeightFormat::F16;
  if (dtype == DType::BFloat16) return WeightFormat::BF16;
  fail<ArgumentError>("weights are float32, float16 or bfloat16, not {}; quantised ones go to WeightMatrix.from_blocks",
                      name_of(dtype));
}

void require_dtype(const HostArray& array, DType dtype, std::string_view name) {
  if (array.dtype() == dtype) return;
  fail<ArgumentError>("{} must be {}, not {}", name, name_of(dtype), name_of(array.dtype()));
}

/// `shape` with its last axis counted in blocks of `to` elements instead of `from`.
Shape resize_blocks(Shape shape, std::size_t from, std::size_t to, WeightFormat format) {
  if (shape.empty() || shape.back() % static_cast<std::int64_t>(from) != 0) {
    fail<ArgumentError>("{} needs a last axis that is a multiple of {}, and the shape is {}", name_of(format), from,
                        to_string(shape));
  }
  shape.back() = shape.back() / static_cast<std::int64_t>(from) * static_cast<std::int64_t>(to);
  return shape;
}

void init_matrix(WeightMatrix* self, nb::handle device, nb::handle weights, nb::handle format) {
  const auto& owner = to_instance<Device>(device, "device");
  const HostArray host = HostArray::from(weights);
  const Shape shape = host.shape();
  if (shape.size() != 2) fail<ArgumentError>("weights must have two axes, and the shape is {}", to_string(shape));
  const HostMatrix matrix{format_of(host.dtype()), shape[0], shape[1], host.bytes()};
  const WeightFormat stored = format.is_none() ? matrix.format : to_format(format);
  without_gil([&] { new (self) WeightMatrix(owner, std::span(&matrix, 1), stored); });
}

WeightMatrix from_blocks(nb::handle device, nb::handle blocks, nb::handle format, nb::handle rows, nb::handle columns) {
  const auto& owner = to_instance<Device>(device, "device");
  const HostArray host = HostArray::from(blocks);
  require_dtype(host, DType::UInt8, "blocks");
  const HostMatrix matrix{to_format(format), to_integer(rows, "rows"), to_integer(columns, "columns"), host.bytes()};
  return without_gil([&] { return WeightMatrix(owner, matrix); });
}

nb::object encode(nb::handle weights, nb::handle format_name) {
  const WeightFormat format = to_format(format_name);
  const HostArray input = HostArray::from(weights);
  require_dtype(input, DType::Float32, "weights");
  const Shape shape = resize_blocks(input.shape(), block_weights(format), block_bytes(format), format);
  const HostArray output = HostArray::empty(shape, DType::UInt8);
  without_gil([&] { encode_weights(input.floats(), format, output.bytes()); });
  return output.object();
}

nb::object decode(nb::handle blocks, nb::handle format_name) {
  const WeightFormat format = to_format(format_name);
  const HostArray input = HostArray::from(blocks);
  require_dtype(input, DType::UInt8, "blocks");
  const Shape shape = resize_blocks(input.shape(), block_bytes(format), block_weights(format), format);
  const HostArray output = HostArray::empty(shape, DType::Float32);
  without_gil([&] { decode_weights(input.bytes(), format, output.floats()); });
  return output.object();
}

std::string describe(const WeightMatrix& self) {
  return fmt::format("<WeightMatrix {} ({}, {}) on {}>", name_of(self.format()), self.rows(), self.columns(),
                     self.device().info().name);
}

}  // namespace

void bind_weights(nb::module_& module) {
  nb::class_<WeightMatrix>(module, "WeightMatrix", nb::is_final(),
                           "A constant matrix on a device, in the layout that the device reads fastest.")
      .def("__init__", init_matrix, required("device"), required("weights"), defaulted("format"))
      .def_static("from_blocks", from_blocks, required("device"), required("blocks"), required("format"),
                  required("rows"), required("columns"), "From the bytes of a row-major matrix as GGUF stores it.")
      .def_prop_ro("device", &WeightMatrix::device)
      .def_prop_ro("format", [](const WeightMatrix& self) { return name_of(self.format()); })
      .def_prop_ro("rows", &WeightMatrix::rows)
      .def_prop_ro("columns", &WeightMatrix::columns)
      .def_prop_ro("nbytes", &WeightMatrix::bytes)
      .def("__repr__", describe);

  module.def("encode_weights", encode, required("weights"), required("format"),
             "Converts float32 weights to the bytes of GGUF blocks, along the last axis.");
  module.def("decode_weights", decode, required("blocks"), required("format"), "The inverse of encode_weights.");
}

}  // namespace anymetal::python
