#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "anymetal/dtype.h"

namespace anymetal {

struct SourceLocation {
  std::string file;
  std::uint32_t line = 0;
};

struct FieldLayout;

/// How an MSL type lies in memory, which is the same on every device.
struct TypeLayout {
  enum class Kind : std::uint8_t {
    Scalar,  ///< Enumerations and atomics too, as their underlying type.
    Vector,  ///< `count` adjacent scalars; `size` includes the padding of a `float3`.
    Array,   ///< `count` elements of the type of the only field.
    Struct,
    Opaque,  ///< `void`, or a type whose layout reflection cannot work out. Its size is 0.
  };

  Kind kind = Kind::Opaque;
  std::string name;  ///< As MSL spells it, with template arguments filled in.
  std::size_t size = 0;
  std::size_t alignment = 1;
  DType scalar = DType::UInt8;  ///< For scalars and vectors.
  std::size_t count = 1;
  std::vector<FieldLayout> fields;
};

struct FieldLayout {
  std::string name;
  std::size_t offset = 0;
  TypeLayout type;
};

enum class AddressSpace : std::uint8_t { Device, Constant, Threadgroup };

/// A kernel parameter that the host supplies.
struct ParameterInfo {
  std::string name;
  std::uint32_t index = 0;  ///< From `[[buffer(n)]]` or `[[threadgroup(n)]]`, or else the lowest free one.
  AddressSpace space = AddressSpace::Device;
  bool writable = true;       ///< False for `const device` and `constant`.
  bool is_reference = false;  ///< `T&` names one object; `T*` names any number.
  TypeLayout type;            ///< What is pointed or referred to.
  /// The kernel is seen to use it whatever its arguments, so it may not be left unset.
  bool always_accessed = false;
  /// A pointer through which the kernel may reach more than the first element, so one value is not enough.
  bool may_be_indexed = false;
};

struct KernelInfo {
  std::string name;  ///< What the host asks for: the `[[host_name]]`, or else the qualified function name.
  SourceLocation location;
  std::vector<ParameterInfo> buffers;      ///< In the order of declaration.
  std::vector<ParameterInfo> threadgroup;  ///< Likewise.
};

struct FunctionConstantInfo {
  std::string name;
  std::uint32_t index = 0;
  TypeLayout type;  ///< A scalar or a vector.
  SourceLocation location;
};

}  // namespace anymetal
