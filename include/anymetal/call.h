#pragma once

#include <concepts>
#include <optional>
#include <utility>
#include <variant>
#include <vector>

#include "anymetal/argument.h"
#include "anymetal/encoder.h"
#include "anymetal/launch.h"
#include "anymetal/pipeline.h"
#include "anymetal/tensor.h"

namespace anymetal {

/// A tensor, or anything that an Argument can be.
class Operand {
 public:
  struct Bound {
    Tensor tensor;
    std::optional<Access> access;
  };

  Operand(Tensor tensor, std::optional<Access> access = std::nullopt) : data_(Bound{std::move(tensor), access}) {}
  template <std::convertible_to<Argument> T>
  Operand(T argument) : data_(std::in_place_type<Argument>, std::move(argument)) {}

  const std::variant<Argument, Bound>& data() const { return data_; }

 private:
  std::variant<Argument, Bound> data_;
};

/// What `Launch::indirect` and `Launch::uses` take, as tensors, which have no buffers while they are being traced.
struct LaunchTensors {
  std::optional<Tensor> indirect = {};
  std::vector<Operand::Bound> uses = {};
};

/// Runs a kernel as an op would: on the calling thread's stream, or as a step of the program being traced.
///
/// A tensor must be contiguous and have the element type of its parameter. Integers of either sign fit each other, and
/// parameters of `void`, 8-bit integers or structs take any type. Pass `Tensor::buffer()` to reinterpret the bytes.
void call(const Pipeline& pipeline, const std::vector<Operand>& operands, const Launch& launch,
          const LaunchTensors& tensors = {});

/// The same, with the same checks, on a given stream or into a command buffer. During a trace, a stream refuses it.
void call(const Encoder& encoder, const Pipeline& pipeline, const std::vector<Operand>& operands, const Launch& launch,
          const LaunchTensors& tensors = {});

}  // namespace anymetal
