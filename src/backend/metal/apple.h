#pragma once

#include <Metal/Metal.hpp>
#include <string>
#include <vector>

// Apple's objects. A call whose name starts with "new", "alloc" or "copy" gives one that the caller owns, and all
// others give one that lives until the innermost Pool ends.
namespace anymetal::metal {

template <class T>
using Owned = NS::SharedPtr<T>;

/// Hosts' threads need not have an autorelease pool, so every way into the backend opens one, destructors too.
class Pool {
 public:
  Pool() : pool_(NS::AutoreleasePool::alloc()->init()) {}
  Pool(const Pool&) = delete;
  Pool& operator=(const Pool&) = delete;
  ~Pool() { pool_->release(); }

 private:
  NS::AutoreleasePool* pool_;
};

template <class T>
Owned<T> create() {
  return NS::TransferPtr(T::alloc()->init());
}

NS::String* string_of(const std::string& text);
/// Empty for nil.
std::string text_of(const NS::String* string);
std::string text_of(const NS::Error* error);

/// Empty for nil.
template <class T>
std::vector<T*> elements_of(const NS::Array* array) {
  std::vector<T*> elements(array == nullptr ? 0 : array->count());
  for (std::size_t i = 0; i < elements.size(); ++i) elements[i] = array->object<T>(i);
  return elements;
}

}  // namespace anymetal::metal
