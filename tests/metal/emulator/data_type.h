#pragma once

#include <cstddef>
#include <optional>

#include "anymetal/reflection.h"

namespace anymetal::metal_emulator {

/// MTLDataType. Scalars and vectors have further values.
enum class DataType : std::size_t { none = 0, structure = 1, array = 2 };

DataType data_type_of(const TypeLayout& type);

/// The bytes of a scalar, or of a vector without its padding. Nothing for other types.
std::optional<std::size_t> value_size(DataType type);

}  // namespace anymetal::metal_emulator
