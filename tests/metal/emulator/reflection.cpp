#include "reflection.h"

#include "data_type.h"
#include "foundation.h"
#include "method.h"

namespace anymetal::metal_emulator {
namespace {

/// Metal's reflection classes give the same few facts about a type under different selectors.
struct Description final : Object {
  Description(const Class& type, const TypeLayout& layout, bool describe_parts);

  std::string name;
  std::size_t position = 0;  ///< A binding's index, or a member's offset.
  std::size_t access = 0;
  std::size_t length = 0;  ///< Of the array whose element this describes.
  std::size_t size;
  std::size_t alignment;
  DataType data_type;
  std::shared_ptr<Object> struct_type, array_type, pointer_type;
};

/// A struct's members, or a pipeline's bindings.
struct List final : Object {
  using Object::Object;

  std::shared_ptr<Array> entries = std::make_shared<Array>();
};

const Class& struct_class() {
  static const Class& type = define_class("MTLStructType", Lifetime::transient, {method<&List::entries>("members")});
  return type;
}

const Class& reflection_class() {
  static const Class& type =
      define_class("MTLComputePipelineReflection", Lifetime::transient, {method<&List::entries>("bindings")});
  return type;
}

const Class& member_class() {
  static const Class& type =
      define_class("MTLStructMember", Lifetime::transient,
                   {method<&Description::name>("name"), method<&Description::position>("offset"),
                    method<&Description::data_type>("dataType"), method<&Description::struct_type>("structType"),
                    method<&Description::array_type>("arrayType")});
  return type;
}

std::vector<Method> with_element_methods(std::vector<Method> methods) {
  methods.insert(methods.end(), {method<&Description::data_type>("elementType"),
                                 method<&Description::struct_type>("elementStructType"),
                                 method<&Description::array_type>("elementArrayType")});
  return methods;
}

const Class& array_class() {
  static const Class& type = define_class(
      "MTLArrayType", Lifetime::transient,
      with_element_methods({method<&Description::length>("arrayLength"), method<&Description::size>("stride")}));
  return type;
}

const Class& pointer_class() {
  static const Class& type = define_class(
      "MTLPointerType", Lifetime::transient,
      with_element_methods({method<&Description::access>("access"), method<&Description::alignment>("alignment"),
                            method<&Description::size>("dataSize")}));
  return type;
}

template <long binding_type>
std::vector<Method> with_binding_methods(std::vector<Method> methods) {
  methods.insert(methods.end(), {method<&Description::name>("name"), method<&constant<binding_type>>("type"),
                                 method<&Description::access>("access"), method<&Description::position>("index"),
                                 method<&constant<true>>("isUsed"), method<&constant<true>>("isArgument")});
  return methods;
}

const Class& buffer_binding_class() {
  static const Class& type = define_class(
      "MTLBufferBinding", Lifetime::transient,
      with_binding_methods<0>(
          {method<&Description::alignment>("bufferAlignment"), method<&Description::size>("bufferDataSize"),
           method<&Description::data_type>("bufferDataType"), method<&Description::struct_type>("bufferStructType"),
           method<&Description::pointer_type>("bufferPointerType")}));
  return type;
}

const Class& threadgroup_binding_class() {
  static const Class& type =
      define_class("MTLThreadgroupBinding", Lifetime::transient,
                   with_binding_methods<1>({method<&Description::alignment>("threadgroupMemoryAlignment"),
                                            method<&Description::size>("threadgroupMemoryDataSize")}));
  return type;
}

std::shared_ptr<Object> describe_struct(const TypeLayout& layout) {
  auto members = std::make_shared<List>(struct_class());
  for (const FieldLayout& field : layout.fields) {
    const auto member = std::make_shared<Description>(member_class(), field.type, true);
    member->name = field.name;
    member->position = field.offset;
    members->entries->elements.push_back(member);
  }
  return members;
}

std::shared_ptr<Object> describe_array(const TypeLayout& layout) {
  auto array = std::make_shared<Description>(array_class(), layout.fields.at(0).type, true);
  array->length = layout.count;
  return array;
}

Description::Description(const Class& type, const TypeLayout& layout, bool describe_parts)
    : Object(type), size(layout.size), alignment(layout.alignment), data_type(data_type_of(layout)) {
  if (describe_parts && data_type == DataType::structure) struct_type = describe_struct(layout);
  if (describe_parts && data_type == DataType::array) array_type = describe_array(layout);
}

std::shared_ptr<Description> describe_parameter(const Class& type, const ParameterInfo& parameter,
                                                bool describe_parts) {
  constexpr std::size_t read_only = 0, read_write = 1;
  auto description = std::make_shared<Description>(type, parameter.type, describe_parts);
  description->name = parameter.name;
  description->position = parameter.index;
  description->access = parameter.writable ? read_write : read_only;
  return description;
}

}  // namespace

std::shared_ptr<Object> reflect(const KernelInfo& kernel, bool describe_types) {
  auto reflection = std::make_shared<List>(reflection_class());
  auto& bindings = reflection->entries->elements;
  for (const ParameterInfo& parameter : kernel.buffers) {
    const auto binding = describe_parameter(buffer_binding_class(), parameter, describe_types);
    if (describe_types) binding->pointer_type = describe_parameter(pointer_class(), parameter, true);
    bindings.push_back(binding);
  }
  for (const ParameterInfo& parameter : kernel.threadgroup) {
    bindings.push_back(describe_parameter(threadgroup_binding_class(), parameter, false));
  }
  return reflection;
}

}  // namespace anymetal::metal_emulator
