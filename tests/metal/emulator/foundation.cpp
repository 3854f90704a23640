#include "foundation.h"

#include <algorithm>
#include <bit>
#include <optional>
#include <string_view>

#include "method.h"

namespace anymetal::metal_emulator {
namespace {

class Enumerator final : public Object {
 public:
  Enumerator() : Object(type()) {}

  std::vector<std::shared_ptr<Object>> elements;

 private:
  Handle* next() { return position_ < elements.size() ? borrowed(elements[position_++]) : nullptr; }

  static const Class& type() {
    static const Class& type =
        define_class("NSEnumerator", Lifetime::transient, {method<&Enumerator::next>("nextObject")});
    return type;
  }

  std::size_t position_ = 0;
};

/// Judges only the lengths of sequences, which is enough to tell UTF-8 from Latin-1.
bool is_utf8(std::string_view text) {
  int expected = 0;
  for (const char byte : text) {
    const int ones = std::countl_one(static_cast<unsigned char>(byte));
    if ((expected > 0) != (ones == 1) || ones > 4) return false;
    expected = expected > 0 ? expected - 1 : std::max(ones - 1, 0);
  }
  return expected == 0;
}

/// As UTF-8. Foundation gives nil, with no complaint, for text that is not in the encoding.
std::optional<std::string> decode(const char* text, std::size_t encoding) {
  constexpr std::size_t utf8 = 4, latin1 = 5;
  if (!check(text != nullptr, Rule::invalid_argument, "the text is null") ||
      !check(encoding == utf8 || encoding == latin1, Rule::invalid_argument, "only UTF-8 and Latin-1 are emulated")) {
    return std::nullopt;
  }
  if (encoding == utf8) return is_utf8(text) ? std::optional<std::string>(text) : std::nullopt;
  std::string result;
  for (const unsigned char code : std::string_view(text)) {
    if (code >= 0x80) result += static_cast<char>(0xc0 | code >> 6);
    result += static_cast<char>(code >= 0x80 ? 0x80 | (code & 0x3f) : code);
  }
  return result;
}

const Class& string_class() {
  static const Class& type = define_class(
      "NSString", Lifetime::transient,
      {method<&String::init_with_c_string>("initWithCString:encoding:"), method<&String::utf8>("UTF8String")});
  return type;
}

const Class& array_class() {
  static const Class& type = define_class("NSArray", Lifetime::transient,
                                          {method<&Array::count>("count"), method<&Array::at>("objectAtIndex:")});
  return type;
}

const Class& dictionary_class() {
  static const Class& type =
      define_class("NSDictionary", Lifetime::transient,
                   {method<&Dictionary::count>("count"), method<&Dictionary::find>("objectForKey:"),
                    method<&Dictionary::key_enumerator>("keyEnumerator")});
  return type;
}

const Class& url_class() {
  static const Class& type = define_class("NSURL", Lifetime::transient, {});
  return type;
}

const Class& error_class() {
  static const Class& type =
      define_class("NSError", Lifetime::transient,
                   {method<&ErrorObject::code>("code"), method<&ErrorObject::description>("localizedDescription")});
  return type;
}

const Class& dispatch_data_class() {
  static const Class& type = define_class("dispatch_data", Lifetime::transient, {});
  return type;
}

}  // namespace

String::String(std::string contents) : Object(string_class()), text(std::move(contents)) {}

Handle* String::with_c_string(const char* text, std::size_t encoding) {
  const std::optional<std::string> decoded = decode(text, encoding);
  return decoded ? autoreleased_string(*decoded) : nullptr;
}

Handle* String::init_with_c_string(const char* contents, std::size_t encoding) {
  const std::optional<std::string> decoded = decode(contents, encoding);
  if (!decoded) {
    release();
    return nullptr;
  }
  text = *decoded;
  return handle();
}

Handle* autoreleased_string(std::string text) {
  return autoreleased(std::make_shared<String>(std::move(text)));
}

Array::Array() : Object(array_class()) {}

Handle* Array::at(std::size_t index) const {
  if (!check(index < count(), Rule::out_of_bounds, "index {} is not among {} elements", index, count())) return nullptr;
  return borrowed(elements[index]);
}

Dictionary::Dictionary() : Object(dictionary_class()) {}

Handle* Dictionary::find(const String& key) const {
  const auto found = entries.find(key.text);
  return found != entries.end() ? borrowed(found->second) : nullptr;
}

Handle* Dictionary::key_enumerator() const {
  const auto keys = std::make_shared<Enumerator>();
  for (const auto& entry : entries) keys->elements.push_back(std::make_shared<String>(entry.first));
  // Foundation promises no order.
  std::ranges::reverse(keys->elements);
  return autoreleased(keys);
}

Url::Url(std::string file) : Object(url_class()), path(std::move(file)) {}

Handle* Url::with_path(const String& path) {
  return autoreleased(std::make_shared<Url>(path.text));
}

ErrorObject::ErrorObject(long error_code, std::string text)
    : Object(error_class()), code(error_code), description(std::move(text)) {}

Handle* fail_with(Handle** error, long code, std::string description) {
  if (error != nullptr) *error = autoreleased(std::make_shared<ErrorObject>(code, std::move(description)));
  return nullptr;
}

DispatchData::DispatchData(std::string contents) : Object(dispatch_data_class()), bytes(std::move(contents)) {}

extern "C" Handle* dispatch_data_create(const char* bytes, std::size_t size, void* /*queue*/, void* destructor) {
  const Lock lock;
  check(destructor == nullptr, Rule::invalid_argument, "dispatch_data_create is emulated only for copying");
  return owned(std::make_shared<DispatchData>(std::string(bytes, bytes + size)));
}

extern "C" void dispatch_release(Handle* data) {
  const Lock lock;
  if (check(data != nullptr, Rule::invalid_argument, "dispatch_release is given null") &&
      check(data->object != nullptr, Rule::over_release, "dispatch_release is given a dead object")) {
    data->object->release();
  }
}

}  // namespace anymetal::metal_emulator
