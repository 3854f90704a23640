#include "values.h"

#include <algorithm>

#include "arrays.h"
#include "convert.h"
#include "support/fail.h"

namespace anymetal::python {
namespace {

using Kind = TypeLayout::Kind;

/// Deeper than any real type, and stops a list that contains itself.
constexpr int max_depth = 32;

/// Stands in where a value does not fit its type, which `Value::encode` then reports.
const TypeLayout& unknown_type() {
  static const TypeLayout type;
  return type;
}

/// Of an array or a struct.
const TypeLayout& element_of(const TypeLayout& type, std::size_t index) {
  if (type.kind == Kind::Array) return type.fields.front().type;
  return index < type.fields.size() ? type.fields[index].type : unknown_type();
}

const TypeLayout& field_of(const TypeLayout& type, const std::string& name) {
  const auto field = std::ranges::find(type.fields, name, &FieldLayout::name);
  return field == type.fields.end() ? unknown_type() : field->type;
}

bool is_sequence(nb::handle object) {
  PyObject* const raw = object.ptr();
  if (is_list_or_tuple(object)) return true;
  if (PySequence_Check(raw) == 0 || PyUnicode_Check(raw) || PyBytes_Check(raw) || PyByteArray_Check(raw)) return false;
  if (is_numpy_array(object)) return nb::cast<int>(object.attr("ndim")) > 0;
  return nb::isinstance(object, nb::module_::import_("collections.abc").attr("Sequence"));
}

/// Whether a sequence for a pointer has its elements, rather than the fields of a single one. The runtime's rule.
bool holds_elements(nb::handle sequence) {
  for (const nb::handle item : sequence) {
    if (PySequence_Check(item.ptr()) == 0 && !PyDict_Check(item.ptr())) return false;
  }
  return true;
}

class Converter {
 public:
  explicit Converter(std::string_view name) : name_(name) {}

  Value convert(nb::handle object, const TypeLayout& type, bool is_pointer, int depth) const {
    if (depth > max_depth) fail<ArgumentError>("'{}' is nested more than {} levels deep", name_, max_depth);
    PyObject* const raw = object.ptr();
    if (PyBool_Check(raw)) return raw == Py_True;
    if (PyLong_Check(raw)) return integer(object, type);
    if (PyFloat_CheckExact(raw)) return PyFloat_AS_DOUBLE(raw);
    if (PyDict_Check(raw)) return record(object, object, type, depth);
    if (is_list_or_tuple(object)) return list(object, type, is_pointer, depth);
    if (is_numpy_scalar(object)) return numpy_scalar(object, type, depth);  // numpy.float64 is a float too.
    if (PyFloat_Check(raw)) return PyFloat_AS_DOUBLE(raw);
    if (is_sequence(object)) return list(object, type, is_pointer, depth);
    if (is_numpy_array(object)) return convert(object[nb::tuple()], type, is_pointer, depth + 1);
    fail<ArgumentError>("'{}' cannot take a value of type {}; values are numbers, sequences and dicts of fields", name_,
                        type_name_of(object));
  }

 private:
  Value integer(nb::handle object, const TypeLayout& type) const {
    if (std::int64_t number = 0; nb::try_cast(object, number)) return number;
    if (std::uint64_t number = 0; nb::try_cast(object, number)) return number;
    if (double number = 0; is_floating(type.scalar) && nb::try_cast(object, number)) return number;
    fail<ArgumentError>("'{}' got an integer that does not fit 64 bits", name_);
  }

  Value list(nb::handle object, const TypeLayout& type, bool is_pointer, int depth) const {
    const bool keeps_type = type.fields.empty() || (is_pointer && holds_elements(object));
    Value::List elements;
    for (const nb::handle element : object) {
      elements.push_back(convert(element, keeps_type ? type : element_of(type, elements.size()), false, depth + 1));
    }
    return elements;
  }

  Value record(nb::handle object, nb::handle keys, const TypeLayout& type, int depth) const {
    Value::Record fields;
    for (const nb::handle key : keys) {
      std::string field = to_text(key, fmt::format("each field name of '{}'", name_));
      Value value = convert(object[key], field_of(type, field), false, depth + 1);
      fields.emplace_back(std::move(field), std::move(value));
    }
    return fields;
  }

  Value numpy_scalar(nb::handle object, const TypeLayout& type, int depth) const {
    const std::optional<DType> dtype = element_type(object);
    if (!dtype) {
      // A record goes field by field, so its own offsets and byte order do not matter.
      const nb::object names = object.attr("dtype").attr("names");
      if (!names.is_none()) return record(object, names, type, depth);
    }
    if ((type.kind == Kind::Scalar || type.kind == Kind::Vector) && dtype != type.scalar) {
      fail<ArgumentError>("'{}' needs {} and got NumPy {}; convert it, or pass Python numbers", name_,
                          name_of(type.scalar), element_type_name(object));
    }
    if (!dtype) fail<ArgumentError>("'{}' cannot take NumPy {}", name_, element_type_name(object));
    if (*dtype == DType::Bool) return static_cast<bool>(nb::bool_(object));
    if (is_floating(*dtype)) return static_cast<double>(nb::float_(object));
    return integer(nb::int_(object), type);
  }

  std::string_view name_;
};

}  // namespace

Value to_value(nb::handle object, const TypeLayout& type, std::string_view name, bool is_pointer) {
  return Converter(name).convert(object, type, is_pointer, 0);
}

Constants to_constants(nb::handle object, const Module& module) {
  Constants constants;
  if (object.is_none()) return constants;
  const std::vector<FunctionConstantInfo>& declared = module.function_constants();
  for (const auto [key, value] : to_dict(object, "constants")) {
    const auto add = [&, given = value](const auto& wanted, auto member) {
      const auto found = std::ranges::find(declared, wanted, member);
      const bool known = found != declared.end();
      const std::string name = known ? found->name : fmt::format("{}", wanted);
      constants.emplace_back(wanted, to_value(given, known ? found->type : unknown_type(), name));
    };
    if (is_integer(key)) {
      add(to_integer(key, "the index of a constant"), &FunctionConstantInfo::index);
    } else if (PyUnicode_Check(key.ptr())) {
      add(to_text(key, "the name of a constant"), &FunctionConstantInfo::name);
    } else {
      fail_type("each key of constants", "a name or an index", key);
    }
  }
  return constants;
}

}  // namespace anymetal::python
