#include "msl/entry_point.h"

#include <fmt/core.h>

#include <utility>

#include "msl/vocabulary.h"

namespace anymetal::msl {
namespace {

using Source = Kernel::Argument::Source;

class LayoutChecks {
 public:
  void check_parameter(const std::string& type, const ParameterInfo& parameter) {
    name_ = parameter.name;
    require(fmt::format("::msl::metal::is_const_v<::anymetal::Pointee<{}>> == {}", type, !parameter.writable));
    require(fmt::format("::msl::metal::is_reference_v<{}> == {}", type, parameter.is_reference));
    check(fmt::format("::anymetal::Pointee<{}>", type), parameter.type);
  }

  std::string take() { return std::exchange(text_, {}); }

 private:
  void require(const std::string& condition) {
    text_ += fmt::format("static_assert({}, \"reflection misread the type of parameter '{}'\"); ", condition, name_);
  }

  void check(const std::string& type, const TypeLayout& layout) {
    using Kind = TypeLayout::Kind;
    if (layout.kind == Kind::Opaque) return;
    const std::string alias = fmt::format("anymetal_type_{}", aliases_++);
    text_ += fmt::format("using {} = ::anymetal::Plain<{}>; ", alias, type);
    require(fmt::format("sizeof({0}) == {1} && alignof({0}) == {2}", alias, layout.size, layout.alignment));
    if (layout.kind == Kind::Array) return check("::anymetal::ArrayElement<" + alias + ">", layout.fields[0].type);
    if (layout.kind != Kind::Struct) {
      return require(fmt::format("::anymetal::holds<{}, {}, {}>", alias, cpp_name_of(layout.scalar), layout.count));
    }
    for (const FieldLayout& field : layout.fields) {
      require(fmt::format("ANYMETAL_OFFSET_OF({}, {}) == {}", alias, field.name, field.offset));
      check(fmt::format("decltype({}::{})", alias, field.name), field.type);
    }
  }

