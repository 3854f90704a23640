#pragma once

#include <map>

#include "object.h"

namespace anymetal::metal_emulator {

struct String final : Object {
  explicit String(std::string contents = {});

  static Handle* with_c_string(const char* text, std::size_t encoding);
  Handle* init_with_c_string(const char* contents, std::size_t encoding);
  const char* utf8() const { return text.c_str(); }

  std::string text;
};

struct Array final : Object {
  Array();

  std::size_t count() const { return elements.size(); }
  Handle* at(std::size_t index) const;

  std::vector<std::shared_ptr<Object>> elements;
};

/// Its keys are strings.
struct Dictionary final : Object {
  Dictionary();

  std::size_t count() const { return entries.size(); }
  Handle* find(const String& key) const;
  Handle* key_enumerator() const;

  std::map<std::string, std::shared_ptr<Object>> entries;
};

struct Url final : Object {
  explicit Url(std::string file);

  static Handle* with_path(const String& path);

  std::string path;
};

struct ErrorObject final : Object {
  ErrorObject(long error_code, std::string text);

  long code;
  std::string description;
};

/// Gives the caller an autoreleased NSError, if it asked for one. Returns nil.
Handle* fail_with(Handle** error, long code, std::string description);

struct DispatchData final : Object {
  explicit DispatchData(std::string contents);

  std::string bytes;
};

}  // namespace anymetal::metal_emulator
