#include "method.h"

namespace anymetal::metal_emulator::binding {

bool accept_object(const Handle* handle, bool may_be_nil, bool (*has_class)(const Object&)) {
  if (handle == nullptr) return check(may_be_nil, Rule::invalid_argument, "an argument is nil");
  const std::string& name = handle->type->name;
  return check(handle->object != nullptr, Rule::dead_object, "an argument is a dead {}", name) &&
         check(has_class(*handle->object), Rule::invalid_argument, "an argument has the wrong class, {}", name);
}

Call::Call(const Handle& receiver, const Selector& selector) : method_(receiver.type->name, selector.name) {
  if (check(receiver.object != nullptr, Rule::dead_object, "another thread has released the receiver")) {
    receiver_ = receiver.object->shared_from_this();
  }
}

Call::~Call() = default;

}  // namespace anymetal::metal_emulator::binding
