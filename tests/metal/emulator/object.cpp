#include "object.h"

#include <deque>

#include "autorelease_pool.h"
#include "control.h"
#include "lock.h"
#include "violations.h"

namespace anymetal::metal_emulator {
namespace {

struct Handles {
  /// This many objects die after one, before its handle may name another.
  static constexpr std::size_t quarantine = 16384;

  Handle* take() {
    if (dead.size() <= quarantine) return &all.emplace_back();
    Handle* oldest = dead.front();
    dead.pop_front();
    return oldest;
  }

  std::deque<Handle> all;
  std::deque<Handle*> dead;
};

}  // namespace

Object::Object(const Class& type) : handle_(immortal<Handles>().take()) {
  *handle_ = {.type = &type, .object = this};
}

Object::~Object() {
  handle_->object = nullptr;
  immortal<Handles>().dead.push_back(handle_);
}

Handle* Object::retain() {
  if (handle_->owners++ == 0) handle_->owned = shared_from_this();
  return handle_;
}

void Object::release() {
  if (handle_->type->lifetime == Lifetime::singleton && handle_->owners == 0) return;
  if (!check(handle_->owners > 0, Rule::over_release, "the caller owns no reference to this {}", class_name())) return;
  if (--handle_->owners == 0) handle_->owned.reset();
}

Handle* Object::autorelease() {
  add_to_innermost_pool(shared_from_this());
  release();
  return handle_;
}

Handle* owned(const std::shared_ptr<Object>& object) {
  return object ? object->retain() : nullptr;
}

Handle* autoreleased(const std::shared_ptr<Object>& object) {
  if (object) add_to_innermost_pool(object);
  return borrowed(object);
}

Handle* borrowed(const std::shared_ptr<Object>& object) {
  return object ? object->handle() : nullptr;
}

std::vector<std::string> owned_transient_objects() {
  std::vector<std::string> names;
  for (const Handle& handle : immortal<Handles>().all) {
    if (handle.owners > 0 && handle.object->is_transient()) names.push_back(handle.type->name);
  }
  return names;
}

std::map<std::string, std::size_t> live_objects() {
  const Lock lock;
  std::map<std::string, std::size_t> counts;
  for (const Handle& handle : immortal<Handles>().all) {
    if (handle.object != nullptr && handle.type->lifetime != Lifetime::singleton) ++counts[handle.type->name];
  }
  return counts;
}

}  // namespace anymetal::metal_emulator
