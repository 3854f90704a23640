#include "strict/assertions.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <map>

#include "msl/vocabulary.h"
#include "strict/opencl.h"

namespace anymetal::strict {
namespace {

constexpr int max_index = 30;

/// The built-in arguments that must all have one number of dimensions.
bool is_grid_position(std::string_view attribute) {
  constexpr std::array names{
      "thread_position_in_grid", "thread_position_in_threadgroup",   "threadgroup_position_in_grid", "threads_per_grid",
      "threads_per_threadgroup", "dispatch_threads_per_threadgroup", "threadgroups_per_grid"};
  return std::ranges::find(names, attribute) != names.end();
}

bool is_scalar_index(std::string_view attribute) {
  return !is_grid_position(attribute) &&
         (msl::is_built_in_argument(attribute) || attribute.find("quadgroup") != std::string_view::npos);
}

class Signature {
 public:
  Signature(const Tokens& tokens, const std::vector<std::string>& spelling) : tokens_(tokens), spelling_(spelling) {}

  std::vector<Assertion> assertions_for(const Declaration& kernel) {
    check_result(kernel);
    if (tokens_.spell(*kernel.parameters) == "void") return std::move(assertions_);
    std::string buffers = "0";
    for (const Range range : tokens_.split(*kernel.parameters)) {
      if (tokens_.find(range, {"..."}) != range.end) continue;
      const msl::Declarator declarator = msl::parse_declarator(tokens_, range);
      const Parameter parameter = {declarator.name.empty() ? "an unnamed parameter" : "'" + declarator.name + "'",
                                   fmt::format("decltype({})", parameter_name(declarator)), declarator.name_token,
                                   msl::find_attribute(tokens_, range, "function_constant").has_value()};
      check_parameter(parameter, msl::attributes_in(tokens_, range));
      if (!parameter.is_optional) buffers += fmt::format(" + ({})", points_to(parameter, "buffer"));
    }
    require(kernel.name_token, fmt::format("{} <= {}", buffers, max_index + 1),
            fmt::format("a kernel has at most {} buffer parameters", max_index + 1));
    return std::move(assertions_);
  }

 private:
  struct Parameter {
    std::string label;
    std::string type;
    std::size_t token = 0;
    bool is_optional = false;  ///< A function constant decides whether it exists, so it may share an index.
  };

  struct Slot {
    std::string label;
    std::string index;
  };

  void require(std::size_t token, std::string condition, std::string reason) {
    assertions_.push_back({token, std::move(condition), std::move(reason)});
  }

  std::string spell(Range range) const {
    std::string text;
    for (std::size_t i = range.begin; i < range.end; ++i) text += spelling_[i] + ' ';
    return text;
  }

  static std::string points_to(const Parameter& parameter, std::string_view memory) {
    return fmt::format("__msl::memory_of<{}> == __msl::memory::{}", parameter.type, memory);
  }

  void check_result(const Declaration& kernel) {
    std::string type;
    for (std::size_t i = kernel.head; i < kernel.name_token; i = tokens_.next(i)) {
      if (tokens_.is(i, "__attribute__")) {
        ++i;
      } else if (!tokens_.is_attribute(i) && !tokens_.is(i, {"static", "inline", "extern", "constexpr"})) {
        type += spell({i, tokens_.next(i)});
      }
      if (tokens_.is(i, "auto")) return;
    }
    require(kernel.name_token, fmt::format("__is_void({})", type), "a kernel must return void");
  }

  void check_parameter(const Parameter& parameter, const std::vector<msl::Attribute>& attributes) {
    bool has_role = false;
    for (const msl::Attribute& attribute : attributes) {
      has_role = has_role || (attribute.name != "function_constant" && attribute.name != "maybe_unused");
      if (attribute.name == "buffer" || attribute.name == "threadgroup") check_slot(parameter, attribute);
      if (is_grid_position(attribute.name) || is_scalar_index(attribute.name)) check_built_in(parameter, attribute);
    }
    if (has_role) return;
    require(parameter.token, fmt::format("!({}) || __msl::is_struct<{}>", points_to(parameter, "none"), parameter.type),
            fmt::format("{} must be a pointer or reference to device, constant or threadgroup memory, or have a "
                        "built-in attribute",
                        parameter.label));
  }

  void check_slot(const Parameter& parameter, const msl::Attribute& attribute) {
    const bool is_buffer = attribute.name == "buffer";
    require(
        attribute.token,
        fmt::format("{} || __msl::is_struct<{}>", points_to(parameter, is_buffer ? "buffer" : "group"), parameter.type),
        fmt::format("[[{}]] needs a pointer or reference to {} memory", attribute.name,
                    is_buffer ? "device or constant" : "threadgroup"));
    const std::string index = fmt::format("long({})", spell(attribute.arguments));
    require(attribute.token, fmt::format("{0} >= 0 && {0} <= {1}", index, max_index),
            fmt::format("the {} index of {} is not between 0 and {}", attribute.name, parameter.label, max_index));
    if (parameter.is_optional) return;
    for (const Slot& other : slots_[attribute.name]) {
      require(attribute.token, fmt::format("{} != {}", other.index, index),
              fmt::format("{} and {} have the same {} index", other.label, parameter.label, attribute.name));
    }
    slots_[attribute.name].push_back({parameter.label, index});
  }

  void check_built_in(const Parameter& parameter, const msl::Attribute& attribute) {
    const std::string& name = attribute.name;
    if (is_scalar_index(name)) {
      return require(attribute.token, fmt::format("__msl::is_index<{}>", parameter.type),
                     fmt::format("[[{}]] must be a ushort or a uint", name));
    }
    require(attribute.token, fmt::format("__msl::is_position<{}>", parameter.type),
            fmt::format("[[{}]] must be a ushort or a uint, or a vector of 2 or 3 of them", name));
    if (first_position_.name.empty()) {
      first_position_ = {name, parameter.type};
      return;
    }
    require(attribute.token, fmt::format("__msl::dimensions_agree<{}, {}>", first_position_.type, parameter.type),
            fmt::format("[[{}]] and [[{}]] must both be scalars, or vectors of one size", first_position_.name, name));
  }

  const Tokens& tokens_;
  const std::vector<std::string>& spelling_;
  std::vector<Assertion> assertions_;
  std::map<std::string, std::vector<Slot>> slots_;
  struct {
    std::string name;
    std::string type;
  } first_position_;
};

}  // namespace

std::vector<Assertion> kernel_assertions(const Tokens& tokens, const Declaration& kernel,
                                         const std::vector<std::string>& spelling) {
  return Signature(tokens, spelling).assertions_for(kernel);
}

std::string parameter_name(const msl::Declarator& parameter) {
  if (parameter.name.empty()) return fmt::format("__msl_parameter_{}", parameter.type.begin);
  return unreserved(parameter.name);
}

}  // namespace anymetal::strict
