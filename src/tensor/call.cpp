#include "anymetal/call.h"

#include "runtime/command_sink.h"
#include "support/fail.h"
#include "tensor/node.h"

namespace anymetal {
namespace {

bool is_integer(DType dtype) {
  return !is_floating(dtype) && dtype != DType::Bool;
}

bool fits(DType dtype, const TypeLayout& type) {
  if (type.kind == TypeLayout::Kind::Array) return fits(dtype, type.fields.at(0).type);
  if (type.kind == TypeLayout::Kind::Struct || type.kind == TypeLayout::Kind::Opaque) return true;
  if (!is_integer(type.scalar)) return dtype == type.scalar;
  return size_of(type.scalar) == 1 || (is_integer(dtype) && size_of(dtype) == size_of(type.scalar));
}

void require_fit(const Tensor& tensor, const KernelInfo& kernel, const ParameterInfo& parameter) {
  if (!fits(tensor.dtype(), parameter.type)) {
    fail<ArgumentError>("kernel '{}': '{}' has type {}, but got a {} tensor", kernel.name, parameter.name,
                        parameter.type.name, name_of(tensor.dtype()));
  }
  // Rows of three would silently be read with a stride of four.
  const TypeLayout& type = parameter.type;
  const bool is_padded = type.kind == TypeLayout::Kind::Vector && type.size != type.count * size_of(type.scalar);
  if (is_padded && tensor.rank() > 0 && tensor.shape().back() % 4 != 0) {
    fail<ArgumentError>(
        "kernel '{}': '{}' has type {}, which is padded to 4 elements, but got shape {}; pad the last axis, or declare "
        "a packed vector",
        kernel.name, parameter.name, type.name, to_string(tensor.shape()));
  }
  if (!tensor.is_contiguous()) {
    fail<ArgumentError>("kernel '{}': '{}' needs a contiguous tensor, but got shape {} with strides {}", kernel.name,
                        parameter.name, to_string(tensor.shape()), to_string(tensor.strides()));
  }
}

void require_fits(const KernelInfo& kernel, const std::vector<Operand>& operands) {
  // With a wrong count the dispatch reports that, which says more than a shifted type would.
  for (std::size_t i = 0; i < operands.size() && operands.size() == kernel.buffers.size(); ++i) {
    if (const auto* bound = std::get_if<Operand::Bound>(&operands[i].data())) {
      require_fit(bound->tensor, kernel, kernel.buffers[i]);
    }
  }
}

void dispatch_now(const Encoder& encoder, const Pipeline& pipeline, const std::vector<Operand>& operands,
                  const Launch& launch) {
  std::vector<Argument> arguments;
  arguments.reserve(operands.size());
  for (const Operand& operand : operands) {
    const auto* bound = std::get_if<Operand::Bound>(&operand.data());
    arguments.push_back(bound != nullptr ? Argument(bound->tensor.buffer(), bound->access)
                                         : std::get<Argument>(operand.data()));
  }
  encoder.dispatch(pipeline, arguments, launch);
}

/// A node has to name all the memory that it touches, so a plain buffer counts as a tensor of bytes.
Tensor as_bytes(const Buffer& buffer) {
  return {buffer, {static_cast<std::int64_t>(buffer.size())}, DType::UInt8};
}

std::optional<Operand::Bound> memory_of(const Operand& operand) {
  if (const auto* bound = std::get_if<Operand::Bound>(&operand.data())) return *bound;
  const auto* raw = std::get_if<Argument::Bound>(&std::get<Argument>(operand.data()).data());
  if (raw == nullptr) return std::nullopt;
  return Operand::Bound{as_bytes(raw->buffer), raw->access};
}

void add_tensors(Launch& launch, const LaunchTensors& tensors, const std::function<Buffer(const Tensor&)>& buffer_of) {
  if (tensors.indirect) launch.indirect = buffer_of(*tensors.indirect);
  for (const auto& [tensor, access] : tensors.uses) launch.uses.push_back({buffer_of(tensor), access});
}

void require_group_counts(const Launch& launch, const LaunchTensors& tensors) {
  if (!tensors.indirect) return;
  const DType dtype = tensors.indirect->dtype();
  if (launch.indirect) throw ArgumentError("a launch takes indirect as a buffer or as a tensor, not as both");
  if (dtype != DType::UInt32 && dtype != DType::Int32) {
    fail<ArgumentError>("indirect takes three uint32 or int32 group counts, but got a {} tensor", name_of(dtype));
  }
  if (!tensors.indirect->is_contiguous()) throw ArgumentError("indirect needs a contiguous tensor");
}

tensor::Node dispatch_node(const Pipeline& pipeline, const std::vector<Operand>& operands, const Launch& launch,
                           const LaunchTensors& tensors = {}) {
  const std::vector<ParameterInfo>& parameters = pipeline.info().buffers;
  tensor::Node node{.name = pipeline.info().name};
  std::vector<Argument> values(operands.size());
  std::vector<std::pair<std::size_t, Access>> slots;
  for (std::size_t i = 0; i < operands.size(); ++i) {
    if (const std::optional<Operand::Bound> bound = memory_of(operands[i])) {
      const bool read_only = i < parameters.size() && !parameters[i].writable;
      const Access access = bound->access.value_or(read_only ? Access::Read : Access::ReadWrite);
      node.operands.push_back({bound->tensor, access});
      slots.emplace_back(i, access);
    } else {
      values[i] = std::get<Argument>(operands[i].data());
    }
  }
  if (tensors.indirect) node.operands.push_back({*tensors.indirect, Access::Read});
  for (const auto& [tensor, access] : tensors.uses)
    node.operands.push_back({tensor, access.value_or(Access::ReadWrite)});
  if (launch.indirect) node.operands.push_back({as_bytes(*launch.indirect), Access::Read});
  for (const auto& [buffer, access] : launch.uses)
    node.operands.push_back({as_bytes(buffer), access.value_or(Access::ReadWrite)});
  node.encode_with = [=](const Encoder& encoder, std::span<const Buffer> buffers) {
    std::vector<Argument> arguments = values;
    for (std::size_t i = 0; i < slots.size(); ++i) arguments[slots[i].first] = Argument(buffers[i], slots[i].second);
    Launch whole = launch;
    std::size_t next = slots.size();
    add_tensors(whole, tensors, [&](const Tensor& /*in the order of the operands*/) { return buffers[next++]; });
    encoder.dispatch(pipeline, arguments, whole);
  };
  return node;
}

}  // namespace

void tensor::emit_dispatch(const Pipeline& pipeline, const std::vector<Operand>& operands, const Launch& launch) {
  if (Trace::current() != nullptr) return emit(pipeline.device(), dispatch_node(pipeline, operands, launch));
  // Eager calls are bound by their overhead, and would drop the node at once.
  const Stream stream = pipeline.device().stream();
  runtime::encode_in_order(stream, [&] { dispatch_now(stream, pipeline, operands, launch); });
}

void call(const Pipeline& pipeline, const std::vector<Operand>& operands, const Launch& launch,
          const LaunchTensors& tensors) {
  if (tensor::Trace::current() == nullptr) return call(pipeline.device().stream(), pipeline, operands, launch, tensors);
  require_fits(pipeline.info(), operands);
  require_group_counts(launch, tensors);
  tensor::emit(pipeline.device(), dispatch_node(pipeline, operands, launch, tensors));
}

void call(const Encoder& encoder, const Pipeline& pipeline, const std::vector<Operand>& operands, const Launch& launch,
          const LaunchTensors& tensors) {
  require_fits(pipeline.info(), operands);
  if (!tensors.indirect && tensors.uses.empty()) return dispatch_now(encoder, pipeline, operands, launch);
  require_group_counts(launch, tensors);
  Launch whole = launch;
  add_tensors(whole, tensors, &Tensor::buffer);
  dispatch_now(encoder, pipeline, operands, whole);
}

}  // namespace anymetal
