#include "backend/metal/reflection.h"

#include <algorithm>

#include "backend/metal/data_types.h"
#include "support/fail.h"

namespace anymetal::metal {
namespace {

TypeLayout layout_in(std::size_t room, MTL::DataType type, MTL::StructType* fields, MTL::ArrayType* array);

TypeLayout struct_layout(std::size_t room, const MTL::StructType& type) {
  TypeLayout layout{.kind = TypeLayout::Kind::Struct, .name = "struct", .size = room};
  const std::vector members = elements_of<MTL::StructMember>(type.members());
  for (std::size_t i = 0; i < members.size(); ++i) {
    MTL::StructMember& member = *members[i];
    const std::size_t end = i + 1 < members.size() ? members[i + 1]->offset() : room;
    if (end <= member.offset() || end > room) return {.name = "struct"};  // It has a union or bit fields.
    layout.fields.push_back(
        {text_of(member.name()), member.offset(),
         layout_in(end - member.offset(), member.dataType(), member.structType(), member.arrayType())});
  }
  return layout;
}

TypeLayout array_layout(std::size_t room, MTL::ArrayType& type) {
  TypeLayout element = layout_in(type.stride(), type.elementType(), type.elementStructType(), type.elementArrayType());
  const std::size_t size = type.stride() * type.arrayLength();
  if (element.size != type.stride() || size > room) return {.name = "array"};
  return {.kind = TypeLayout::Kind::Array,
          .name = fmt::format("{}[{}]", element.name, type.arrayLength()),
          .size = size,
          .count = type.arrayLength(),
          .fields = {{.type = std::move(element)}}};
}

/// Metal gives no size for a member, so it gets the `room` up to the next one. That also tells a packed vector.
TypeLayout layout_in(std::size_t room, MTL::DataType type, MTL::StructType* fields, MTL::ArrayType* array) {
  if (type == MTL::DataTypeStruct && fields != nullptr) return struct_layout(room, *fields);
  if (type == MTL::DataTypeArray && array != nullptr) return array_layout(room, *array);
  TypeLayout layout = layout_of(type == MTL::DataTypePointer ? MTL::DataTypeULong : type).value_or(TypeLayout{});
  if (layout.size <= room && layout.kind != TypeLayout::Kind::Opaque) return layout;
  layout.size = layout.count * size_of(layout.scalar);
  if (layout.size > room || layout.kind == TypeLayout::Kind::Opaque) return {.name = "unknown"};
  layout.name.insert(0, "packed_");
  return layout;
}

ParameterInfo buffer_parameter(const MTL::BufferBinding& binding) {
  const bool is_array = binding.bufferDataType() == MTL::DataTypeArray && binding.bufferPointerType() != nullptr;
  ParameterInfo parameter{.writable = binding.access() != MTL::BindingAccessReadOnly};
  parameter.type = layout_in(binding.bufferDataSize(), binding.bufferDataType(), binding.bufferStructType(),
                             is_array ? binding.bufferPointerType()->elementArrayType() : nullptr);
  parameter.type.alignment = std::max<std::size_t>(binding.bufferAlignment(), 1);
  return parameter;
}

ParameterInfo threadgroup_parameter(const MTL::ThreadgroupBinding& binding) {
  return {.space = AddressSpace::Threadgroup,
          .type = {.name = "unknown", .alignment = std::max<std::size_t>(binding.threadgroupMemoryAlignment(), 1)}};
}

}  // namespace

std::vector<DeclaredConstant> constants_of(const MTL::Function& function) {
  std::vector<DeclaredConstant> constants;
  const NS::Dictionary* by_name = function.functionConstantsDictionary();
  if (by_name == nullptr) return constants;
  NS::Enumerator<NS::String>* names = by_name->keyEnumerator<NS::String>();
  while (const NS::String* name = names->nextObject()) {
    const auto* constant = by_name->object<MTL::FunctionConstant>(name);
    if (std::optional<TypeLayout> type = layout_of(constant->type())) {
      constants.push_back(
          {{text_of(name), static_cast<std::uint32_t>(constant->index()), std::move(*type)}, constant->required()});
    }
  }
  std::ranges::sort(constants, {}, [](const DeclaredConstant& constant) { return constant.info.index; });
  return constants;
}

void reflect_parameters(const MTL::ComputePipelineReflection& reflection, KernelInfo& kernel) {
  for (const MTL::Binding* binding : elements_of<MTL::Binding>(reflection.bindings())) {
    const bool is_buffer = binding->type() == MTL::BindingTypeBuffer;
    if (!is_buffer && binding->type() != MTL::BindingTypeThreadgroupMemory) {
      if (!binding->isUsed()) continue;
      fail<CompileError>("{}: error: '{}' of kernel '{}' is not supported: only buffers and threadgroup memory are",
                         kernel.location.file, text_of(binding->name()), kernel.name);
    }
    ParameterInfo parameter = is_buffer ? buffer_parameter(*static_cast<const MTL::BufferBinding*>(binding))
                                        : threadgroup_parameter(*static_cast<const MTL::ThreadgroupBinding*>(binding));
    parameter.name = text_of(binding->name());
    parameter.index = static_cast<std::uint32_t>(binding->index());
    (is_buffer ? kernel.buffers : kernel.threadgroup).push_back(std::move(parameter));
  }
  std::ranges::sort(kernel.buffers, {}, &ParameterInfo::index);
  std::ranges::sort(kernel.threadgroup, {}, &ParameterInfo::index);
}

void require_same_parameters(const MTL::ComputePipelineReflection& reflection, const KernelInfo& kernel) {
  for (const MTL::Binding* binding : elements_of<MTL::Binding>(reflection.bindings())) {
    const bool is_buffer = binding->type() == MTL::BindingTypeBuffer;
    if (!is_buffer || !binding->isUsed()) continue;
    const std::string name = text_of(binding->name());
    const auto by_index = std::ranges::find(kernel.buffers, binding->index(), &ParameterInfo::index);
    const auto by_name = std::ranges::find(kernel.buffers, name, &ParameterInfo::name);
    const bool has_moved = !name.empty() && by_name != kernel.buffers.end() && by_name != by_index;
    if (by_index != kernel.buffers.end() && !has_moved) continue;
    fail<CompileError>(
        "{}:{}: error: Apple's compiler gives kernel '{}' the parameter '{}' at buffer index {}, and our reading of "
        "the "
        "source does not; write the index, outside any #if that tests the compiler",
        kernel.location.file, kernel.location.line, kernel.name, name, binding->index());
  }
}

}  // namespace anymetal::metal
