#pragma once

#include <cstdint>
#include <functional>
#include <string_view>
#include <vector>

#include "anymetal/tensor.h"

namespace anymetal::tensor {

/// What an element-wise kernel does at each index of a shape: it loads, computes, and only then stores. A stored view
/// is the same as a loaded one or apart from it, and apart from the other stored ones.
class Formula {
 public:
  /// The index of the term that gives a value.
  using Id = std::uint32_t;

  struct Term {
    enum class Kind : std::uint8_t { Load, Constant, Call };

    Kind kind;
    DType dtype;
    std::uint64_t data = 0;          ///< The index of a load's input, or a constant's bits.
    std::string_view function = {};  ///< Its text outlives the formula.
    std::vector<Id> arguments = {};
  };
  struct Store {
    Tensor tensor;
    Id value;
  };

  explicit Formula(Shape shape) : shape_(std::move(shape)) {}

  /// Broadcasts the tensor. A view that was loaded before is not loaded again.
  Id load(const Tensor& tensor);
  Id constant(DType dtype, std::uint64_t bits);
  Id call(std::string_view function, DType dtype, std::vector<Id> arguments);
  /// The value has the tensor's type. It replaces an earlier store to the same view.
  void store(const Tensor& tensor, Id value);

  /// Adds the terms of `other`, with `load` giving each of its inputs. Returns the value of each of its stores.
  std::vector<Id> splice(const Formula& other, const std::function<Id(const Tensor&)>& load);

  /// With only the stores that `keep` accepts, and the terms and inputs that they need.
  Formula pruned(const std::function<bool(const Tensor&)>& keep) const;

  const Shape& shape() const { return shape_; }
  const std::vector<Tensor>& inputs() const { return inputs_; }
  const std::vector<Term>& terms() const { return terms_; }
  const std::vector<Store>& stores() const { return stores_; }

 private:
  Id add(Term term);

  Shape shape_;
  std::vector<Tensor> inputs_;
  std::vector<Term> terms_;
  std::vector<Store> stores_;
};

}  // namespace anymetal::tensor
