#pragma once

#include <optional>

#include "anymetal/reflection.h"
#include "backend/metal/apple.h"

namespace anymetal::metal {

/// For a scalar or a vector.
MTL::DataType data_type_of(const TypeLayout& type);

/// Nullopt unless it is a scalar or a vector. Metal's name for a vector stands for the packed form too.
std::optional<TypeLayout> layout_of(MTL::DataType type);

}  // namespace anymetal::metal
