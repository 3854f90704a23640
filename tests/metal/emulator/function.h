#pragma once

#include <map>
#include <optional>

#include "data_type.h"
#include "gpu.h"
#include "msl/module.h"

namespace anymetal::metal_emulator {

struct FunctionConstantValues final : Object {
  struct Value {
    DataType type;
    std::vector<std::byte> bytes;
  };

  FunctionConstantValues();
  void set(const std::byte* value, DataType type, std::size_t index);

  std::map<std::size_t, Value> by_index;
};

class Function final : public GpuObject {
 public:
  Function(Gpu& owner, std::shared_ptr<const msl::Module> source, const KernelInfo& info);

  /// Returns why it cannot be done.
  std::optional<std::string> specialize(const FunctionConstantValues& values);
  /// Whether it has function constants, even optional ones, and was made without values for them.
  bool needs_specializing() const;

  const std::shared_ptr<const msl::Module> module;
  const KernelInfo& kernel;
  std::optional<msl::ConstantValues> constants;

 private:
  static const Class& type();

  std::string name() const { return kernel.name; }
  Handle* constants_dictionary() const;
};

}  // namespace anymetal::metal_emulator
