// Rules of C++ that the translator's rewriting could break.
#include "msl/checks.h"

namespace anymetal::testing {
namespace {

class CppRules : public CheckTest {};
ANYMETAL_ON_EACH_DEVICE(CppRules);

TEST_P(CppRules, NarrowUnsignedBitFieldsActAsInts) {
  check("struct Bits { uint low : 4, high : 12; uint whole : 32; int half_of(int x) { return x / low; } };", R"(
      Bits b = {2, 100, 2};
      const thread Bits* p = &b;
      int n = -6 * one;
      CHECK(n / b.low == -3 && n % p->high == -6 && (n / (b.low)) == -3 && b.half_of(n) == -3);
      CHECK(b.high / n == -16 && (b.high) % n == 4 && (b.low << one) - 5 < 0 && (p->low >> one) - 2 < 0);
      CHECK(n / b.whole == 2147483645u && (b.whole << one) - 5 > 0);
      n /= b.low;
      CHECK(n == -3);)");
}

TEST_P(CppRules, VolatileNumbersTakePartInArithmetic) {
  check("", R"(
      volatile int two = 2 * one, none = zero;
      volatile half h = 1.5h;
      h += 2;
      h *= 0.5h;
      CHECK(7 / two == 3 && two % (one + 2) == 2 && (two / none) * zero == 0 && h == 1.75f);)");
}

TEST_P(CppRules, CharIsSignedAndNotTheSameTypeAsInt8) {
  check("int f(char) { return 1; } int f(int8_t) { return 2; }", R"(
      CHECK(f(char(one)) == 1 && f(int8_t(one)) == 2 && f(char4(one).y) == 1 && f('a') == 1);
      CHECK(char(255 * one) == -1 && abs(char2(-3)).x == 3 && min(int8_t(-1), int8_t(one)) == -1);)");
}

TEST_P(CppRules, TheLibrarysOverloadsWinOverAUsersTemplate) {
  check("template <class T> T fmod(T, T) { return T(42); } template <class T> T sign(T) { return T(42); }", R"(
      CHECK(fmod(-7.0f, 4.0f) == -3 && fmod(7, 4) == 42);
      CHECK(fmod(float2(-7), float2(4)) == -3 && sign(int2(1)) == 42);
      CHECK(sign(half3(-2)) == -1);)");
}

TEST_P(CppRules, FunctionsOfOneNameInTwoNamespacesAreNoOverloads) {
  check("namespace a { void f(float) {} } namespace b { int f(float) { return 1; } } using b::f;",
        "a::f(1.0h); CHECK(f(1.0h) == 1);");
}

TEST_P(CppRules, APastedCommaGoesWithEmptyArguments) {
  check("#define SUM(first, ...) sum(first, ##__VA_ARGS__)\nint sum(int a, int b = 10) { return a + b; }",
        "CHECK(SUM(1) == 11 && SUM(1, 2) == 3);");
}

TEST_P(CppRules, LimitsInDecimalDigits) {
  check("using F = numeric_limits<float>; using H = numeric_limits<half>;", R"(
      CHECK(int4(F::digits10, F::max_digits10, F::max_exponent10, F::min_exponent10) == int4(6, 9, 38, -37));
      CHECK(int4(H::digits10, H::max_digits10, H::max_exponent10, H::min_exponent10) == int4(3, 5, 4, -4));
      CHECK(numeric_limits<int>::digits10 == 9 && numeric_limits<ulong>::digits10 == 19);)");
}

TEST_P(CppRules, AFunctionConstantMayBeInANamespace) {
  check("namespace tuning { constant int size [[function_constant(0)]]; }",
        "const thread int* none = NULL; CHECK(!is_function_constant_defined(tuning::size) && !none);");
}

}  // namespace
}  // namespace anymetal::testing
