#include "msl/program.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>
#include <tuple>

#include "msl/parameter_use.h"
#include "msl/type_resolver.h"
#include "msl/vocabulary.h"

namespace anymetal::msl {
namespace {

using Kind = Declaration::Kind;
using Source = Kernel::Argument::Source;

constexpr std::int64_t max_argument_index = 30;
constexpr std::int64_t max_constant_index = 65535;

class Reflector {
 public:
  explicit Reflector(Program& program)
      : program_(program), tokens_(program.tokens), types_(program.tokens, program.declarations) {}

  void reflect() {
    for (const Declaration& declaration : program_.declarations) {
      if (declaration.is_kernel && declaration.body && is_primary_template(declaration)) {
        kernel_templates_[declaration.name].push_back(&declaration);
      }
    }
    for (const Declaration& declaration : program_.declarations) {
      if (declaration.kind == Kind::Variable) {
        add_function_constant(declaration);
      } else if (declaration.kind == Kind::Function && declaration.is_kernel && declaration.body) {
        if (!is_primary_template(declaration)) add_kernel(declaration, declaration);
      } else if (declaration.kind == Kind::Instantiation) {
        add_instantiation(declaration);
      }
    }
  }

 private:
  static bool is_primary_template(const Declaration& declaration) {
    return declaration.template_parameters && !declaration.template_parameters->empty();
  }

  std::uint32_t index_from(const Attribute& attribute, const Context& context, std::int64_t max) const {
    const auto index = types_.evaluate(attribute.arguments, context);
    if (!index) {
      tokens_.refuse(attribute.token, fmt::format("cannot work out the index in [[{}({})]]", attribute.name,
                                                  tokens_.spell(attribute.arguments)));
    }
    if (*index < 0 || *index > max) {
      tokens_.refuse(attribute.token, fmt::format("{} index {} is not between 0 and {}", attribute.name, *index, max));
    }
    return static_cast<std::uint32_t>(*index);
  }

  void add_function_constant(const Declaration& declaration) {
    const auto attribute = find_attribute(tokens_, declaration.tokens, "function_constant");
    if (!attribute) return;
    const Declarator& declarator = declaration.declarators.front();
    const Context context{.scope = declaration.scope};
    FunctionConstantInfo info{declarator.name, index_from(*attribute, context, max_constant_index),
                              types_.type_of(declarator, context).layout, tokens_.location(declarator.name_token)};
    if (declaration.declarators.size() != 1 || !declarator.initializer.empty() ||
        (info.type.kind != TypeLayout::Kind::Scalar && info.type.kind != TypeLayout::Kind::Vector)) {
      tokens_.refuse(attribute->token, "a function constant must be one scalar or vector, with no initialiser");
    }
    if (const auto [other, is_new] = constant_names_.emplace(info.index, info.name); !is_new) {
      tokens_.refuse(attribute->token, fmt::format("function constants '{}' and '{}' both have index {}", other->second,
                                                   info.name, info.index));
    }
    program_.constant_infos.push_back(std::move(info));
    program_.constants.push_back(&declaration);
  }

  void add_instantiation(const Declaration& instantiation) {
    const Declaration* primary = nullptr;
    for (const Declaration* candidate : kernel_templates_[instantiation.name]) {
      if (candidate->scope != instantiation.scope && !tokens_.is(instantiation.name_token - 1, "::")) continue;
      if (primary != nullptr) {
        tokens_.refuse(instantiation.name_token, "overloaded kernel templates are not supported");
      }
      primary = candidate;
    }
    if (primary != nullptr) return add_kernel(instantiation, *primary);
    if (instantiation.is_kernel) {
      tokens_.refuse(instantiation.name_token, fmt::format("'{}' is not a kernel template", instantiation.name));
    }
  }

