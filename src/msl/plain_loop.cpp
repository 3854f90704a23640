#include "msl/plain_loop.h"

#include <algorithm>

namespace anymetal::msl {
namespace {

/// For `name` or `name.member.member` from token `i` on.
std::optional<PlainLoop::Bound> bound_at(const Tokens& tokens, std::size_t i, const KernelInfo& info) {
  const auto parameter = std::ranges::find(info.buffers, tokens[i].text, &ParameterInfo::name);
  if (parameter == info.buffers.end() || parameter->space != AddressSpace::Constant || !parameter->is_reference) {
    return std::nullopt;
  }
  const TypeLayout* type = &parameter->type;
  std::size_t offset = 0;
  for (; type->kind == TypeLayout::Kind::Struct && tokens.is(i + 1, "."); i += 2) {
    const auto field = std::ranges::find(type->fields, tokens[i + 2].text, &FieldLayout::name);
    if (field == type->fields.end()) return std::nullopt;
    offset += field->offset;
    type = &field->type;
  }
  const bool is_number = type->kind == TypeLayout::Kind::Scalar ||
                         (type->kind == TypeLayout::Kind::Vector && tokens.is(i + 1, ".") && tokens.is(i + 2, "x"));
  if (!is_number || is_floating(type->scalar) || size_of(type->scalar) < 4) return std::nullopt;
  return PlainLoop::Bound{static_cast<std::size_t>(parameter - info.buffers.begin()), offset, type->scalar};
}

std::optional<PlainLoop::Bound> find_bound(const Tokens& tokens, Range body, const std::string& position,
                                           const KernelInfo& info) {
  for (std::size_t i = body.begin; i < body.end; ++i) {
    if (!tokens.is(i, position)) continue;
    const std::size_t comparison = tokens.is(i + 1, ".") && tokens.is(i + 2, "x") ? i + 3 : i + 1;
    if (!tokens.is(comparison, {"<", ">="})) continue;
    if (const auto bound = bound_at(tokens, comparison + 1, info)) return bound;
  }
  return std::nullopt;
}

}  // namespace

PlainLoop plain_loop_of(const Tokens& tokens, const Kernel& kernel, const KernelInfo& info) {
  PlainLoop loop{.ignores_groups = true};
  for (const Kernel::Argument& argument : kernel.arguments) {
    if (argument.built_in == "thread_position_in_grid") {
      loop.bound = find_bound(tokens, kernel.body, argument.name, info);
    } else if (argument.source == Kernel::Argument::Source::BuiltIn && argument.built_in != "threads_per_grid") {
      loop.ignores_groups = false;
    }
  }
  return loop;
}

}  // namespace anymetal::msl
