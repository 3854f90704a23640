#include "compile_options.h"

#include "method.h"
#include "system.h"

namespace anymetal::metal_emulator {
namespace {

bool has_math_modes() {
  return is_at_least(15, 18);
}

}  // namespace

CompileOptions::CompileOptions() : Object(type()) {}

bool CompileOptions::language_is_available() const {
  constexpr std::size_t version_3_1 = 0x30001, version_3_2 = 0x30002, version_4_0 = 0x40000;
  return language_version_ <= (is_at_least(26, 26) ? version_4_0 : is_at_least(15, 18) ? version_3_2 : version_3_1);
}

void CompileOptions::set_math_mode(long mode) {
  constexpr long safe = 0;
  fast_arithmetic_ = mode != safe;
}

void CompileOptions::set_math_functions(long precision) {
  constexpr long precise = 1;
  fast_functions_ = precision != precise;
}

const Class& CompileOptions::type() {
  static const Class& type =
      define_class("MTLCompileOptions", Lifetime::transient,
                   {method<&CompileOptions::set_language_version>("setLanguageVersion:"),
                    method<&CompileOptions::set_fast_math>("setFastMathEnabled:"),
                    method<&CompileOptions::set_math_mode>("setMathMode:", has_math_modes),
                    method<&CompileOptions::set_math_functions>("setMathFloatingPointFunctions:", has_math_modes)});
  return type;
}

}  // namespace anymetal::metal_emulator