  std::string host_name(const Declaration& declaration) const {
    std::string name;
    if (const auto attribute = find_attribute(tokens_, declaration.tokens, "host_name")) {
      for (std::size_t i = attribute->arguments.begin; i < attribute->arguments.end; ++i) {
        const std::string& text = tokens_[i].text;
        if (!text.starts_with('"')) tokens_.refuse(i, "[[host_name]] takes a string");
        name += text.substr(1, text.size() - 2);
      }
      return name;
    }
    for (const std::string& part : declaration.scope) name += part.empty() ? "" : part + "::";
    name += declaration.name;
    if (declaration.template_arguments) name += "<" + tokens_.spell(*declaration.template_arguments) + ">";
    return name;
  }

  /// A limit that only a compiler could work out is left out, which refuses no launch that Metal would take.
  std::optional<std::uint32_t> thread_limit(const Declaration& declaration, const Context& context) const {
    const auto attribute = find_attribute(tokens_, declaration.tokens, "max_total_threads_per_threadgroup");
    const auto limit = attribute ? types_.evaluate(attribute->arguments, context) : std::nullopt;
    if (!limit || *limit < 1) return std::nullopt;
    return static_cast<std::uint32_t>(std::min<std::int64_t>(*limit, 1024));
  }

  /// `definition` has the parameters' names and attributes. For a template, `declaration` has its arguments.
  void add_kernel(const Declaration& declaration, const Declaration& definition) {
    KernelInfo info{host_name(declaration), tokens_.location(declaration.name_token)};
    if (!names_.insert(info.name).second) {
      tokens_.refuse(declaration.name_token, fmt::format("there is already a kernel named '{}'", info.name));
    }
    const Context outside{.scope = declaration.scope};
    const Context inside = types_.instantiate(definition, declaration.template_arguments.value_or(Range{}), outside);
    std::vector<Range> parameters = tokens_.split(*definition.parameters);
    if (tokens_.spell(*definition.parameters) == "void") parameters.clear();
    // An instantiation that repeats the parameters may leave template arguments to be deduced from them.
    const std::vector<Range> repeated = tokens_.split(declaration.parameters.value_or(Range{}));

    Kernel kernel{.declaration = &declaration, .body = *definition.body};
    kernel.max_threads = thread_limit(declaration, outside).value_or(thread_limit(definition, inside).value_or(0));
    for (std::size_t i = 0; i < parameters.size(); ++i) {
      const Declarator declarator = parse_declarator(tokens_, parameters[i]);
      Type type = types_.type_of(declarator, inside);
      if (type.layout.kind == TypeLayout::Kind::Opaque && i < repeated.size()) {
        type = types_.type_of(parse_declarator(tokens_, repeated[i]), outside);
      }
      add_parameter(parameters[i], declarator, type, inside, info, kernel);
    }
    assign_indices(kernel, Source::Buffer, info.buffers);
    assign_indices(kernel, Source::Threadgroup, info.threadgroup);
    for (ParameterInfo& parameter : info.buffers) note_use(*definition.body, parameter);
    for (const Kernel::Argument& argument : kernel.arguments) {
      if (argument.source != Source::Buffer || !argument.is_optional) continue;
      // Kernels read an absent struct of settings into values that they then leave unused.
      ParameterInfo& parameter = info.buffers[argument.position];
      if (parameter.space == AddressSpace::Constant && !parameter.may_be_indexed) parameter.always_accessed = false;
    }
    for (ParameterInfo& parameter : info.threadgroup) note_use(*definition.body, parameter);
    program_.kernel_infos.push_back(std::move(info));
    program_.kernels.push_back(std::move(kernel));
  }

