#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "anymetal/dtype.h"

// What the translator knows about the names of MSL and its standard library.
namespace anymetal::msl {

bool is_standard_header(std::string_view name);

/// Whether a `<` after this name starts template arguments.
bool is_built_in_template(std::string_view name);

/// `decltype`, `alignas` and the like, whose parentheses are no parameter list.
bool takes_parenthesised_operand(std::string_view word);

bool is_address_space(std::string_view word);

/// Words that can stand beside a type's name without changing its layout.
bool is_qualifier(std::string_view word);

/// Words that an expression follows, so that a name after them is not being declared.
bool introduces_expression(std::string_view word);

/// Attributes of kernel parameters, such as `thread_position_in_grid`.
bool is_built_in_argument(std::string_view attribute);

/// Functions whose result depends on which lanes of the SIMD group are active.
bool is_simdgroup_function(std::string_view name);
/// Whether code that has the word needs its lanes to run side by side, though all are then active.
bool needs_other_lanes(std::string_view word);

/// Such as `float4x3`.
bool is_matrix_name(std::string_view word);

/// The part of our library that may declare the word, if that is included only on demand, to keep compiles quick.
std::optional<std::string_view> optional_header_for(std::string_view word);

std::optional<DType> scalar_type(std::string_view name);

/// What a translation calls the type, whatever names the user has declared.
std::string cpp_name_of(DType scalar);

/// For a word that belongs to a feature we do not implement, the feature.
std::optional<std::string_view> unsupported_feature(std::string_view word);

}  // namespace anymetal::msl
