#include "msl/type_resolver.h"

#include <algorithm>
#include <limits>

#include "msl/constant_expression.h"
#include "msl/layouts.h"
#include "msl/vocabulary.h"
#include "support/arithmetic.h"

namespace anymetal::msl {
namespace {

using Kind = Declaration::Kind;
using Indirection = Type::Indirection;

constexpr int max_depth = 24;
constexpr int max_layout_depth = 64;
constexpr std::size_t steps_per_lookup = 64;

std::string qualify(std::span<const std::string> scope, const std::string& name) {
  std::string qualified;
  for (const std::string& part : scope) qualified += part.empty() ? "" : part + "::";
  return qualified + name;
}

std::string last_part(const std::string& name) {
  return name.substr(name.find_last_of(':') + 1);
}

bool is_opaque(const Type& type) {
  return type.layout.kind == TypeLayout::Kind::Opaque || type.indirection != Indirection::None;
}

}  // namespace

TypeResolver::TypeResolver(const Tokens& tokens, std::span<const Declaration> declarations) : tokens_(tokens) {
  for (const Declaration& declaration : declarations) {
    const auto add = [&](const std::string& name) {
      const std::string& qualified = by_qualified_name_.emplace(qualify(declaration.scope, name), &declaration)->first;
      tokens.spend(declaration.head, steps_per_lookup + declaration.scope.size() + qualified.size());
      if (qualified.find(':') != std::string::npos) by_last_part_.insert({last_part(name), {qualified, &declaration}});
    };
    const bool is_forward = declaration.kind == Kind::Record && !declaration.body;
    if (is_forward || declaration.kind == Kind::Function || declaration.kind == Kind::Instantiation) continue;
    std::ranges::for_each(declaration.names(), add);
    if (declaration.kind != Kind::Enumeration || !declaration.body) continue;
    for (const Range enumerator : tokens.split(*declaration.body)) {
      add(tokens[enumerator.begin].text);
      add(declaration.name + "::" + tokens[enumerator.begin].text);
    }
  }
}

const Declaration* TypeResolver::look_up(const std::string& name, const Context& context) const {
  if (context.depth > max_depth) return nullptr;
  for (std::size_t length = context.scope.size() + 1; length-- > 0;) {
    const std::string qualified = qualify(std::span(context.scope).first(length), name);
    const auto [first, last] = by_qualified_name_.equal_range(qualified);
    tokens_.spend(place_, steps_per_lookup + 4 * (length + std::distance(first, last)) + qualified.size() / 4);
    if (first == last) continue;
    const auto specialises = [](const auto& entry) { return entry.second->template_arguments.has_value(); };
    if (std::any_of(first, last, specialises)) return nullptr;
    // In `typedef struct S S; struct S {...};` the struct is the one that says something.
    const auto definition = std::find_if(first, last, [](const auto& entry) { return entry.second->body.has_value(); });
    return (definition != last ? definition : first)->second;
  }
  // It may have come through a using-directive.
  const Declaration* only = nullptr;
  const std::string ending = "::" + name;
  const std::string last = last_part(name);
  for (auto entry = by_last_part_.lower_bound(last); entry != by_last_part_.end() && entry->first == last; ++entry) {
    const auto& [qualified, declaration] = entry->second;
    tokens_.spend(place_, 4 + ending.size() / 16);
    if (!qualified.ends_with(ending)) continue;
    if (only != nullptr) return nullptr;
    only = declaration;
  }
  return only;
}

void TypeResolver::pay_for_copy(const TypeLayout& layout, int depth) const {
  if (depth > max_layout_depth) tokens_.refuse(place_, "types are nested too deeply");
  tokens_.spend(place_, (sizeof(FieldLayout) + layout.name.size()) / 4);
  for (const FieldLayout& field : layout.fields) {
    tokens_.spend(place_, field.name.size() / 4);
    pay_for_copy(field.type, depth + 1);
  }
}

void TypeResolver::pay_for_copy(const Context& context) const {
  for (const std::string& name : context.scope) tokens_.spend(place_, 4 + name.size() / 4);
  for (const auto& [name, meaning] : context.locals) {
    tokens_.spend(place_, steps_per_lookup + name.size() / 4);
    if (const auto* type = std::get_if<Type>(&meaning)) pay_for_copy(type->layout);
  }
}

TypeLayout TypeResolver::with_extents(TypeLayout layout, const Declarator& declarator, const Context& context) const {
  for (auto extent = declarator.extents.rbegin(); extent != declarator.extents.rend(); ++extent) {
    layout = array_layout(std::move(layout), evaluate(*extent, context));
    pay_for_copy(layout);
  }
  return layout;
}

Type TypeResolver::type_of(const Declarator& declarator, const Context& context) const {
  if (declarator.is_irregular) return {opaque_layout(declarator.name)};
  Type type = resolve(declarator.type, context);
  type.layout = with_extents(std::move(type.layout), declarator, context);
  if (declarator.is_array_reference) type.indirection = Indirection::Reference;
  return type;
}

Type TypeResolver::resolve(Range range, const Context& context) const {
  std::string name;
  std::optional<Range> arguments;
  bool understood = true;
  bool is_const = false;
  std::optional<AddressSpace> space;
  std::size_t i = range.begin;
  for (; i < range.end && !tokens_.is(i, {"*", "&"}); i = tokens_.next(i)) {
    is_const = is_const || tokens_.is(i, {"const", "constant"});
    if (tokens_.is(i, "device")) space = AddressSpace::Device;
    if (tokens_.is(i, "constant")) space = AddressSpace::Constant;
    if (tokens_.is(i, "threadgroup")) space = AddressSpace::Threadgroup;
    if (tokens_.is_attribute(i) || is_qualifier(tokens_[i].text)) continue;
    if (tokens_.is(i, "alignas")) {
      ++i;
    } else if (tokens_.is(i, "<") && !arguments) {
      arguments = tokens_.inside(i);
    } else {
      understood = understood && !arguments && (tokens_.is_word(i) || tokens_.is(i, "::"));
      name += (tokens_.is_word(i) && !name.empty() && !name.ends_with(':') ? " " : "") + tokens_[i].text;
    }
  }

  place_ = range.begin;
  Type type = understood ? resolve_name(name, arguments, context) : Type{};
  pay_for_copy(type.layout);
  if (type.layout.name.empty()) type.layout.name = name;
  if (type.indirection == Indirection::None) {
    type.is_const = type.is_const || is_const;
    if (space) type.space = space;
  }
  for (; i < range.end; i = tokens_.next(i)) {
    if (!tokens_.is(i, {"*", "&"})) continue;
    if (type.indirection != Indirection::None) {
      const std::size_t own = tokens_.find({range.begin, i}, {"*", "&"}) + 1;
      const Type outer = resolve({own <= i ? own : range.begin, i}, {.depth = max_depth + 1});
      type = {opaque_layout(type.layout.name + "*"), outer.is_const, outer.space};
    }
    type.indirection = tokens_.is(i, "*") ? Indirection::Pointer : Indirection::Reference;
  }
  return type;
}

Type TypeResolver::resolve_name(const std::string& name, std::optional<Range> arguments, const Context& context) const {
  if (const auto local = context.locals.find(name); local != context.locals.end()) {
    const Type* type = std::get_if<Type>(&local->second);
    return type != nullptr && !arguments ? *type : Type{};
  }
  if (const Declaration* declaration = look_up(name.starts_with("::") ? name.substr(2) : name, context)) {
    const Context inside = instantiate(*declaration, arguments.value_or(Range{}), context);
    Type type = declared_type(*declaration, last_part(name), inside);
    if (declaration->kind != Kind::Record || !declaration->template_parameters) return type;
    std::string list;
    for (const Range parameter : tokens_.split(*declaration->template_parameters)) {
      const std::size_t parameter_name = tokens_.find(parameter, {"="}) - 1;
      const Context::Meaning& meaning = inside.locals.at(tokens_[parameter_name].text);
      list += list.empty() ? "" : ", ";
      if (const auto* argument = std::get_if<Type>(&meaning)) list += argument->layout.name;
      if (const auto* argument = std::get_if<std::int64_t>(&meaning)) list += std::to_string(*argument);
    }
    type.layout.name += "<" + list + ">";
    return type;
  }
  const std::string_view bare = std::string_view(name).substr(name.starts_with("metal::") ? 7 : 0);
  return {arguments ? resolve_library_template(bare, *arguments, context) : built_in_layout(bare)};
}

TypeLayout TypeResolver::resolve_library_template(std::string_view name, Range arguments,
                                                  const Context& context) const {
  const std::vector<Range> parts = tokens_.split(arguments);
  if (parts.empty()) return {};
  const Type element = resolve(parts[0], context);
  if (is_opaque(element)) return {};
  if (name == "atomic") return built_in_layout("atomic_" + std::string(msl_name_of(element.layout.scalar)));
  if (name == "matrix" && parts.size() > 1) {
    return matrix_layout(element.layout, evaluate(parts[1], context), evaluate(parts.back(), context));
  }
  if (parts.size() != 2) return {};
  const auto count = evaluate(parts[1], context);
  if (name == "vec" || name == "packed_vec") return vector_layout(element.layout, count, name != "vec");
  return name == "array" ? array_layout(element.layout, count) : TypeLayout{};
}

Type TypeResolver::declared_type(const Declaration& declaration, const std::string& name,
                                 const Context& context) const {
  tokens_.spend(declaration.head, declaration.declarators.size() * (1 + name.size() / 16));
  const auto declarator = std::ranges::find(declaration.declarators, name, &Declarator::name);
  const bool has_declarator = declarator != declaration.declarators.end();
  if (declaration.kind == Kind::Alias || declaration.kind == Kind::Variable) {
    return has_declarator ? type_of(*declarator, context) : Type{};
  }
  if (!declaration.body || (has_declarator && tokens_.is(declarator->name_token - 1, {"*", "&"}))) return {};

  TypeLayout layout;
  if (declaration.kind == Kind::Record) {
    layout = record_layout(declaration, context);
  } else {
    const Range head = {declaration.head, declaration.body->begin - 1};
    const std::size_t colon = tokens_.find(head, {":"});
    layout = colon == head.end ? built_in_layout("int") : resolve({colon + 1, head.end}, context).layout;
  }
  layout.name = declaration.name.empty() ? name : declaration.name;
  return {has_declarator ? with_extents(std::move(layout), *declarator, context) : std::move(layout)};
}

bool TypeResolver::apply_alignas(Range range, const Context& context, std::size_t& alignment) const {
  if (tokens_.contains(range, {"__attribute__", "gnu"})) return false;
  const std::size_t word = tokens_.find(range, {"alignas"});
  if (word == range.end) return true;
  const Range operand = tokens_.inside(word + 1);
  const Type type = resolve(operand, context);
  const auto value = is_opaque(type) ? evaluate(operand, context) : static_cast<std::int64_t>(type.layout.alignment);
  if (!value || *value < 0 || *value > 4096) return false;
  alignment = std::max(alignment, static_cast<std::size_t>(*value));
  return true;
}

TypeLayout TypeResolver::record_layout(const Declaration& record, Context context) const {
  pay_for_copy(context);
  const Range head = {record.head, record.body->begin - 1};
  const Range tail = {record.body->end, record.tokens.end};
  TypeLayout layout{.kind = TypeLayout::Kind::Struct};
  if (tokens_.find(head, {":", "union", "class"}) != head.end || tokens_.contains(tail, {"__attribute__"}) ||
      tokens_.contains(*record.body, {"private", "protected"}) || !apply_alignas(head, context, layout.alignment)) {
    return {};
  }
  for (const Declaration& member : record.members) {
    if (member.kind == Kind::Function || member.kind == Kind::Other) continue;
    if (member.names().empty() && member.kind == Kind::Record) return {};
    if (member.body && !member.name.empty()) context.locals[member.name] = declared_type(member, member.name, context);
    if (member.kind == Kind::Enumeration && member.body) {
      for (const Range enumerator : tokens_.split(*member.body)) {
        const std::string& name = tokens_[enumerator.begin].text;
        context.locals[name] = declared_value(member, name, context);
      }
    }
    for (const Declarator& declarator : member.declarators) {
      if (tokens_.find(member.tokens, {"static"}) != member.tokens.end) {
        context.locals[declarator.name] = declared_value(member, declarator.name, context);
        continue;
      }
      Type type = declared_type(member, declarator.name, context);
      if (tokens_.is(member.head, {"typedef", "using"})) {
        context.locals[declarator.name] = std::move(type);
        continue;
      }
      if (type.indirection == Indirection::Pointer && declarator.extents.empty() && !declarator.is_irregular) {
        // An argument buffer holds addresses.
        const std::string name = type.layout.name + "*";
        type = {built_in_layout("ulong")};
        type.layout.name = name;
      }
      std::size_t alignment = type.layout.alignment;
      if (is_opaque(type) || !apply_alignas(member.tokens, context, alignment)) return {};
      const std::size_t offset = round_up(layout.size, alignment);
      layout.size = offset + type.layout.size;
      if (layout.size > max_layout_size) return {};
      layout.alignment = std::max(layout.alignment, alignment);
      layout.fields.push_back({declarator.name, offset, std::move(type.layout)});
    }
  }
  layout.size = round_up(std::max<std::size_t>(layout.size, 1), layout.alignment);
  pay_for_copy(layout);
  return layout;
}

Context::Meaning TypeResolver::declared_value(const Declaration& declaration, const std::string& name,
                                              Context context) const {
  pay_for_copy(context);
  std::optional<std::int64_t> value = -1;
  if (declaration.kind == Kind::Enumeration && declaration.body) {
    for (const Range enumerator : tokens_.split(*declaration.body)) {
      if (tokens_.is(enumerator.begin + 1, "=")) {
        value = evaluate({enumerator.begin + 2, enumerator.end}, context);
      } else if (value) {
        value = *value < std::numeric_limits<std::int64_t>::max() ? std::optional(*value + 1) : std::nullopt;
      }
      tokens_.spend(enumerator.begin, steps_per_lookup);
      Context::Meaning& meaning = context.locals[tokens_[enumerator.begin].text];
      meaning = value ? Context::Meaning(*value) : Context::Meaning();
      if (tokens_.is(enumerator.begin, name)) return meaning;
    }
  }
  tokens_.spend(declaration.head, declaration.declarators.size() * (1 + name.size() / 16));
  const auto declarator = std::ranges::find(declaration.declarators, name, &Declarator::name);
  if (declarator == declaration.declarators.end()) return {};
  value = evaluate(declarator->initializer, context);
  return value ? Context::Meaning(*value) : Context::Meaning();
}

std::optional<std::int64_t> TypeResolver::evaluate(Range expression, const Context& context) const {
  return evaluate_constant(tokens_, expression, [&](Range operand) -> std::optional<std::int64_t> {
    if (tokens_.is(operand.begin, "sizeof")) {
      const Type type = resolve(tokens_.inside(operand.begin + 1), context);
      return is_opaque(type) ? std::nullopt : std::optional(static_cast<std::int64_t>(type.layout.size));
    }
    const std::string name = tokens_.spell(operand);
    Context::Meaning meaning;
    if (const auto local = context.locals.find(name); local != context.locals.end()) {
      if (const auto* number = std::get_if<std::int64_t>(&local->second)) meaning = *number;
    } else if (const Declaration* declaration = look_up(name, context)) {
      meaning = declared_value(*declaration, last_part(name), instantiate(*declaration, {}, context));
    }
    const auto* value = std::get_if<std::int64_t>(&meaning);
    return value != nullptr ? std::optional(*value) : std::nullopt;
  });
}

Context TypeResolver::instantiate(const Declaration& declaration, Range arguments, const Context& caller) const {
  Context inside{.scope = declaration.scope, .depth = caller.depth + 1};
  pay_for_copy(inside);
  const std::vector<Range> given = tokens_.split(arguments);
  std::size_t position = 0;
  for (const Range parameter : tokens_.split(declaration.template_parameters.value_or(Range{}))) {
    const std::size_t equals = tokens_.find(parameter, {"="});
    const bool is_given = position < given.size();
    const Range argument = is_given ? given[position++] : Range{equals + 1, parameter.end};
    const Context& written_in = is_given ? caller : inside;

    Context::Meaning meaning;
    if (tokens_.is(parameter.begin, {"typename", "class"})) {
      if (!argument.empty()) meaning = resolve(argument, written_in);
    } else if (const auto value = evaluate(argument, written_in)) {
      meaning = *value;
    }
    inside.locals[tokens_[equals - 1].text] = std::move(meaning);
  }
  return inside;
}

}  // namespace anymetal::msl
