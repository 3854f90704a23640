#include "ops/elementwise/formulas.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "anymetal/ops/array.h"
#include "msl/module.h"
#include "ops/common/kernels.h"
#include "ops/common/tuned.h"
#include "ops/elementwise/source.h"
#include "support/once_map.h"
#include "tensor/footprint.h"

namespace anymetal::ops {
namespace {

using tensor::Formula;

Pipeline pipeline_for(const Device& device, const Formula& formula, const FormulaLayout& layout) {
  static auto* const modules = new OnceMap<std::string, Module>();  // Outlives the host's static destructors.
  const Module& module = modules->get_or_build(key_of(formula, layout), [&] {
    const SourceOptions options{.name = "<element-wise ops>"};
    return Module(std::make_shared<const msl::Module>(source_of(formula, layout), options, kernel_files()));
  });
  return device.library(module).pipeline("formula");
}

bool is_same_range(const Buffer& a, const Buffer& b) {
  return a.allocation() == b.allocation() && a.offset() == b.offset() && a.size() == b.size();
}

FormulaLayout::Step step_of(const Shape& strides) {
  using enum FormulaLayout::Step;
  return strides.empty() || strides.back() == 0 ? None : strides.back() == 1 ? One : Any;
}

/// A GPU's memory reaches its full speed only if each thread moves 16 bytes at once. The CPU's compiler sees to that.
std::int64_t run_for(const Device& device, const IndexSpace& space, std::span<const Tensor* const> tensors) {
  constexpr std::int64_t least_points = 1 << 16;  // Fewer take no longer than their launch.
  const std::int64_t points = space.points();
  // More than one piece may cut a run in two.
  if (points < least_points || points > most_threads || is_tuned_for(device, backend::Kind::Cpu)) return 1;
  std::size_t largest = 2;
  for (const Tensor* tensor : tensors) largest = std::max(largest, size_of(tensor->dtype()));
  const auto run = static_cast<std::int64_t>(tensor::vector_alignment / largest);
  for (std::size_t i = 0; i < tensors.size(); ++i) {
    const Shape& strides = space.operands()[i].strides;
    if (strides.back() == 0) continue;
    const bool is_aligned =
        tensor::misalignment_of(*tensors[i]) % (run * size_of(tensors[i]->dtype())) == 0 &&
        std::all_of(strides.begin(), strides.end() - 1, [&](std::int64_t step) { return step % run == 0; });
    if (strides.back() != 1 || !is_aligned) return 1;
  }
  return space.extents().back() % run == 0 ? run : 1;
}

void encode_kernel(const Encoder& encoder, const Formula& formula, std::span<const Buffer> buffers) {
  const std::span stored = buffers.subspan(formula.inputs().size());
  FormulaLayout layout;
  IndexSpace space(formula.shape());
  std::vector<Argument> arguments;
  arguments.reserve(buffers.size() + 1);
  std::vector<const Tensor*> tensors;
  tensors.reserve(buffers.size());
  const auto add_parameter = [&](const Tensor& tensor, const Buffer& buffer) {
    layout.parameters.push_back({tensor.dtype()});
    space.add(tensor);
    tensors.push_back(&tensor);
    arguments.emplace_back(buffer);
    return arguments.size() - 1;
  };
  for (std::size_t i = 0; i < stored.size(); ++i) add_parameter(formula.stores()[i].tensor, stored[i]);
  // Work in place uses one pointer, because a compiler that finds two overlapping falls back to a scalar loop.
  for (std::size_t i = 0; i < formula.inputs().size(); ++i) {
    const Tensor& input = formula.inputs()[i];
    std::size_t store = 0;
    while (store < stored.size() &&
           !(is_same_range(stored[store], buffers[i]) && layout.parameters[store].dtype == input.dtype()))
      ++store;
    layout.parameter_of_input.push_back(store < stored.size() ? store : add_parameter(input, buffers[i]));
  }

  space.simplify(0);
  layout.rank = std::min<std::size_t>(space.extents().size(), walk_axes);
  for (std::size_t i = 0; i < layout.parameters.size(); ++i) {
    layout.parameters[i].step = step_of(space.operands()[i].strides);
  }
  layout.run = run_for(encoder.device(), space, tensors);
  const Pipeline pipeline = pipeline_for(encoder.device(), formula, layout);
  arguments.emplace_back();
  space.for_each_piece(most_threads, [&](const IndexSpace& piece) {
    arguments.back() = arguments_of(formula, layout, piece);
    encoder.dispatch(pipeline, arguments, {.threads = threads_of(layout, piece)});
  });
}

}  // namespace

Formula::Id convert(Formula& formula, Formula::Id value, DType dtype) {
  const DType from = formula.terms()[value].dtype;
  if (from == dtype) return value;
  if (dtype == DType::Bool) return formula.call("nonzero", dtype, {value});
  if (is_floating(from) && !is_floating(dtype)) return formula.call("to_integer", dtype, {value});
  if (!is_floating(from) && is_floating(dtype) && dtype != DType::Float32) {
    value = convert(formula, value, DType::Float32);
  }
  return formula.call("identity", dtype, {value});
}

Formula::Id value_of(const Checks& checks, Formula& formula, const Input& input, DType dtype) {
  if (const Tensor* tensor = input.tensor()) return convert(formula, formula.load(*tensor), dtype);
  const TypeLayout type{
      .kind = TypeLayout::Kind::Scalar, .name = std::string(name_of(dtype)), .size = size_of(dtype), .scalar = dtype};
  std::uint64_t bits = 0;
  try {
    input.number()->encode(type, "number", std::as_writable_bytes(std::span(&bits, 1)).first(type.size));
  } catch (const ArgumentError& error) {
    checks.refuse(fmt::format("a number must fit the type of the tensors beside it: {}", error.what()));
  }
  return formula.constant(dtype, bits);
}

bool fits_one_kernel(const Formula& formula) {
  // Metal has 31 buffer slots. The arguments of such a kernel stay below the limit for inline bytes.
  constexpr std::size_t most_buffers = 30;
  constexpr std::size_t most_terms = 192;
  return formula.inputs().size() + formula.stores().size() <= most_buffers && formula.terms().size() <= most_terms;
}

bool is_cheap(const Formula& formula) {
  constexpr auto cheap = std::to_array<std::string_view>(
      {"identity",      "nonzero", "add",       "subtract",    "multiply",    "negative",  "square",     "abs",
       "relu",          "minimum", "maximum",   "clip",        "where",       "less",      "less_equal", "greater",
       "greater_equal", "equal",   "not_equal", "logical_not", "logical_and", "logical_or"});
  return std::ranges::all_of(formula.terms(), [&](const Formula::Term& term) {
    return term.kind != Formula::Term::Kind::Call || std::ranges::find(cheap, term.function) != cheap.end();
  });
}

tensor::Node node_of(Formula formula) {
  tensor::Node node{.name = "element-wise op", .formula = std::make_shared<const Formula>(std::move(formula))};
  node.operands.reserve(node.formula->inputs().size() + node.formula->stores().size());
  for (const Tensor& input : node.formula->inputs()) node.operands.push_back({input, Access::Read});
  for (const Formula::Store& store : node.formula->stores()) node.operands.push_back({store.tensor, Access::ReadWrite});
  node.encode_with = [shared = node.formula](const Encoder& encoder, std::span<const Buffer> buffers) {
    if (is_tuned_for(encoder.device(), backend::Kind::Cpu) && encode_cpu_add(encoder, *shared, buffers)) return;
    encode_kernel(encoder, *shared, buffers);
  };
  return node;
}

void emit_formula(Formula formula) {
  const Tensor& stored = formula.stores().front().tensor;
  if (stored.size() == 0) return;
  const Device device = stored.device();
  tensor::emit(device, node_of(std::move(formula)));
}

void emit_formula_to(const Tensor& out, Formula formula, Formula::Id value) {
  const bool is_direct =
      std::ranges::all_of(formula.inputs(), [&](const Tensor& input) { return tensor::is_same_or_apart(input, out); });
  const Tensor target = is_direct ? out : Tensor::empty(out.device(), out.shape(), out.dtype());
  formula.store(target, convert(formula, value, out.dtype()));
  emit_formula(std::move(formula));
  if (!is_direct) assign(out, target);
}

}  // namespace anymetal::ops
