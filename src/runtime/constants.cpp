#include "runtime/constants.h"

#include <algorithm>
#include <cstring>

#include "runtime/metallib.h"
#include "support/fail.h"
#include "support/float16.h"
#include "support/overloaded.h"

namespace anymetal::runtime {
namespace {

const FunctionConstantInfo& find_constant(const Module& module, std::span<const FunctionConstantInfo> all,
                                          const Constant& constant) {
  const auto* name = std::get_if<std::string>(&constant.key);
  for (const FunctionConstantInfo& declared : all) {
    if (name != nullptr ? declared.name == *name : declared.index == std::get<std::int64_t>(constant.key)) {
      return declared;
    }
  }
  std::string known;
  for (const FunctionConstantInfo& declared : all) {
    known += fmt::format("{}{} ({})", known.empty() ? "" : ", ", declared.name, declared.index);
  }
  fail<ArgumentError>("{} has no function constant {}; it has {}", module.name(),
                      name != nullptr ? "'" + *name + "'" : std::to_string(std::get<std::int64_t>(constant.key)),
                      known.empty() ? "none" : known);
}

Value decode_scalar(DType dtype, const std::byte* bytes) {
  static_assert(std::endian::native == std::endian::little);
  std::uint64_t bits = 0;
  std::memcpy(&bits, bytes, size_of(dtype));
  if (dtype == DType::Bool) return bits != 0;
  if (dtype == DType::Float16) return half_to_float(static_cast<std::uint16_t>(bits));
  if (dtype == DType::BFloat16) return bfloat_to_float(static_cast<std::uint16_t>(bits));
  if (dtype == DType::Float32) return std::bit_cast<float>(static_cast<std::uint32_t>(bits));
  if (!is_signed_integer(dtype)) return bits;
  const std::size_t unused_bits = 64 - 8 * size_of(dtype);
  return static_cast<std::int64_t>(bits << unused_bits) >> unused_bits;
}

Value decode(const TypeLayout& type, const std::vector<std::byte>& bytes) {
  if (type.kind == TypeLayout::Kind::Scalar) return decode_scalar(type.scalar, bytes.data());
  Value::List lanes;
  lanes.reserve(type.count);
  for (std::size_t i = 0; i < type.count; ++i)
    lanes.push_back(decode_scalar(type.scalar, &bytes[i * size_of(type.scalar)]));
  return lanes;
}

std::string text_of(const Value& value) {
  return std::visit(Overloaded{
                        [](const Value::List& list) {
                          std::string text;
                          for (const Value& item : list) text += (text.empty() ? "" : ", ") + text_of(item);
                          return "(" + text + ")";
                        },
                        [](const Value::Record& /*no constant is a struct*/) { return std::string("{...}"); },
                        [](double number) { return fmt::format("{}", static_cast<float>(number)); },
                        [](std::integral auto number) { return fmt::format("{}", number); },
                    },
                    value.data());
}

}  // namespace

msl::ConstantValues resolve_constants(const Module& module, const KernelInfo& kernel, const Constants& constants) {
  const Metallib* metallib = module.metallib();
  const auto linked =
      metallib != nullptr ? metallib->opened().constants_for(kernel) : std::vector<FunctionConstantInfo>();
  const std::span all = metallib != nullptr ? linked : module.function_constants();
  msl::ConstantValues values;
  for (const Constant& constant : constants) {
    const FunctionConstantInfo& declared = find_constant(module, all, constant);
    const auto [entry, is_new] = values.try_emplace(declared.index, declared.type.size);
    if (!is_new) fail<ArgumentError>("the function constant '{}' is given twice", declared.name);
    constant.value.encode(declared.type, declared.name, entry->second);
  }
  return values;
}

Constants decode_constants(std::span<const FunctionConstantInfo> declared, const msl::ConstantValues& values) {
  Constants constants;
  for (const auto& [index, bytes] : values) {
    const FunctionConstantInfo& constant = *std::ranges::find(declared, index, &FunctionConstantInfo::index);
    constants.emplace_back(constant.name, decode(constant.type, bytes));
  }
  return constants;
}

std::vector<Specialization> every_kernel(const Module& module) {
  std::vector<Specialization> all;
  for (const KernelInfo& kernel : module.kernels()) all.push_back({kernel.name});
  return all;
}

std::string describe(const Constants& constants) {
  std::string text;
  for (const Constant& constant : constants) {
    const std::string key = std::visit([](const auto& each) { return fmt::format("{}", each); }, constant.key);
    text += fmt::format("{}{}={}", text.empty() ? "" : ", ", key, text_of(constant.value));
  }
  return "{" + text + "}";
}

std::string describe(const Specialization& specialization) {
  const auto& [kernel, constants] = specialization;
  return constants.empty() ? kernel : kernel + " " + describe(constants);
}

}  // namespace anymetal::runtime
