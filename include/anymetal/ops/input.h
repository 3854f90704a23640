#pragma once

#include <optional>
#include <type_traits>
#include <utility>
#include <variant>

#include "anymetal/tensor.h"
#include "anymetal/value.h"

namespace anymetal {

/// Where an op writes its result, which it then returns; or nothing, for a new contiguous tensor. It has the result's
/// shape, and its type unless the op says otherwise. It may be strided, and may overlap the inputs in any way.
using Out = std::optional<Tensor>;

/// A tensor or a number. A number takes the type of the tensors beside it, and must fit that type.
class Input {
 public:
  Input(Tensor tensor) : data_(std::move(tensor)) {}
  template <class T>
    requires std::is_arithmetic_v<T>
  Input(T number) : data_(Value(number)) {}

  /// One of the two is null.
  const Tensor* tensor() const { return std::get_if<Tensor>(&data_); }
  const Value* number() const { return std::get_if<Value>(&data_); }

 private:
  std::variant<Tensor, Value> data_;
};

}  // namespace anymetal
