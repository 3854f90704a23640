#pragma once

#include "object.h"

namespace anymetal::metal_emulator {

class CompileOptions final : public Object {
 public:
  CompileOptions();

  /// The CPU's compiler has one switch, so math is precise only if both arithmetic and functions are.
  bool fast_math() const { return fast_arithmetic_ || fast_functions_; }
  /// Whether the system being posed as has the chosen version of the language.
  bool language_is_available() const;

 private:
  static const Class& type();

  void set_language_version(std::size_t version) { language_version_ = version; }
  void set_fast_math(bool enabled) { fast_arithmetic_ = fast_functions_ = enabled; }
  void set_math_mode(long mode);
  void set_math_functions(long precision);

  std::size_t language_version_ = 0;
  bool fast_arithmetic_ = true;
  bool fast_functions_ = true;
};

}  // namespace anymetal::metal_emulator
