#include <limits>

#include "msl/checks.h"

namespace anymetal::testing {
namespace {

using Language = CheckTest;

TEST_P(Language, Vectors) {
  check("constant float4 table[] = {float4(1, 2, 3, 4) * 2, float4(0.5)};\nstruct Named { int xy; };", R"(
      static_assert(sizeof(float3) == 16 && alignof(half3) == 8 && sizeof(packed_float3) == 12, "");
      float4 v = float4(float2(one, 2), 3, 4);
      CHECK(v.wzyx == float4(4, 3, 2, 1) && v.rrgg == float4(1, 1, 2, 2) && v[2 + one] == 4 && v.b == 3);
      CHECK(table[zero] == v + v && table[one].y == 0.5f);
      CHECK(int4(v * -1.5f) == int4(-1, -3, -4, -6) && half4(v) / 2 == half4(0.5h, 1, 1.5h, 2));
      v.zx = v.xz;
      v.yw *= 10;
      v.xz /= one + 1;
      CHECK(v == float4(1.5f, 20, 0.5f, 40));
      packed_float3 p = v.xyz;
      p += 1;
      CHECK(float3(p) == float3(2.5f, 21, 1.5f) && p * p == float3(p) * p && dot(p, float3(2, 0, 0)) == 5);
      CHECK(select(int2(1, 2), int2(3, 4), bool2(one, zero)) == int2(3, 2) && any(v > 30) && !all(v > 30));
      CHECK(uchar2(200, 100) + uchar2(100 * one) == uchar2(44, 200) && (~uint2(zero) >> 28) == 15u);
      CHECK(as_type<uint>(half2(one, -2)) == 0xc0003c00 && as_type<float>(0x3f800000 * one) == 1);
      CHECK(cross(float3(one, 0, 0), float3(0, 1, 0)) == float3(0, 0, 1) && length(float2(3 * one, 4)) == 5);
      CHECK(normalize(float2(0, 2 * one)) == float2(0, 1) && reflect(float2(one, -1), float2(0, 1)) == 1.0f);
      CHECK(Named{7}.xy == 7);)");
}

TEST_P(Language, ScalarsAndLiterals) {
  check("enum Sizes { four = 4 };\nstruct Aggregate { Aggregate() = default; int a, b; };\nconstant int shadowed = 5;",
        R"(
      static_assert(is_same_v<decltype(1.0), float> && is_same_v<decltype(1e3), float>, "");
      static_assert(is_same_v<decltype(1.0h * 2), half> && is_same_v<decltype(1.0h * 2.0), float>, "");
      static_assert(!is_same_v<char, int8_t> && char(-1) < 0, "");
      static_assert(is_same_v<decltype(1.5bf), bfloat> && 0b101 + 1'000 + 0x1e == 1035, "");
      CHECK(half(2048 * one) + 1.0h + 1.0h == 2048 && half(2048 * one) + 1.0f == 2049);
      CHECK(bfloat(257 * one) == 256 && bfloat(half(one)) * four == 4 && char(200 * one) < 0);
      half h = one;
      h += 0.5f;
      h *= 3;
      CHECK(h++ == 4.5f && -h == -5.5h && int(h) == 5 && max(h, 6) == 6 && clamp(h, 0.0h, 1.0h) == 1);
      CHECK(numeric_limits<half>::max() == HALF_MAX && numeric_limits<float>::min() == FLT_MIN);
      CHECK(numeric_limits<bfloat>::max() == BFLT_MAX && numeric_limits<float>::lowest() == -MAXFLOAT);
      CHECK(numeric_limits<long>::min() == LONG_MIN && numeric_limits<uchar>::max() == UCHAR_MAX);
      CHECK(isinf(INFINITY * one) && isnan(NAN * one) && fmax(NAN, float(one)) == 1 && signbit(-0.0f * one));
      const int shadowed = 6;
      CHECK(::shadowed + shadowed == 11 && Aggregate{1, 2}.b == 2);
      float punned[2] = {1, 2};
      *(thread uint*)&punned[zero] = 0;
      float zeros[4] = {[0 ... four - 1] = 0.0f};
      CHECK(punned[0] == 0 && zeros[2 + one] == 0);)");
}

TEST_P(Language, TheTranslationDoesNotDisturbUsersNames) {
  check(R"(
      float reversed(float x) { return 1 - x; }
      float component(float4 v, uint i) { return v[3 - i]; }
      template <class To, class From> To bit_cast(From from) { return as_type<To>(from); }
      float next(thread int& state) { return ++state; }
      template <class T> struct Twice { static T of(T x) { return x + x; } };
      template <template <class> class Op, class T> T apply(T x) { return Op<vec<T, 2>>::of(x).y; }
      constant float never_set [[function_constant(0)]];
      struct Unused { float v; };
      Unused operator*(Unused a, Unused b) { return {a.v * b.v * never_set}; }
      struct Used { float v; };
      Used operator-(Used a) { return {-a.v}; })",
        R"(
      CHECK(reversed(half(0.25f * one)) == 0.75f && component(float4(1, 2, 3, 4), zero) == 4);
      CHECK(bit_cast<ushort>(half(one)) == 0x3c00 && apply<Twice>(3.0f * one) == 6 && (-Used{2}).v == -2);
      int state = zero;
      CHECK(float3(next(state), next(state), next(state)) == float3(1, 2, 3));
      CHECK(0x1.8p3f == 12 && 0x1.0p-1f == 0.5f && 0x1p+4f == 16 && 0x1.ap-1 == 0.8125f && 0xe + 1 == 15);)");
}

TEST_P(Language, AVariableMayHideATemplateAroundSimdOperations) {
  if (!load(R"(
      template <class T> T sum(T x) { return x; }
      template <class T> constexpr constant int limit = 16;
      struct Counter { uint sum; };
      struct Total { float operator()(float x) { return simd_sum(x); } };
      kernel void k(device float* out, uint lane [[thread_index_in_simdgroup]]) {
        uint one = sum<uint>(1);
        const Counter counter = {lane};
        uint sum = lane;
        const float local = sum < limit<int> ? simd_sum(1.0f) : one > lane - lane;
        const float member = counter.sum < 16 ? simd_sum(1.0f) : one > lane - lane;
        device float* target = one ? out : 0;
        target[lane] = Total()(local) + simd_sum(member);
      })")) {
    return;
  }
  EXPECT_EQ(run<float>(32, {.threads = {32}}), std::vector<float>(32, 2 * (16 * 16 + 16)));
}

TEST_P(Language, IntegersNeverTrap) {
  check("struct Bits { uint low : 4; };", R"(
      int lowest = INT_MIN + zero, n = 7;
      volatile int unspecified = n / zero + n % zero + lowest / -one + lowest % -one + (int2(n) / zero).x + 1ul / zero;
      n /= zero;
      CHECK(-7 / (one + one) == -3 && 7 * 3 / (2 * one) * 2 == 20 && -7 % (3 * one) == -1 && 7u / -one == 0);
      CHECK(1 << (32 + one) == 2 && 1ul << (32 + one) == 0x200000000 && -8 >> (33 * one) == -4);
      CHECK(1 << 1 + 32 * one == 2);
      CHECK(uint2(1) << uint2(33 * one, 2) == uint2(2, 4) && uchar(1) << (8 * one) == 256);
      n = 48;
      n >>= 32 + one;
      n %= 4 + one;
      CHECK(n == 4 && Bits{9}.low / (one + 1) == 4 && Bits{9}.low << one == 18);)");
}

TEST_P(Language, IntegerFunctions) {
  check("", R"(
      CHECK(clz(ushort(one)) == 15 && clz(zero) == 32 && ctz(ulong(zero)) == 64 && ctz(uchar(8 * one)) == 3);
      CHECK(popcount(char(-one)) == 8 && popcount(uint2(7, one)) == uint2(3, 1) && reverse_bits(uchar(one)) == 128);
      CHECK(rotate(0x80000001u, uint(one)) == 3 && rotate(uchar(0x81), uchar(zero)) == 0x81);
      CHECK(addsat(INT_MAX, one) == INT_MAX && subsat(uint(zero), 1u) == 0 && subsat(char(-128), char(one)) == -128);
      CHECK(madsat(INT_MAX, 2 * one, INT_MIN) == INT_MAX - 1);
      CHECK(madsat(short(-300), short(300 * one), short(5)) == SHRT_MIN);
      CHECK(mulhi(UINT_MAX, uint(4 * one)) == 3 && mulhi(-1l, long(one)) == -1 && absdiff(INT_MIN, one) == 0x80000001u);
      CHECK(hadd(INT_MAX, INT_MAX - one) == INT_MAX - 1 && rhadd(one, 2) == 2 && abs(int2(-one, 2)) == int2(1, 2));
      CHECK(extract_bits(0xf0 * one, 4, 4) == -1 && extract_bits(0xf0u * one, 4, 4) == 15);
      CHECK(insert_bits(0xffffu, uint(zero), 4, 8) == 0xf00f && clamp(int3(-5, one, 9), 0, 3) == int3(0, 1, 3));
      CHECK(median3(3, one, 2) == 2 && min(uint2(1, 9), uint(4 * one)) == uint2(1, 4));)");
}

TEST_P(Language, FunctionConstants) {
  check(R"(
      constant bool flag [[function_constant(0)]];
      constant float3 scale [[function_constant(1)]];
      constant short count [[function_constant(2)]];
      constant half optional [[function_constant(3)]];
      constant int unused [[function_constant(4)]];
      constant int derived = flag ? count * 2 : 0;
      constant bool has_optional = is_function_constant_defined(optional);
      kernel void other(device int* out) { *out = unused; })",
        R"(
      const int unused = 1;
      CHECK(derived == -6 && scale.x == 0.1f && isinf(scale.y) && is_function_constant_defined(flag) && unused);
      CHECK((has_optional ? optional : 2.0h) == 2);)",
        1, {{"flag", true}, {"scale", Value::List{0.1F, std::numeric_limits<float>::infinity(), 0}}, {"count", -3}});
}

