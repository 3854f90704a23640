#pragma once

#include <nanobind/nanobind.h>

#include "anymetal/command_buffer.h"

// What the commands of encoders and queues take.
namespace anymetal::python {

/// An int is one byte. `bytes` and NumPy scalars have their own size.
FillPattern to_pattern(nanobind::handle object);

/// `data`, or a dense copy of it, for HostBytes to read.
nanobind::object to_dense_bytes(nanobind::handle data);

/// None is the empty table.
BindingTable to_table(nanobind::handle object);

}  // namespace anymetal::python
