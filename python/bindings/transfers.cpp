#include "transfers.h"

#include <algorithm>

#include "arrays.h"
#include "buffer_arguments.h"
#include "convert.h"
#include "support/fail.h"

namespace anymetal::python {
namespace {

template <std::size_t size>
FillPattern pattern_of(const nb::bytes& bytes) {
  std::array<char, size> pattern{};
  std::copy_n(bytes.c_str(), size, pattern.begin());
  return pattern;
}

}  // namespace

FillPattern to_pattern(nb::handle object) {
  if (PyLong_Check(object.ptr())) {
    const std::int64_t number = to_integer(object, "pattern");
    if (number >= 0 && number <= UINT8_MAX) return static_cast<std::uint8_t>(number);
    fail<ArgumentError>(
        "pattern is {}, but an int is one byte, from 0 to 255; give a NumPy scalar such as np.int32({})", number,
        number);
  }
  const bool is_bytes = PyBytes_Check(object.ptr()) || PyByteArray_Check(object.ptr());
  if (!is_bytes && !is_numpy_scalar(object)) fail_type("pattern", "an int, bytes or a NumPy scalar", object);
  const nb::bytes bytes(is_bytes ? nb::borrow(object) : object.attr("tobytes")());
  if (bytes.size() == 1) return pattern_of<1>(bytes);
  if (bytes.size() == 2) return pattern_of<2>(bytes);
  if (bytes.size() == 4) return pattern_of<4>(bytes);
  fail<ArgumentError>("a pattern has 1, 2 or 4 bytes, but this {} has {}", type_name_of(object), bytes.size());
}

nb::object to_dense_bytes(nb::handle data) {
  if (is_numpy_array(data) || is_numpy_scalar(data)) return HostArray::from(data).object();
  if (PyObject_CheckBuffer(data.ptr()) == 0) fail_type("data", "bytes or a NumPy array", data);
  return nb::borrow(data);
}

BindingTable to_table(nb::handle object) {
  BindingTable table;
  if (object.is_none()) return table;
  if (!is_list_or_tuple(object)) fail_type("table", "a list of buffers or tensors", object);
  for (const nb::handle entry : object) table.push_back(to_buffer(entry, "each entry of a table"));
  return table;
}

}  // namespace anymetal::python
