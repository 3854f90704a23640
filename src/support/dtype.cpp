#include "anymetal/dtype.h"

#include <array>
#include <string>

#include "support/fail.h"

namespace anymetal {
namespace {

struct DTypeFacts {
  std::string_view name;
  std::string_view msl_name;
  std::size_t size;
};

// In the order of the enumeration.
constexpr std::array<DTypeFacts, 12> dtype_facts{{
    {"bool", "bool", 1},
    {"int8", "char", 1},
    {"uint8", "uchar", 1},
    {"int16", "short", 2},
    {"uint16", "ushort", 2},
    {"int32", "int", 4},
    {"uint32", "uint", 4},
    {"int64", "long", 8},
    {"uint64", "ulong", 8},
    {"float16", "half", 2},
    {"bfloat16", "bfloat", 2},
    {"float32", "float", 4},
}};

const DTypeFacts& facts_of(DType dtype) {
  return dtype_facts.at(static_cast<std::size_t>(dtype));
}

}  // namespace

std::size_t size_of(DType dtype) {
  return facts_of(dtype).size;
}

std::string_view name_of(DType dtype) {
  return facts_of(dtype).name;
}

std::string_view msl_name_of(DType dtype) {
  return facts_of(dtype).msl_name;
}

DType dtype_from_name(std::string_view name) {
  std::string valid;
  for (std::size_t i = 0; i < dtype_facts.size(); ++i) {
    if (dtype_facts[i].name == name) return static_cast<DType>(i);
    valid += fmt::format("{}{}", i == 0 ? "" : ", ", dtype_facts[i].name);
  }
  fail<ArgumentError>("there is no dtype '{}'; the dtypes are {}", name, valid);
}

}  // namespace anymetal
