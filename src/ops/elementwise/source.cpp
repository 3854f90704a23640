#include "ops/elementwise/source.h"

#include <fmt/core.h>

#include <algorithm>

#include "ops/common/kernels.h"

namespace anymetal::ops {
namespace {

using tensor::Formula;
using Kind = Formula::Term::Kind;
using Step = FormulaLayout::Step;

/// Any byte but 0 counts as true, which a `bool` could not hold.
std::string_view stored_type(DType dtype) {
  return dtype == DType::Bool ? "uchar" : msl_name_of(dtype);
}

/// A formula that only moves bits shares its kernel with those for other types of the same sizes.
DType type_in_kernel(const Formula& formula, DType dtype) {
  const bool computes = std::ranges::find(formula.terms(), Kind::Call, &Formula::Term::kind) != formula.terms().end();
  return computes ? dtype : unsigned_of_size(size_of(dtype));
}

std::size_t count_constants(const Formula& formula) {
  return static_cast<std::size_t>(std::ranges::count(formula.terms(), Kind::Constant, &Formula::Term::kind));
}

std::string constant_text(DType dtype, std::size_t index) {
  std::string bits = fmt::format("arguments.constants[{}]", index);
  if (!is_floating(dtype)) return bits;
  return fmt::format("as_type<{}>({}({}))", msl_name_of(dtype), size_of(dtype) == 2 ? "ushort" : "uint", bits);
}

std::string call_text(const Formula& formula, const Formula::Term& term) {
  std::string arguments;
  for (const Formula::Id id : term.arguments) {
    const std::string value = fmt::format("v{}", id);
    arguments +=
        (arguments.empty() ? "" : ", ") + (is_floating(formula.terms()[id].dtype) ? "float(" + value + ")" : value);
  }
  const std::string result = term.function == "to_integer" ? fmt::format("<{}>", msl_name_of(term.dtype)) : "";
  return fmt::format("op_{}{}({})", term.function, result, arguments);
}

std::string signature_text(const Formula& formula, const FormulaLayout& layout) {
  const std::size_t count = layout.parameters.size();
  // No array may be empty, so each has an element to spare.
  std::string text = fmt::format(
      "struct Arguments {{\n  long origins[{0}];\n  long strides[{1}][{0}];\n  ulong extents[{1}];\n"
      "  ulong constants[{2}];\n}};\n\nkernel void formula(",
      count, layout.rank + 1, count_constants(formula) + 1);
  for (std::size_t i = 0; i < count; ++i) {
    text += fmt::format("{}device {}* p{}, ", i < formula.stores().size() ? "" : "const ",
                        stored_type(type_in_kernel(formula, layout.parameters[i].dtype)), i);
  }
  return text + "constant Arguments& arguments, uint3 position [[thread_position_in_grid]]) {\n";
}

/// Axes count from the innermost. The grid has the first two, and all the others share its third.
std::string addressing_text(const FormulaLayout& layout) {
  std::string text = "  const uint i0 = position.x, i1 = position.y;\n  uint rest = position.z;\n";
  for (std::size_t axis = 2; axis + 1 < layout.rank; ++axis) {
    text += fmt::format("  const uint i{0} = rest % uint(arguments.extents[{0}]);\n", axis);
    text += fmt::format("  rest /= uint(arguments.extents[{}]);\n", axis);
  }
  if (layout.rank > 2) text += fmt::format("  const uint i{} = rest;\n", layout.rank - 1);
  for (std::size_t i = 0; i < layout.parameters.size(); ++i) {
    text += fmt::format("  p{0} += arguments.origins[{0}]", i);
    const Step step = layout.parameters[i].step;
    for (std::size_t axis = step == Step::Any ? 0 : 1; axis < layout.rank; ++axis) {
      text += fmt::format(" + long(i{0}) * arguments.strides[{0}][{1}]", axis, i);
    }
    text += step == Step::One ? fmt::format(" + long(i0) * {};\n", layout.run) : ";\n";
  }
  return text;
}

std::string terms_text(const Formula& formula, const FormulaLayout& layout, std::span<const std::string> elements) {
  std::string text;
  std::size_t constants = 0;
  for (std::size_t id = 0; id < formula.terms().size(); ++id) {
    const Formula::Term& term = formula.terms()[id];
    const DType dtype = type_in_kernel(formula, term.dtype);
    const std::string value = term.kind == Kind::Load       ? elements[layout.parameter_of_input[term.data]]
                              : term.kind == Kind::Constant ? constant_text(dtype, constants++)
                                                            : call_text(formula, term);
    text += fmt::format("  const {0} v{1} = {0}({2});\n", msl_name_of(dtype), id, value);
  }
  for (std::size_t i = 0; i < formula.stores().size(); ++i) {
    text += fmt::format("  {} = v{};\n", elements[i], formula.stores()[i].value);
  }
  return text;
}

}  // namespace

std::string key_of(const Formula& formula, const FormulaLayout& layout) {
  std::string key;
  const auto add = [&](auto... numbers) { (key.push_back(static_cast<char>(numbers)), ...); };
  add(layout.rank, layout.run, layout.parameters.size(), formula.stores().size());
  for (const auto& [dtype, step] : layout.parameters) add(type_in_kernel(formula, dtype), step);
  for (const Formula::Store& store : formula.stores()) add(store.value, store.value >> 8);
  for (const Formula::Term& term : formula.terms()) {
    add(term.kind, type_in_kernel(formula, term.dtype),
        term.kind == Kind::Load ? layout.parameter_of_input[term.data] : term.arguments.size());
    for (const Formula::Id id : term.arguments) add(id, id >> 8);
    key.append(term.function).push_back(';');
  }
  return key;
}

std::string source_of(const Formula& formula, const FormulaLayout& layout) {
  // Each op rounds its result, so that fusing changes no bit.
  std::string text = "#pragma METAL fp contract(off)\n#include \"elementwise/functions.metal\"\n\n";
  text += signature_text(formula, layout) + addressing_text(layout);
  // What each parameter is called, for one element.
  std::vector<std::string> elements;
  std::string stores;
  for (std::size_t i = 0; i < layout.parameters.size(); ++i) {
    const bool has_run = layout.run > 1 && layout.parameters[i].step == Step::One;
    elements.push_back(has_run ? fmt::format("r{}.of[k]", i) : fmt::format("*p{}", i));
    if (!has_run) continue;
    const std::string run =
        fmt::format("Run<{}, {}>", stored_type(type_in_kernel(formula, layout.parameters[i].dtype)), layout.run);
    const bool is_read = std::ranges::find(layout.parameter_of_input, i) != layout.parameter_of_input.end();
    text += is_read ? fmt::format("  {0} r{1} = *reinterpret_cast<const device {0}*>(p{1});\n", run, i)
                    : fmt::format("  {} r{};\n", run, i);
    if (i < formula.stores().size()) stores += fmt::format("  *reinterpret_cast<device {0}*>(p{1}) = r{1};\n", run, i);
  }
  const std::string terms = terms_text(formula, layout, elements);
  if (layout.run == 1) return text + terms + "}\n";
  return text +
         fmt::format("#pragma unroll\n  for (uint k = 0; k < {}; ++k) {{\n{}  }}\n{}}}\n", layout.run, terms, stores);
}

Argument arguments_of(const Formula& formula, const FormulaLayout& layout, const IndexSpace& piece) {
  const std::size_t last = piece.extents().size() - 1;
  std::vector<std::int64_t> words;
  words.reserve((layout.rank + 2) * (layout.parameters.size() + 1) + formula.terms().size());
  for (const IndexSpace::Operand& operand : piece.operands()) words.push_back(operand.origin);
  for (std::size_t axis = 0; axis <= layout.rank; ++axis) {
    for (const IndexSpace::Operand& operand : piece.operands()) {
      words.push_back(axis < layout.rank ? operand.strides[last - axis] : 0);
    }
  }
  for (std::size_t axis = 0; axis <= layout.rank; ++axis) {
    words.push_back(axis < layout.rank ? piece.extents()[last - axis] : 1);
  }
  for (const Formula::Term& term : formula.terms()) {
    if (term.kind == Kind::Constant) words.push_back(static_cast<std::int64_t>(term.data));
  }
  words.push_back(0);
  return Argument::bytes(std::as_bytes(std::span(words)));
}

Extent threads_of(const FormulaLayout& layout, const IndexSpace& piece) {
  const std::int64_t x = layout.rank > 0 ? piece.extents().back() : 1;
  const std::int64_t y = layout.rank > 1 ? piece.extents().end()[-2] : 1;
  return {x / layout.run, y, piece.points() / (x * y)};
}

}  // namespace anymetal::ops
