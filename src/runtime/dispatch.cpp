#include <algorithm>
#include <array>
#include <boost/container/small_vector.hpp>

#include "anymetal/encoder.h"
#include "runtime/apple_limits.h"
#include "runtime/command_sink.h"
#include "runtime/device_state.h"
#include "runtime/grid.h"
#include "support/fail.h"

namespace anymetal {
namespace {

/// Checks one argument against its parameter, and turns it into a binding.
class Binder {
 public:
  Binder(const runtime::PipelineState& pipeline, const ParameterInfo& parameter, backend::Dispatch& dispatch,
         runtime::BufferUse& use)
      : pipeline_(pipeline), parameter_(parameter), type_(parameter.type), dispatch_(dispatch), use_(use) {}

  backend::Binding operator()(std::monostate /*unbound*/) const {
    if (parameter_.always_accessed && !pipeline_.kernel->is_checked()) {
      fail<ArgumentError>("'{}' is unbound, but the kernel uses it", parameter_.name);
    }
    // Compilers may load through a reference before the branch that guards its use, so it must be readable.
    const bool names_one_object =
        parameter_.is_reference || (parameter_.space == AddressSpace::Constant && !parameter_.may_be_indexed);
    const bool readable = names_one_object && !parameter_.writable && type_.size < inline_argument_limit;
    backend::Binding binding = readable && type_.size > 0 ? reserve_inline(type_.size) : backend::Binding{};
    binding.is_unbound = true;
    return binding;
  }

  backend::Binding operator()(const Argument::Bound& bound) const {
    const Buffer& buffer = bound.buffer;
    if (buffer.offset() % type_.alignment != 0) {
      fail<ArgumentError>("'{}' has type {} and needs an offset that is a multiple of {}, but got {}", parameter_.name,
                          type_.name, type_.alignment, buffer.offset());
    }
    if (parameter_.is_reference) require_whole_object(buffer.size());
    const bool writes = bound.access ? bound.access == Access::ReadWrite : parameter_.writable;
    use_ = {&buffer, runtime::dispatch_need(writes, type_.alignment)};
    runtime::require_allowed(pipeline_.device, buffer, use_.need, parameter_.name);
    return runtime::binding_of(use_);
  }

  backend::Binding operator()(const Argument::Bytes& bytes) const {
    require_read_only();
    if (parameter_.is_reference || !bytes.empty()) require_whole_object(bytes.size());
    const backend::Binding binding = reserve_inline(bytes.size());
    std::copy(bytes.begin(), bytes.end(), inline_bytes(binding).begin());
    return binding;
  }

  backend::Binding operator()(const Value& value) const {
    require_read_only();
    const auto* list = std::get_if<Value::List>(&value.data());
    if (list == nullptr || parameter_.is_reference || !holds_elements(*list)) {
      const backend::Binding binding = reserve_inline(type_.size);
      value.encode(type_, parameter_.name, inline_bytes(binding));
      if (parameter_.may_be_indexed) {
        fail<ArgumentError>(
            "'{}' points to elements of type {}, so it needs a tensor, a buffer or a sequence of them, not a single "
            "one",
            parameter_.name, type_.name);
      }
      return binding;
    }
    const TypeLayout array{.kind = TypeLayout::Kind::Array,
                           .name = type_.name + "*",
                           .size = list->size() * type_.size,
                           .count = list->size(),
                           .fields = {{.type = type_}}};
    const backend::Binding binding = reserve_inline(array.size);
    value.encode(array, parameter_.name, inline_bytes(binding));
    return binding;
  }

 private:
  /// Whether a list for a pointer has its elements, rather than the lanes or fields of a single one.
  bool holds_elements(const Value::List& list) const {
    return type_.kind == TypeLayout::Kind::Scalar || std::all_of(list.begin(), list.end(), [](const Value& item) {
             return std::holds_alternative<Value::List>(item.data()) ||
                    std::holds_alternative<Value::Record>(item.data());
           });
  }

  void require_whole_object(std::size_t size) const {
    if (size >= type_.size) return;
    fail<ArgumentError>("'{}' has type {} and needs {} bytes, but got {}", parameter_.name, type_.name, type_.size,
                        size);
  }

  void require_read_only() const {
    if (!parameter_.writable) return;
    fail<ArgumentError>("'{}' may be written by the kernel, so it needs a buffer or a tensor, not a value",
                        parameter_.name);
  }

  backend::Binding reserve_inline(std::size_t size) const {
    if (size >= inline_argument_limit) {
      fail<ArgumentError>("'{}' got {} bytes by value, but {} or more need a buffer or a tensor", parameter_.name, size,
                          inline_argument_limit);
    }
    std::vector<backend::InlineWord>& data = dispatch_.inline_data;
    const std::size_t first_word = data.size();
    data.resize(first_word + backend::inline_capacity(size) / sizeof(backend::InlineWord));
    return {
        .offset = first_word * sizeof(backend::InlineWord), .size = std::max<std::size_t>(size, 1), .is_inline = true};
  }

  std::span<std::byte> inline_bytes(const backend::Binding& binding) const {
    return std::as_writable_bytes(std::span(dispatch_.inline_data)).subspan(binding.offset, binding.size);
  }

