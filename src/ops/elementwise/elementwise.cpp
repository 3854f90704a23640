#include "anymetal/ops/elementwise.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "ops/elementwise/formulas.h"
#include "support/fail.h"

namespace anymetal {
namespace {

using tensor::Formula;

/// Which types an op takes, and what it makes of them.
enum class Typing : std::uint8_t {
  Any,        ///< The common type.
  Numbers,    ///< The common type, which is not bool.
  Bits,       ///< The common type, which is not floating.
  Floating,   ///< The common type if it is floating, and else float32.
  Predicate,  ///< Computes in the common type, and gives bool.
  Logical,    ///< Computes in bool.
  Selection,  ///< The first input is bool, and the others give the type.
};

struct Op {
  std::string_view name;  ///< functions.metal has `op_<name>`.
  std::size_t inputs;
  Typing typing;
};

// clang-format off
constexpr auto known_ops = [] { using enum Typing; return std::to_array<Op>({
    {"add", 2, Any}, {"subtract", 2, Numbers}, {"multiply", 2, Any}, {"divide", 2, Floating}, {"power", 2, Numbers},
    {"floor_divide", 2, Numbers}, {"remainder", 2, Numbers}, {"truncate_divide", 2, Numbers},
    {"minimum", 2, Any}, {"maximum", 2, Any}, {"clip", 3, Any}, {"where", 3, Selection},

    {"abs", 1, Any}, {"negative", 1, Numbers}, {"sign", 1, Numbers}, {"square", 1, Numbers}, {"relu", 1, Any},
    {"ceil", 1, Any}, {"floor", 1, Any}, {"trunc", 1, Any}, {"round", 1, Any}, {"round_away", 1, Any},

    {"exp", 1, Floating}, {"log", 1, Floating}, {"sqrt", 1, Floating}, {"rsqrt", 1, Floating},
    {"reciprocal", 1, Floating}, {"erf", 1, Floating}, {"sigmoid", 1, Floating}, {"silu", 1, Floating},
    {"hardswish", 1, Floating}, {"gelu", 1, Floating}, {"gelu_tanh", 1, Floating}, {"leaky_relu", 2, Floating},
    {"sin", 1, Floating}, {"cos", 1, Floating}, {"tan", 1, Floating},
    {"arcsin", 1, Floating}, {"arccos", 1, Floating}, {"arctan", 1, Floating},
    {"sinh", 1, Floating}, {"cosh", 1, Floating}, {"tanh", 1, Floating},
    {"arcsinh", 1, Floating}, {"arccosh", 1, Floating}, {"arctanh", 1, Floating},

    {"less", 2, Predicate}, {"less_equal", 2, Predicate}, {"greater", 2, Predicate}, {"greater_equal", 2, Predicate},
    {"equal", 2, Predicate}, {"not_equal", 2, Predicate}, {"isnan", 1, Predicate}, {"isinf", 1, Predicate},
    {"logical_not", 1, Logical}, {"logical_and", 2, Logical}, {"logical_or", 2, Logical},
    {"invert", 1, Bits}, {"bitwise_and", 2, Bits}, {"bitwise_or", 2, Bits}, {"bitwise_xor", 2, Bits},
}); }();
// clang-format on

const Op& find_op(std::string_view name, std::size_t inputs) {
  const auto* op = std::find_if(known_ops.begin(), known_ops.end(), [&](const Op& each) { return each.name == name; });
  if (op == known_ops.end()) fail<ArgumentError>("there is no element-wise op '{}'; elementwise_ops lists them", name);
  if (op->inputs != inputs) fail<ArgumentError>("{}: it takes {} inputs, but got {}", name, op->inputs, inputs);
  return *op;
}

template <class Test>
bool number_is(const Input& input, Test test) {
  const auto passes = [&]<class T>(const T& held) {
    if constexpr (std::is_arithmetic_v<T>) return static_cast<bool>(test(+held));
    return false;
  };
  return input.number() != nullptr && std::visit(passes, input.number()->data());
}

/// A number changes the type of the tensors only to reach its own kind.
DType common_type(const ops::Checks& checks, std::span<const Input> inputs, Typing typing) {
  std::vector<DType> dtypes;
  for (const Input& input : inputs) {
    if (input.tensor() != nullptr) dtypes.push_back(input.tensor()->dtype());
  }
  if (typing == Typing::Floating && std::ranges::none_of(dtypes, is_floating)) return DType::Float32;
  DType dtype = checks.promote(std::move(dtypes));
  for (const Input& input : inputs) {
    const Value* number = input.number();
    if (number == nullptr || is_floating(dtype) || std::holds_alternative<bool>(number->data())) continue;
    if (std::holds_alternative<double>(number->data())) dtype = DType::Float32;
    if (dtype == DType::Bool) dtype = DType::Int32;
  }
  if (typing == Typing::Numbers && dtype == DType::Bool) checks.refuse("it does not take bool; convert it with astype");
  if (typing == Typing::Bits && is_floating(dtype))
    checks.refuse(fmt::format("it takes integers and bool, not {}", name_of(dtype)));
  return dtype;
}

/// -1 or 1 for an integer that is below or above every value of an integer type, and else 0.
int side_of_range(const Input& input, DType dtype) {
  if (is_floating(dtype) || dtype == DType::Bool) return 0;
  const std::uint64_t highest = ~std::uint64_t{0} >> (64 - 8 * size_of(dtype) + (is_signed_integer(dtype) ? 1 : 0));
  const std::int64_t lowest = is_signed_integer(dtype) ? -static_cast<std::int64_t>(highest) - 1 : 0;
  if (number_is(input, [&](auto x) { return x < 0 && static_cast<std::int64_t>(x) < lowest; })) return -1;
  return number_is(input, [&](auto x) { return x > 0 && static_cast<std::uint64_t>(x) > highest; }) ? 1 : 0;
}

/// Comparing integers with a floating number would round them to float32, so this finds an integer that gives the same
/// answers, or NaN for an equality that never holds.
Input integer_bound(std::string_view comparison, double number, bool is_on_the_right) {
  const bool rounds_up = (comparison == "less" || comparison == "greater_equal") == is_on_the_right;
  const double bound = rounds_up ? std::ceil(number) : std::floor(number);
  if (bound != number && (comparison == "equal" || comparison == "not_equal")) return std::nan("");
  if (bound >= -0x1p63 && bound < 0) return static_cast<std::int64_t>(bound);
  if (bound >= 0 && bound < 0x1p64) return static_cast<std::uint64_t>(bound);
  return bound * HUGE_VAL;
}

Formula::Id build(const ops::Checks& checks, Formula& formula, const Op& op, std::span<const Input> inputs) {
  for (std::size_t i = 0; op.typing == Typing::Predicate && op.inputs == 2 && i < 2; ++i) {
    const auto* number = inputs[i].number() != nullptr ? std::get_if<double>(&inputs[i].number()->data()) : nullptr;
    if (number == nullptr || !std::isfinite(*number) || is_floating(inputs[1 - i].tensor()->dtype())) continue;
    std::array exact{inputs[0], inputs[1]};
    exact[i] = integer_bound(op.name, *number, i == 1);
    return build(checks, formula, op, exact);
  }
  const std::size_t truths = op.typing == Typing::Logical ? inputs.size() : op.typing == Typing::Selection ? 1 : 0;
  const DType dtype = common_type(checks, inputs.subspan(truths), op.typing);
  if (op.name == "power" && number_is(inputs[1], [](auto x) { return static_cast<double>(x) == 2; })) {
    return formula.call("square", dtype, {ops::value_of(checks, formula, inputs[0], dtype)});
  }
  // A comparison with an integer that the type cannot hold has the same answer everywhere.
  const auto is_outside = [&](const Input& input) { return side_of_range(input, dtype) != 0; };
  const bool is_decided = op.typing == Typing::Predicate && std::ranges::any_of(inputs, is_outside);

  std::vector<Formula::Id> arguments;
  for (const Input& input : inputs) {
    if (is_decided) {
      arguments.push_back(ops::value_of(checks, formula, side_of_range(input, dtype), DType::Int32));
    } else if (arguments.size() >= truths) {
      arguments.push_back(ops::value_of(checks, formula, input, dtype));
    } else {
      const bool is_true = number_is(input, [](auto x) { return x != 0; });
      arguments.push_back(ops::value_of(checks, formula, input.tensor() != nullptr ? input : is_true, DType::Bool));
    }
  }
  return formula.call(op.name, op.typing == Typing::Predicate ? DType::Bool : dtype, std::move(arguments));
}

int kind_of(DType dtype) {
  return is_floating(dtype) ? 3 : is_signed_integer(dtype) ? 2 : dtype == DType::Bool ? 0 : 1;
}

}  // namespace

std::vector<ElementwiseInfo> elementwise_ops() {
  std::vector<ElementwiseInfo> all;
  all.reserve(known_ops.size());
  for (const Op& op : known_ops) all.push_back({op.name, op.inputs});
  return all;
}

Tensor elementwise(std::string_view name, std::span<const Input> inputs, const Out& out) {
  const Op& op = find_op(name, inputs.size());
  const auto first = std::ranges::find_if(inputs, [](const Input& input) { return input.tensor() != nullptr; });
  if (first == inputs.end()) fail<ArgumentError>("{}: at least one input must be a tensor", name);
  const ops::Checks checks(op.name, first->tensor()->device());
  Shape shape;
  for (const Input& input : inputs) {
    if (input.tensor() == nullptr) continue;
    checks.on_device(input.tensor()->device(), "tensor");
    shape = checks.broadcast(shape, input.tensor()->shape());
  }

  Formula formula(shape);
  const Formula::Id value = build(checks, formula, op, inputs);
  const DType dtype = formula.terms()[value].dtype;
  if (out) checks.writable(*out, "out", shape);
  if (out && kind_of(out->dtype()) < kind_of(dtype)) {
    checks.refuse(fmt::format("the result is {}, which 'out' cannot take as {}; convert it with astype", name_of(dtype),
                              name_of(out->dtype())));
  }
  Tensor result = out ? *out : Tensor::empty(checks.device(), std::move(shape), dtype);
  ops::emit_formula_to(result, std::move(formula), value);
  return result;
}

}  // namespace anymetal
