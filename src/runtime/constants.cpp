#include "runtime/constants.h"

#include "support/fail.h"

namespace anymetal::runtime {
namespace {

const FunctionConstantInfo& find_constant(const Module& module, const Constant& constant) {
  const auto* name = std::get_if<std::string>(&constant.key);
  for (const FunctionConstantInfo& declared : module.function_constants()) {
    if (name != nullptr ? declared.name == *name : declared.index == std::get<std::int64_t>(constant.key)) {
      return declared;
    }
  }
  std::string known;
  for (const FunctionConstantInfo& declared : module.function_constants()) {
    known += fmt::format("{}{} ({})", known.empty() ? "" : ", ", declared.name, declared.index);
  }
  fail<ArgumentError>("{} has no function constant {}; it has {}", module.name(),
                      name != nullptr ? "'" + *name + "'" : std::to_string(std::get<std::int64_t>(constant.key)),
                      known.empty() ? "none" : known);
}

}  // namespace

msl::ConstantValues resolve_constants(const Module& module, const Constants& constants) {
  msl::ConstantValues values;
  for (const Constant& constant : constants) {
    const FunctionConstantInfo& declared = find_constant(module, constant);
    const auto [entry, is_new] = values.try_emplace(declared.index, declared.type.size);
    if (!is_new) fail<ArgumentError>("the function constant '{}' is given twice", declared.name);
    constant.value.encode(declared.type, declared.name, entry->second);
  }
  return values;
}

}  // namespace anymetal::runtime