  const runtime::PipelineState& pipeline_;
  const ParameterInfo& parameter_;
  const TypeLayout& type_;
  backend::Dispatch& dispatch_;
  runtime::BufferUse& use_;
};

void require_argument_count(const KernelInfo& kernel, std::size_t count) {
  if (count == kernel.buffers.size()) return;
  std::string names;
  for (const ParameterInfo& parameter : kernel.buffers) names += (names.empty() ? "" : ", ") + parameter.name;
  fail<ArgumentError>("it takes {} argument{} ({}), but got {}", kernel.buffers.size(),
                      kernel.buffers.size() == 1 ? "" : "s", names, count);
}

Buffer group_counts(const Buffer& indirect) {
  constexpr std::size_t size = 3 * sizeof(std::uint32_t);
  if (indirect.size() < size) fail<ArgumentError>("'indirect' needs {} bytes, but got {}", size, indirect.size());
  return indirect.range(0, size);
}

/// A device may read the counts while the kernel runs, so it gets a copy where the kernel may write them.
std::optional<Buffer> copy_if_written(runtime::CommandSink& sink, const runtime::BufferUse& counts,
                                      std::span<const runtime::BufferUse> uses) {
  const auto may_write = [&](const runtime::BufferUse& use) {
    if (!use.need.writes) return false;
    const bool is_placed = use.buffer->allocation()->address() != 0 && counts.buffer->allocation()->address() != 0;
    return !is_placed || runtime::range_of(*use.buffer).overlaps(runtime::range_of(*counts.buffer));
  };
  if (std::ranges::none_of(uses, may_write)) return std::nullopt;
  runtime::DeviceState& device = sink.device();
  Buffer copy = device.allocate_idle(counts.buffer->size(), {.storage = Storage::Private, .label = "group counts"});
  const std::array copied{counts, runtime::BufferUse{&copy, runtime::transfer_target}};
  sink.add({.bindings = {binding_of(copied[0]), binding_of(copied[1])}, .action = backend::Copy{}}, copied, {});
  if (device.options().hazards == Hazards::Manual) sink.barrier();
  return copy;
}

void encode_dispatch(runtime::CommandSink& sink, const runtime::PipelineState& pipeline,
                     std::span<const Argument> arguments, const Launch& launch) {
  const KernelInfo& info = pipeline.info;
  sink.device().require_same(pipeline.device, "pipeline");
  require_argument_count(info, arguments.size());

  backend::Command command{.action = backend::Dispatch{.parameters = static_cast<std::uint32_t>(arguments.size())}};
  auto& dispatch = std::get<backend::Dispatch>(command.action);
  boost::container::small_vector<runtime::BufferUse, 16> uses(arguments.size());
  command.bindings.reserve(arguments.size());
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    command.bindings.push_back(std::visit(Binder(pipeline, info.buffers[i], dispatch, uses[i]), arguments[i].data()));
  }
  const auto add_use = [&](const Buffer& buffer, const runtime::Need& need, std::string_view role) {
    runtime::require_allowed(sink.device(), buffer, need, role);
    uses.push_back({&buffer, need});
    command.bindings.push_back(runtime::binding_of(uses.back()));
  };
  const std::optional<Buffer> counts = launch.indirect ? std::optional(group_counts(*launch.indirect)) : std::nullopt;
  if (counts) add_use(*counts, {.usage = Usage::Indirect, .reads = true, .alignment = 4}, "indirect");
  dispatch.indirect = counts.has_value();
  for (const auto& [buffer, access] : launch.uses)
    add_use(buffer, runtime::dispatch_need(access != Access::Read), "uses");

  dispatch.grid = runtime::resolve_grid(launch, pipeline.kernel->limits().max_threads_per_group);
  dispatch.kernel = &pipeline.kernel->specialize(command);
  const backend::KernelLimits limits = dispatch.kernel->limits();
  if (dispatch.grid.threads_per_group() > limits.max_threads_per_group) {
    fail<ArgumentError>("with these arguments it allows at most {} threads in a group, not {}",
                        limits.max_threads_per_group, dispatch.grid.threads_per_group());
  }
  dispatch.threadgroup_bytes = runtime::resolve_threadgroup_memory(launch, info, limits.max_threadgroup_bytes);
  if (dispatch.grid.group_count() == 0) return;
  if (sink.device().checks() && pipeline.is_msl) runtime::require_apple_limits(command, sink.device().suppressions());

  const std::span<const runtime::BufferUse> all_uses(uses.data(), uses.size());
  const std::optional<Buffer> copy = counts ? copy_if_written(sink, uses[arguments.size()], all_uses) : std::nullopt;
  if (copy) {
    uses[arguments.size()].buffer = &*copy;
    command.bindings[arguments.size()] = runtime::binding_of(uses[arguments.size()]);
  }
  sink.add(std::move(command), all_uses, {.dispatches = 1});
}

}  // namespace

void Encoder::dispatch(const Pipeline& pipeline, std::span<const Argument> arguments, const Launch& launch) const {
  try {
    encode_dispatch(*sink_, pipeline.state(), arguments, launch);
  } catch (const ArgumentError& error) {
    fail<ArgumentError>("kernel '{}': {}", pipeline.info().name, error.what());
  }
}

}  // namespace anymetal