TEST_P(Language, OverloadsThatDifferOnlyInAddressSpaceMerge) {
  check(R"(
      int first(const device int* p) { return *p; }
      int first(const thread int* p) { return *p; }
      int first(constant int* p) { return *p; }
      float dot(float a, float b) { return a * b + 1; }
      struct S { int v; int get() const thread { return v; } int get() const threadgroup { return v; } };)",
        "CHECK(first(&one) == 1 && first(&zero) == 0 && S{3}.get() == 3 && dot(2.0f, 3.0f) == 7);");
}

TEST_P(Language, TemplateInstantiations) {
  const std::string source = R"(
      namespace lib {
      template <class T> T twice(T x) { return x + x; }
      template <> short twice(short x) { return 3 * x; }
      template <class T, T (*F)(T), int N = 1>
      [[kernel]] void fill(device float* out, constant T& x) { *out = F(x) * N; }
      typedef decltype(fill<short, twice, 2>) Fill;
      template [[host_name("through" "_typedef")]] kernel Fill fill<short, twice, 10>;
      template [[host_name("repeated")]] [[kernel]] void fill<half, twice<half>>(device float*, constant half&);
      })";
  for (const auto& [name, expected] : {std::pair("through_typedef", 7.0F * 3 * 10), std::pair("repeated", 7.0F * 2)}) {
    if (!load(source, {}, name)) continue;
    EXPECT_EQ(run<float>(1, {.threads = {1}}, {7})[0], expected) << name;
  }
}

TEST_P(Language, StructArgumentsHaveTheirReflectedLayout) {
  if (!load(R"(
      enum class Mode : uchar { a, b };
      template <class T, int N> struct Row { T cells[N + 1]; };
      struct Arguments { Mode mode; float3 v; packed_half3 p; Row<short, 1> rows[2]; alignas(32) bool last; };
      kernel void k(device float* out, constant Arguments& a) {
        *out = int(a.mode) + a.v.z * 10 + a.p.y * 100 + a.rows[1].cells[0] * 1000 + a.last * 10000;
      })")) {
    return;
  }
  using List = Value::List;
  const auto row = [](int first) { return Value(Value::Record{{"cells", List{first, 0}}}); };
  const Value arguments = List{1, List{0, 0, 2}, List{0, 3, 0}, List{row(0), row(4)}, true};
  EXPECT_EQ(run<float>(1, {.threads = {1}}, {arguments})[0], 14321);
}

ANYMETAL_ON_EACH_DEVICE(Language);

}  // namespace
}  // namespace anymetal::testing
