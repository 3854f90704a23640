// Turns C++ functions into Objective-C methods.
//
// A parameter `T&` takes an object of that class, and `T*` also takes nil. Anything else arrives as it was passed. A
// std::string result becomes an autoreleased NSString, and a shared_ptr a borrowed object.
#pragma once

#include <concepts>
#include <functional>
#include <type_traits>

#include "lock.h"
#include "object.h"
#include "violations.h"

namespace anymetal::metal_emulator {

Handle* autoreleased_string(std::string text);

namespace binding {

/// Whether `handle` is a live object for which `has_class` holds, or nil where that is allowed. Reports it if not.
bool accept_object(const Handle* handle, bool may_be_nil, bool (*has_class)(const Object&));

template <class T>
bool is_a(const Object& object) {
  return dynamic_cast<const T*>(&object) != nullptr;
}

template <class T>
struct Parameter {
  using Passed = T;
  static bool accept(T /*value*/) { return true; }
  static T convert(T value) { return value; }
};

template <std::derived_from<Object> T>
struct Parameter<T&> {
  using Passed = Handle*;
  static bool accept(Handle* handle) { return accept_object(handle, false, is_a<T>); }
  static T& convert(Handle* handle) { return static_cast<T&>(*handle->object); }
};

template <std::derived_from<Object> T>
struct Parameter<T*> {
  using Passed = Handle*;
  static bool accept(Handle* handle) { return accept_object(handle, true, is_a<T>); }
  static T* convert(Handle* handle) { return handle != nullptr ? static_cast<T*>(handle->object) : nullptr; }
};

template <class T>
auto convert_result(const T& result) {
  if constexpr (std::is_same_v<T, std::string>) {
    return autoreleased_string(result);
  } else if constexpr (std::is_convertible_v<T, std::shared_ptr<Object>>) {
    return borrowed(result);
  } else {
    return result;
  }
}

/// Holds the lock, and keeps the receiver alive, for the length of one method.
class Call {
 public:
  Call(const Handle& receiver, const Selector& selector);
  ~Call();
  Call(const Call&) = delete;
  Call& operator=(const Call&) = delete;

  /// Null if another thread has released it since the method was looked up.
  Object* receiver() const { return receiver_.get(); }

 private:
  Lock lock_;
  CurrentMethod method_;
  std::shared_ptr<Object> receiver_;
};

/// `Self` is void for a function that does not need its receiver.
template <auto function, class Self, class... Parameters>
auto thunk(const Handle* receiver, const Selector* selector, typename Parameter<Parameters>::Passed... arguments) {
  const Call call(*receiver, *selector);
  const bool accepted = call.receiver() != nullptr && (Parameter<Parameters>::accept(arguments) && ...);
  const auto invoke = [&]() -> decltype(auto) {
    if constexpr (std::is_void_v<Self>) {
      return function(Parameter<Parameters>::convert(arguments)...);
    } else {
      return std::invoke(function, static_cast<Self&>(*call.receiver()), Parameter<Parameters>::convert(arguments)...);
    }
  };
  if constexpr (std::is_void_v<decltype(invoke())>) {
    if (accepted) invoke();
  } else {
    using Result = decltype(convert_result(invoke()));
    return accepted ? convert_result(invoke()) : Result();
  }
}

template <auto function, class Self, class Result, class... Parameters>
auto thunk_for(Result (Self::* /*method*/)(Parameters...)) {
  return &thunk<function, Self, Parameters...>;
}

template <auto function, class Self, class Result, class... Parameters>
auto thunk_for(Result (Self::* /*method*/)(Parameters...) const) {
  return &thunk<function, Self, Parameters...>;
}

template <auto function, class Self, class Field>
  requires std::is_object_v<Field>
auto thunk_for(Field Self::* /*field*/) {
  return &thunk<function, Self>;
}

template <auto function, class Result, class... Parameters>
auto thunk_for(Result (* /*function*/)(Parameters...)) {
  return &thunk<function, void, Parameters...>;
}

}  // namespace binding

/// `function` is a member function, a data member to read, or a function that does not need the receiver.
template <auto function>
Method method(const char* selector, bool (*available)() = nullptr) {
  return {selector, reinterpret_cast<Implementation>(binding::thunk_for<function>(function)), available};
}

/// The class method `alloc`.
template <class T>
Handle* allocate() {
  return owned(std::make_shared<T>());
}

/// The method of a property that never changes.
template <auto value>
auto constant() {
  return value;
}

}  // namespace anymetal::metal_emulator
