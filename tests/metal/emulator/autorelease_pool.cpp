#include "autorelease_pool.h"

#include <thread>

#include "method.h"

namespace anymetal::metal_emulator {
namespace {

class AutoreleasePool;

struct Pools {
  /// Not thread_local, which would be gone when static destructors use Metal.
  std::unordered_map<std::thread::id, std::vector<AutoreleasePool*>> stacks;
  std::vector<std::shared_ptr<Object>> leaked;
};

class AutoreleasePool final : public Object {
 public:
  AutoreleasePool() : Object(type()) { immortal<Pools>().stacks[thread_].push_back(this); }

  ~AutoreleasePool() override {
    check(thread_ == std::this_thread::get_id(), Rule::invalid_argument, "the pool belongs to another thread");
    auto& stack = immortal<Pools>().stacks[thread_];
    while (stack.back() != this) stack.back()->release();  // Inner pools end with it.
    stack.pop_back();
    if (stack.empty()) immortal<Pools>().stacks.erase(thread_);
  }

  void add(std::shared_ptr<Object> object) { objects_.push_back(std::move(object)); }

 private:
  static void refuse_reference() { report(Rule::invalid_argument, "a pool cannot be retained or autoreleased"); }

  static const Class& type() {
    static const Class& type = define_class("NSAutoreleasePool", Lifetime::transient,
                                            {method<&Object::release>("drain"), method<&refuse_reference>("retain"),
                                             method<&refuse_reference>("autorelease")});
    return type;
  }

  std::thread::id thread_ = std::this_thread::get_id();
  std::vector<std::shared_ptr<Object>> objects_;
};

}  // namespace

Handle* new_autorelease_pool() {
  return allocate<AutoreleasePool>();
}

void add_to_innermost_pool(std::shared_ptr<Object> object) {
  auto& pools = immortal<Pools>();
  const auto stack = pools.stacks.find(std::this_thread::get_id());
  if (stack != pools.stacks.end()) return stack->second.back()->add(std::move(object));
  report(Rule::no_autorelease_pool, "this thread has no pool for an autoreleased {}", object->class_name());
  pools.leaked.push_back(std::move(object));
}

}  // namespace anymetal::metal_emulator
