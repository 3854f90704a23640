#pragma once

#include <nanobind/nanobind.h>

#include <array>
#include <string_view>

#include "anymetal/buffer.h"

// Buffers and their options, as Python gives them.
namespace anymetal::python {

inline constexpr std::array<std::string_view, 3> access_names{"read_write", "read", "write"};

/// A Buffer, or the bytes of a contiguous Tensor.
Buffer to_buffer(nanobind::handle object, std::string_view name);

/// A frozenset of names.
nanobind::object from_usage(Usage usage);

// These raise TypeError, naming `function`, for a keyword that they do not know.
BufferOptions to_buffer_options(nanobind::handle storage, const nanobind::kwargs& keywords, std::string_view function);
ImportOptions to_import_options(const nanobind::kwargs& keywords, std::string_view function, AllowedAccess by_default);

}  // namespace anymetal::python