  std::string text_;
  std::string name_;
  int aliases_ = 0;
};

/// `pattern` once for each number below `count`, each time after a comma.
std::string repeat(std::string_view pattern, std::size_t count) {
  std::string text;
  for (std::size_t i = 0; i < count; ++i) text += ", " + fmt::format(fmt::runtime(pattern), i);
  return text;
}

/// The name with its qualifiers and template arguments.
Range full_name(const Tokens& tokens, const Declaration& declaration) {
  Range name = {declaration.name_token, declaration.name_token + 1};
  while (tokens.is(name.begin - 1, "::") && tokens.is_word(name.begin - 2)) name.begin -= 2;
  if (declaration.template_arguments) name.end = declaration.template_arguments->end + 1;
  return name;
}

}  // namespace

std::string kernel_caller(const Tokens& tokens, const Kernel& kernel, const KernelInfo& info,
                          const Rewriter& rewriter) {
  const Declaration& declaration = *kernel.declaration;
  const Range name = full_name(tokens, declaration);
  const std::string here = rewriter.line_directive(declaration.name_token);

  // The signature's names mean what they do in the kernel's own namespace.
  std::string text = here + "namespace msl { ";
  std::string qualifier = "::msl::";
  for (const std::string& part : declaration.scope) {
    text += "namespace " + part + " { ";
    qualifier += part.empty() ? "" : part + "::";
  }
  text += "using anymetal_signature = ";
  text += declaration.parameters ? "void(" + rewriter.render(*declaration.parameters) + ");"
                                 : rewriter.render({declaration.head + 1, name.begin}) + ";";

  LayoutChecks checks;
  std::string arguments;
  for (std::size_t i = 0; i < kernel.arguments.size(); ++i) {
    const Kernel::Argument& argument = kernel.arguments[i];
    const std::string type = fmt::format("::anymetal::Parameter<{}, anymetal_signature>", i);
    arguments += (i == 0 ? "" : ",") + rewriter.line_directive(argument.token);
    if (argument.source == Source::BuiltIn) {
      arguments += fmt::format("::anymetal::built_in_argument<{}>(anymetal_thread.{})", type, argument.built_in);
      continue;
    }
    const bool is_buffer = argument.source == Source::Buffer;
    arguments += fmt::format("::anymetal::memory_argument<{}>(anymetal_{}{})", type, is_buffer ? "buffer" : "shared",
                             argument.position);
    checks.check_parameter(type, (is_buffer ? info.buffers : info.threadgroup)[argument.position]);
    text += rewriter.line_directive(argument.token) + checks.take();
  }

  text += fmt::format("{}ANYMETAL_INLINE void anymetal_call(const ::anymetal::Thread& anymetal_thread{}{}) {{ ", here,
                      repeat("const void* anymetal_buffer{}", info.buffers.size()),
                      repeat("const void* anymetal_shared{}", info.threadgroup.size()));
  text += fmt::format("static_cast<anymetal_signature&>({})({}); }}", rewriter.render(name), arguments);
  return text + std::string(declaration.scope.size() + 1, '}') + here + "using " + qualifier + "anymetal_call; ";
}

std::string cpu_entry_point(const KernelInfo& info, const std::optional<PlainLoop>& loop, std::uint32_t max_threads) {
  // Nothing writes to constant memory during a launch. Saying so lets its loads move out of the loop over threads.
  std::string parameters;
  for (std::size_t i = 0; i < info.buffers.size(); ++i) {
    const bool is_constant = info.buffers[i].space == AddressSpace::Constant && info.buffers[i].is_reference;
    parameters += fmt::format(", const void* {}buffer{}", is_constant ? "__restrict " : "", i);
  }
  std::string run = "run_lane(*launch, group, lane";
  if (loop) {
    const std::optional<PlainLoop::Bound>& bound = loop->bound;
    run = fmt::format(
        "run_groups<{}>(*launch, first, end, anymetal::{}", loop->ignores_groups,
        bound ? fmt::format("Bound<{}, {}>{{buffer{}}}", cpp_name_of(bound->type), bound->offset, bound->buffer)
              : "NoBound{}");
  }
  constexpr std::string_view exported = "extern \"C\" __attribute__((visibility(\"default\")))";
  const std::string limit = fmt::format("{} unsigned anymetal_max_threads() {{ return {}; }} ", exported, max_threads);
  return (max_threads > 0 ? limit : "") +
         fmt::format(
             "static __attribute__((noinline)) void anymetal_run({where}{parameters}) {{ "
             "anymetal::{run}, [&](const anymetal::Thread& thread) __attribute__((always_inline)) {{ "
             "anymetal_call(thread{buffers}{shared}); }}); }} "
             "{exported} void anymetal_{name}({where}) {{ {start}anymetal_run(launch, {place}{addresses}); }}\n",
             fmt::arg("start", loop ? "" : "anymetal::start_lane(launch, lane); "),
             fmt::arg("where", std::string("const anymetal::abi::Launch* launch, ") +
                                   (loop ? "unsigned long first, unsigned long end"
                                         : "const anymetal::abi::Group* group, anymetal::abi::Lane* lane")),
             fmt::arg("parameters", parameters), fmt::arg("run", run), fmt::arg("exported", exported),
             fmt::arg("name", loop ? "run_groups" : "run_lane"), fmt::arg("place", loop ? "first, end" : "group, lane"),
             fmt::arg("buffers", repeat("buffer{}", info.buffers.size())),
             fmt::arg("shared", repeat("launch->threadgroup[{}]", info.threadgroup.size())),
             fmt::arg("addresses", repeat("launch->buffers[{}]", info.buffers.size())));
}

std::string cuda_entry_point(const KernelInfo& info, const CudaVariant& variant) {
  constexpr std::string_view by_value = "const __grid_constant__ anymetal::";
  std::string parameters;
  std::string buffers;
  for (std::size_t i = 0; i < info.buffers.size(); ++i) {
    const std::uint32_t bytes = i < variant.inline_bytes.size() ? variant.inline_bytes[i] : 0;
    parameters += bytes == 0 ? fmt::format("const void* buffer{}, ", i)
                             : fmt::format("{}InlineBytes<{}> buffer{}, ", by_value, bytes, i);
    if (variant.value_block_bytes > 0 && !info.buffers[i].writable) {
      buffers += fmt::format(", anymetal::value_or_buffer(buffer{0}, in_block >> {0} & 1, block.bytes)", i);
    } else {
      buffers += fmt::format(", {}buffer{}", bytes == 0 ? "" : "&", i);
    }
  }
  parameters += fmt::format("{}LaunchInfo launch", by_value);
  const bool indirect = variant.grid == CudaGrid::Indirect;
  if (indirect) parameters += ", const unsigned* counts";
  if (variant.value_block_bytes > 0) {
    parameters += fmt::format(", unsigned in_block, {}InlineBytes<{}> block", by_value, variant.value_block_bytes);
  }
  return fmt::format(
      "extern \"C\" __global__ void {}anymetal_entry({}) {{ "
      "anymetal::{}, [&](const anymetal::Thread& thread) {{ anymetal_call(thread{}{}); }}); }}\n",
      variant.max_threads > 0 ? fmt::format("__launch_bounds__({}) ", variant.max_threads) : "", parameters,
      indirect ? "run_groups(launch, counts" : fmt::format("run_thread<{}>(launch", variant.grid == CudaGrid::Flat),
      buffers, repeat("anymetal::threadgroup_memory + launch.threadgroup_offsets[{}]", info.threadgroup.size()));
}

}  // namespace anymetal::msl