  void add_parameter(Range range, const Declarator& declarator, const Type& type, const Context& context,
                     KernelInfo& info, Kernel& kernel) const {
    const auto refuse_later = [&](std::size_t token, std::string message) {
      if (!kernel.refusal) kernel.refusal = {token, std::move(message)};
    };
    const bool is_threadgroup = type.space == AddressSpace::Threadgroup;
    std::uint32_t index = unassigned;
    for (const Attribute& attribute : attributes_in(tokens_, range)) {
      if (is_built_in_argument(attribute.name)) {
        kernel.arguments.push_back(
            {.source = Source::BuiltIn, .built_in = attribute.name, .token = attribute.token, .name = declarator.name});
        return;
      }
      if (attribute.name == (is_threadgroup ? "threadgroup" : "buffer")) {
        index = index_from(attribute, context, max_argument_index);
      } else if (attribute.name == "buffer" || attribute.name == "threadgroup") {
        refuse_later(attribute.token,
                     fmt::format("[[{}]] does not match the address space of '{}'", attribute.name, declarator.name));
      } else if (attribute.name != "function_constant" && attribute.name != "maybe_unused") {
        refuse_later(attribute.token, fmt::format("[[{}]] arguments are not supported", attribute.name));
      }
    }
    if (!type.space || type.indirection == Type::Indirection::None) {
      return refuse_later(declarator.name_token,
                          fmt::format("kernel parameter '{}' must be a pointer or reference to device, constant or "
                                      "threadgroup memory, or have a built-in attribute",
                                      declarator.name));
    }
    std::vector<ParameterInfo>& list = is_threadgroup ? info.threadgroup : info.buffers;
    kernel.arguments.push_back({is_threadgroup ? Source::Threadgroup : Source::Buffer, list.size(), "",
                                declarator.name_token,
                                find_attribute(tokens_, range, "function_constant").has_value()});
    list.push_back({declarator.name, index, *type.space, !type.is_const,
                    type.indirection == Type::Indirection::Reference, type.layout});
  }

  void note_use(Range body, ParameterInfo& parameter) {
    const auto [use, is_new] = uses_.try_emplace({body.begin, parameter.name, parameter.is_reference});
    if (is_new) {
      use->second = {is_always_accessed(tokens_, body, parameter.name, parameter.is_reference),
                     !parameter.is_reference && may_be_indexed(tokens_, body, parameter.name)};
    }
    std::tie(parameter.always_accessed, parameter.may_be_indexed) = use->second;
  }

  void assign_indices(const Kernel& kernel, Source source, std::vector<ParameterInfo>& parameters) const {
    const std::string_view noun = source == Source::Buffer ? "buffer" : "threadgroup";
    const auto first_with = [&](std::uint32_t index) {
      return std::ranges::find(parameters, index, &ParameterInfo::index);
    };
    for (const Kernel::Argument& argument : kernel.arguments) {
      if (argument.source != source) continue;
      ParameterInfo& parameter = parameters[argument.position];
      if (parameter.index == unassigned) {
        std::uint32_t lowest_free = 0;
        while (first_with(lowest_free) != parameters.end()) ++lowest_free;
        parameter.index = lowest_free;
      }
      if (parameter.index > max_argument_index) {
        tokens_.refuse(argument.token,
                       fmt::format("a kernel has at most {} {} parameters", max_argument_index + 1, noun));
      }
      if (const ParameterInfo& first = *first_with(parameter.index); &first != &parameter) {
        tokens_.refuse(argument.token, fmt::format("'{}' and '{}' both have {} index {}", first.name, parameter.name,
                                                   noun, parameter.index));
      }
    }
  }

  static constexpr std::uint32_t unassigned = ~0U;

  Program& program_;
  const Tokens& tokens_;
  TypeResolver types_;
  std::set<std::string> names_;
  std::map<std::string, std::vector<const Declaration*>> kernel_templates_;
  std::map<std::uint32_t, std::string> constant_names_;
  /// By body, name and whether it is a reference. A template's instantiations share them.
  std::map<std::tuple<std::size_t, std::string, bool>, std::pair<bool, bool>> uses_;
};

}  // namespace

Program::Program(Tokens source) : tokens(std::move(source)), declarations(parse_declarations(tokens)) {
  Reflector(*this).reflect();
}

}  // namespace anymetal::msl
