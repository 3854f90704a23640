#include "msl/vocabulary.h"

#include <map>
#include <string>

namespace anymetal::msl {
namespace {

/// `list` has a space on each side of every word.
bool listed(std::string_view word, std::string_view list) {
  if (word.empty()) return false;
  for (std::size_t at = list.find(word); at != std::string_view::npos; at = list.find(word, at + 1)) {
    if (at > 0 && list[at - 1] == ' ' && list.substr(at + word.size()).starts_with(' ')) return true;
  }
  return false;
}

}  // namespace

bool is_standard_header(std::string_view name) {
  if (name == "simd/simd.h") return true;
  return name.starts_with("metal_") &&
         listed(name.substr(6),
                " stdlib array atomic common compute geometric graphics integer limits math matrix numeric pack "
                "packed_vector quadgroup relational simdgroup simdgroup_matrix texture type_traits types uniform "
                "utility ");
}

bool is_built_in_template(std::string_view name) {
  if (name.ends_with("_t") || name.ends_with("_v")) name.remove_suffix(2);
  return listed(
      name,
      " template static_cast reinterpret_cast const_cast as_type vec packed_vec array atomic numeric_limits "
      "integral_constant bool_constant declval enable_if conditional is_same is_convertible is_integral "
      "is_floating_point is_arithmetic is_signed is_unsigned is_void is_enum is_const is_pointer "
      "is_reference is_array make_signed make_unsigned remove_const remove_volatile remove_cv "
      "is_volatile is_union is_class is_scalar conjunction disjunction negation _conjunction _disjunction add_const "
      "add_volatile add_cv remove_addrspace make_scalar underlying_type uniform make_filled_simdgroup_matrix "
      "remove_pointer remove_reference remove_extent void matrix simdgroup_matrix tensor texture1d "
      "texture1d_array texture2d texture2d_array texture2d_ms texture3d texture_buffer texturecube depth2d ");
}

bool takes_parenthesised_operand(std::string_view word) {
  return listed(word, " decltype alignas __attribute__ noexcept sizeof alignof ");
}

bool is_address_space(std::string_view word) {
  return word == "device" || word == "constant" || word == "threadgroup" || word == "thread";
}

bool is_qualifier(std::string_view word) {
  return is_address_space(word) ||
         listed(word,
                " const volatile constexpr static inline extern mutable typedef typename struct class union enum "
                "__restrict __restrict__ ");
}

bool introduces_expression(std::string_view word) {
  return listed(word, " return else case do sizeof not and or xor bitand bitor compl ");
}

bool is_built_in_argument(std::string_view attribute) {
  return listed(
      attribute,
      " thread_position_in_grid thread_position_in_threadgroup thread_index_in_threadgroup "
      "threadgroup_position_in_grid threads_per_grid threads_per_threadgroup threadgroups_per_grid "
      "dispatch_threads_per_threadgroup thread_index_in_simdgroup simdgroup_index_in_threadgroup "
      "simdgroups_per_threadgroup dispatch_simdgroups_per_threadgroup threads_per_simdgroup "
      "thread_execution_width thread_index_in_quadgroup quadgroup_index_in_threadgroup quadgroups_per_threadgroup "
      "dispatch_quadgroups_per_threadgroup ");
}

bool is_simdgroup_function(std::string_view name) {
  if (name.starts_with("__metal_")) name.remove_prefix(std::string_view("__metal_").size());
  return name == "simdgroup_barrier" ||
         ((name.starts_with("simd_") || name.starts_with("quad_")) &&
          listed(name.substr(5),
                 " sum product min max and or xor prefix_inclusive_sum prefix_exclusive_sum prefix_inclusive_product "
                 "prefix_exclusive_product broadcast broadcast_first shuffle shuffle_xor shuffle_up shuffle_down "
                 "shuffle_rotate_up shuffle_rotate_down shuffle_and_fill_up shuffle_and_fill_down ballot any all "
                 "is_first active_threads_mask "));
}

bool needs_other_lanes(std::string_view word) {
  return listed(
      word,
      " simdgroup_matrix simdgroup_float8x8 simdgroup_half8x8 simdgroup_bfloat8x8 make_filled_simdgroup_matrix "
      "__metal_get_thread_index_in_simdgroup ");
}

bool is_matrix_name(std::string_view word) {
  return word.size() > 3 && listed(word.substr(0, word.size() - 3), " float half ") &&
         listed(word.substr(word.size() - 3), " 2x2 2x3 2x4 3x2 3x3 3x4 4x2 4x3 4x4 ");
}

std::optional<std::string_view> optional_header_for(std::string_view word) {
  if (word.starts_with("__metal_") || word.starts_with("__builtin_") || word.starts_with("__METAL_"))
    return "stdlib/builtins.h";
  if (needs_other_lanes(word) ||
      listed(word, " simdgroup_load simdgroup_store simdgroup_multiply simdgroup_multiply_accumulate ")) {
    return "stdlib/simdgroup_matrix.h";
  }
  if (word.starts_with("quad_")) return "stdlib/quadgroup.h";
  if (word.starts_with("pack_") || word.starts_with("unpack_")) return "stdlib/pack.h";
  if (is_matrix_name(word) || listed(word, " matrix transpose determinant ")) return "stdlib/matrix.h";
  return std::nullopt;
}

std::optional<DType> scalar_type(std::string_view name) {
  using enum DType;
  static const std::map<std::string_view, DType> types = {
      {"bool", Bool},       {"char", Int8},      {"int8_t", Int8},     {"uchar", UInt8},     {"uint8_t", UInt8},
      {"short", Int16},     {"int16_t", Int16},  {"ushort", UInt16},   {"uint16_t", UInt16}, {"int", Int32},
      {"int32_t", Int32},   {"uint", UInt32},    {"uint32_t", UInt32}, {"long", Int64},      {"int64_t", Int64},
      {"ptrdiff_t", Int64}, {"ulong", UInt64},   {"uint64_t", UInt64}, {"size_t", UInt64},   {"half", Float16},
      {"float", Float32},   {"bfloat", BFloat16}};
  const auto found = types.find(name);
  return found == types.end() ? std::nullopt : std::optional(found->second);
}

std::string cpp_name_of(DType scalar) {
  if (scalar == DType::Bool || scalar == DType::Float32) return std::string(msl_name_of(scalar));
  if (is_floating(scalar)) return "::msl::" + std::string(msl_name_of(scalar));
  return "::msl::" + std::string(name_of(scalar)) + "_t";
}

std::optional<std::string_view> unsupported_feature(std::string_view word) {
  if (listed(word, " double double2 double3 double4 ")) return "MSL has no 64-bit floating-point type";
  if (listed(word, " goto new delete try throw virtual dynamic_cast typeid thread_local asm __asm__ ")) {
    return "MSL does not have it";
  }
  if (listed(word,
             " texture1d texture1d_array texture2d texture2d_array texture2d_ms texture3d texture_buffer texturecube "
             "depth2d sampler imageblock threadgroup_imageblock ")) {
    return "textures are not implemented";
  }
  if (listed(word, " raytracing ray_data object_data visible_function_table mpp ")) {
    return "only the compute features of MSL 3.1 are implemented";
  }
  return std::nullopt;
}

}  // namespace anymetal::msl
