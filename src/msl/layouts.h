#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "anymetal/reflection.h"

// The layouts of MSL's built-in types. Each function gives an opaque layout if its input makes no such type.
namespace anymetal::msl {

/// Anything larger is opaque, so that sums of sizes cannot overflow.
inline constexpr std::size_t max_layout_size = std::size_t{1} << 48;

TypeLayout opaque_layout(std::string name);

/// For names such as `uint`, `unsigned short`, `packed_half3` and `atomic_float`.
TypeLayout built_in_layout(std::string_view name);

TypeLayout vector_layout(const TypeLayout& element, std::optional<std::int64_t> count, bool packed);
/// An array of columns.
TypeLayout matrix_layout(const TypeLayout& element, std::optional<std::int64_t> columns,
                         std::optional<std::int64_t> rows);
TypeLayout array_layout(TypeLayout element, std::optional<std::int64_t> count);

}  // namespace anymetal::msl
