#pragma once

#include <nanobind/nanobind.h>

#include <string_view>

#include "anymetal/module.h"
#include "anymetal/value.h"

namespace anymetal::python {

/// Numbers, sequences, dicts of fields, and NumPy scalars, arrays and records.
///
/// Python numbers take any type later, in `Value::encode`. NumPy values have a type already, and it must be that of
/// the part of `type` that they fill. With `is_pointer`, the value may also be a list of elements of `type`.
Value to_value(nanobind::handle object, const TypeLayout& type, std::string_view name, bool is_pointer = false);

/// None, or a dict of values by name or index.
Constants to_constants(nanobind::handle object, const Module& module);

}  // namespace anymetal::python
