#include "function.h"

#include <algorithm>

#include "anymetal/error.h"
#include "foundation.h"
#include "method.h"

namespace anymetal::metal_emulator {
namespace {

struct FunctionConstant final : Object {
  FunctionConstant(const FunctionConstantInfo& info, bool is_required)
      : Object(type()), name(info.name), data_type(data_type_of(info.type)), index(info.index), required(is_required) {}

  static const Class& type() {
    static const Class& type =
        define_class("MTLFunctionConstant", Lifetime::transient,
                     {method<&FunctionConstant::name>("name"), method<&FunctionConstant::data_type>("type"),
                      method<&FunctionConstant::index>("index"), method<&FunctionConstant::required>("required")});
    return type;
  }

  std::string name;
  DataType data_type;
  std::size_t index;
  bool required;
};

const Class& constant_values_class() {
  static const Class& type = define_class("MTLFunctionConstantValues", Lifetime::transient,
                                          {method<&FunctionConstantValues::set>("setConstantValue:type:atIndex:")});
  return type;
}

msl::ConstantValues all_zero(const msl::Module& module) {
  msl::ConstantValues values;
  for (const FunctionConstantInfo& info : module.function_constants()) values[info.index].resize(info.type.size);
  return values;
}

/// Nothing if the kernel is refused. Making its pipeline then says why.
std::vector<FunctionConstantInfo> constants_of(const Function& function) {
  std::vector<FunctionConstantInfo> used = function.module->function_constants();
  if (used.empty()) return used;
  try {
    const auto indices = function.module->constants_used(function.kernel, all_zero(*function.module));
    std::erase_if(used, [&](const auto& info) { return std::ranges::count(indices, info.index) == 0; });
  } catch (const Error&) {
    used.clear();
  }
  return used;
}

/// Says which required constant has no value, if one has none.
std::optional<std::string> find_missing(const Function& function, const msl::ConstantValues& values) {
  try {
    function.module->constants_used(function.kernel, values);
  } catch (const ArgumentError& missing) {
    return missing.what();
  } catch (const Error&) {
    return std::nullopt;
  }
  return std::nullopt;
}

}  // namespace

FunctionConstantValues::FunctionConstantValues() : Object(constant_values_class()) {}

void FunctionConstantValues::set(const std::byte* value, DataType type, std::size_t index) {
  const std::optional<std::size_t> size = value_size(type);
  if (check(value != nullptr && size, Rule::invalid_argument, "constant {} is no scalar or vector", index)) {
    by_index[index] = {type, {value, value + *size}};
  }
}

Function::Function(Gpu& owner, std::shared_ptr<const msl::Module> source, const KernelInfo& info)
    : GpuObject(type(), owner), module(std::move(source)), kernel(info) {}

std::optional<std::string> Function::specialize(const FunctionConstantValues& values) {
  constants.emplace();
  for (const FunctionConstantInfo& info : module->function_constants()) {
    const auto found = values.by_index.find(info.index);
    if (found == values.by_index.end()) continue;
    if (found->second.type == data_type_of(info.type)) {
      ((*constants)[info.index] = found->second.bytes).resize(info.type.size);
    } else if (std::ranges::count(constants_of(*this), info.name, &FunctionConstantInfo::name) > 0) {
      return fmt::format("constant {} ({}) is a {}, but its value has another type", info.name, info.index,
                         info.type.name);
    }
  }
  return find_missing(*this, *constants);
}

bool Function::needs_specializing() const {
  return !constants && !constants_of(*this).empty();
}

Handle* Function::constants_dictionary() const {
  const auto dictionary = std::make_shared<Dictionary>();
  if (constants) return autoreleased(dictionary);
  for (const FunctionConstantInfo& info : constants_of(*this)) {
    msl::ConstantValues others = all_zero(*module);
    others.erase(info.index);
    dictionary->entries[info.name] = std::make_shared<FunctionConstant>(info, find_missing(*this, others).has_value());
  }
  return autoreleased(dictionary);
}

const Class& Function::type() {
  constexpr std::size_t kernel_function = 3;
  static const Class& type =
      define_class("MTLFunction", Lifetime::transient,
                   {method<&Function::name>("name"), method<&constant<kernel_function>>("functionType"),
                    method<&Function::constants_dictionary>("functionConstantsDictionary")});
  return type;
}

}  // namespace anymetal::metal_emulator
