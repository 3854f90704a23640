#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <unordered_map>
#include <vector>

namespace anymetal::metal_emulator {

class Object;

/// What a SEL points to.
struct Selector {
  std::string name;
  std::uint64_t calls = 0;
};

using Implementation = void (*)();

struct Method {
  const char* selector;
  Implementation implementation;
  bool (*available)() = nullptr;  ///< Whether the system being posed as has it. Null means always.
};

enum class Lifetime {
  transient,  ///< One that the caller still owns at exit is a leak.
  lasting,    ///< It may be kept until exit.
  singleton,  ///< The emulator keeps it for ever.
};

struct Class {
  std::string name;
  Lifetime lifetime;
  std::unordered_map<const Selector*, Method> methods;
};

/// The class is never destroyed.
const Class& define_class(std::string name, Lifetime lifetime, const std::vector<Method>& methods);

/// What an `id` points to. It outlasts its object and is never freed, so a message to a dead object cannot crash.
struct Handle {
  const Class* type = nullptr;
  Object* object = nullptr;  ///< Null once it has died.
  /// The caller's references. The emulator's own are shared_ptrs, so one release too many shows at once.
  std::size_t owners = 0;
  std::shared_ptr<Object> owned;  ///< Set while there are owners.
};

/// An Objective-C object. It is made by make_shared, and made, used and destroyed under the Lock.
class Object : public std::enable_shared_from_this<Object> {
 public:
  explicit Object(const Class& type);
  Object(const Object&) = delete;
  Object& operator=(const Object&) = delete;
  virtual ~Object();

  Handle* handle() const { return handle_; }
  const std::string& class_name() const { return handle_->type->name; }

  Handle* retain();
  void release();
  Handle* autorelease();

  /// Whether it counts as a leak if the caller still owns it at exit.
  virtual bool is_transient() const { return handle_->type->lifetime == Lifetime::transient; }

 private:
  Handle* handle_;
};

template <class T>
std::shared_ptr<T> share(T& object) {
  return std::static_pointer_cast<T>(object.shared_from_this());
}

// The three ways to hand an object to the caller. Each turns null into nil.
/// The caller must release it.
Handle* owned(const std::shared_ptr<Object>& object);
/// It lives until the thread's innermost pool is drained.
Handle* autoreleased(const std::shared_ptr<Object>& object);
/// It lives as long as whatever holds it now.
Handle* borrowed(const std::shared_ptr<Object>& object);

/// The classes of the transient objects that the caller owns, one entry per object.
std::vector<std::string> owned_transient_objects();

}  // namespace anymetal::metal_emulator
