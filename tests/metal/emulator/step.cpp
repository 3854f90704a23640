#include "step.h"

#include "command_buffer.h"

namespace anymetal::metal_emulator {

void Step::refer_to(Object& object) {
  if (references.contains(&object)) return;
  references[&object] = {object.weak_from_this(), object.handle()->type, owner.retains() ? share(object) : nullptr};
}

void Step::access(Buffer& buffer, bool writes) {
  refer_to(buffer);
  accesses.try_emplace(buffer.memory, Access{buffer.history}).first->second.writes |= writes;
}

const Class* Step::find_dead_object() const {
  for (const auto& entry : references) {
    if (entry.second.object.expired()) return entry.second.type;
  }
  return nullptr;
}

}  // namespace anymetal::metal_emulator
