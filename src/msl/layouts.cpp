#include "msl/layouts.h"

#include <fmt/core.h>

#include "msl/vocabulary.h"

namespace anymetal::msl {
namespace {

using Kind = TypeLayout::Kind;

/// Reads the spellings of C, such as `unsigned short int`.
std::optional<DType> multiword_integer(std::string_view name) {
  const auto has = [&](std::string_view word) { return name.find(word) != std::string_view::npos; };
  if (!has(" ") && name != "unsigned" && name != "signed") return std::nullopt;
  const std::string base = has("char") ? "char" : has("short") ? "short" : has("long") ? "long" : "int";
  if (base == "int" && !has("signed")) return std::nullopt;
  return scalar_type(has("unsigned") ? "u" + base : base);
}

}  // namespace

TypeLayout opaque_layout(std::string name) {
  return {.name = std::move(name)};
}

TypeLayout built_in_layout(std::string_view name) {
  std::optional<DType> scalar = scalar_type(name.starts_with("atomic_") ? name.substr(7) : name);
  if (!scalar) scalar = multiword_integer(name);
  if (scalar) return {Kind::Scalar, std::string(name), size_of(*scalar), size_of(*scalar), *scalar};

  if (is_matrix_name(name)) {
    return matrix_layout(built_in_layout(name.substr(0, name.size() - 3)), name.end()[-3] - '0', name.back() - '0');
  }
  const bool packed = name.starts_with("packed_");
  const std::string_view vector = name.substr(packed ? 7 : 0);
  const std::string_view element = vector.substr(0, vector.size() - 1);
  if (!scalar_type(element) || element.ends_with("_t")) return opaque_layout(std::string(name));
  return vector_layout(built_in_layout(element), vector.back() - '0', packed);
}

TypeLayout vector_layout(const TypeLayout& element, std::optional<std::int64_t> count, bool packed) {
  if (element.kind != Kind::Scalar || !count || *count < 2 || *count > 4) return {};
  const auto width = static_cast<std::size_t>(*count);
  const std::size_t size = element.size * (width == 3 && !packed ? 4 : width);
  std::string name = fmt::format("{}{}{}", packed ? "packed_" : "", msl_name_of(element.scalar), width);
  return {Kind::Vector, std::move(name), size, packed ? element.size : size, element.scalar, width};
}

TypeLayout matrix_layout(const TypeLayout& element, std::optional<std::int64_t> columns,
                         std::optional<std::int64_t> rows) {
  TypeLayout matrix = array_layout(vector_layout(element, rows, false), columns);
  if (matrix.kind == Kind::Array) matrix.name = fmt::format("{}{}x{}", msl_name_of(element.scalar), *columns, *rows);
  return matrix;
}

TypeLayout array_layout(TypeLayout element, std::optional<std::int64_t> count) {
  if (element.kind == Kind::Opaque || !count || *count <= 0) return opaque_layout(element.name + "[]");
  const auto length = static_cast<std::size_t>(*count);
  if (length > max_layout_size / element.size) return opaque_layout(element.name + "[]");

  TypeLayout array{Kind::Array, element.name, element.size * length, element.alignment, element.scalar, length};
  array.name.insert(std::min(array.name.find('['), array.name.size()), fmt::format("[{}]", length));
  array.fields.push_back({"", 0, std::move(element)});
  return array;
}

}  // namespace anymetal::msl
