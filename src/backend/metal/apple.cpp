#include "backend/metal/apple.h"

namespace anymetal::metal {

NS::String* string_of(const std::string& text) {
  NS::String* string = NS::String::string(text.c_str(), NS::UTF8StringEncoding);
  // Sources from Windows have comments in other encodings, and any bytes are valid Latin-1.
  return string != nullptr ? string : NS::String::string(text.c_str(), NS::ISOLatin1StringEncoding);
}

std::string text_of(const NS::String* string) {
  const char* text = string == nullptr ? nullptr : string->utf8String();
  return text == nullptr ? "" : text;
}

std::string text_of(const NS::Error* error) {
  return error == nullptr ? "Metal gave no reason" : text_of(error->localizedDescription());
}

}  // namespace anymetal::metal
