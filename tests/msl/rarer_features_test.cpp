// The less common parts of the language and its library.
#include "msl/checks.h"

namespace anymetal::testing {
namespace {

class RarerFeatures : public CheckTest {};
ANYMETAL_ON_EACH_DEVICE(RarerFeatures);

TEST_P(RarerFeatures, QuadFunctionsActOnTheActiveLanesOfFour) {
  check("", R"(
      const int q = lane % 4, first = lane - q, x = lane + one;
      CHECK(quad_sum(x) == 4 * first + 10 && quad_max(float2(x, -x)) == float2(first + 4, -first - 1));
      CHECK(quad_product(q + 1) == 24 && quad_or(1 << q) == 15 && quad_xor(q) == 0 && quad_and(q | 4) == 4);
      CHECK(quad_prefix_inclusive_sum(q + 1) == (q + 1) * (q + 2) / 2 && quad_prefix_exclusive_product(2) == 1 << q);
      CHECK(quad_broadcast(x, 2) == first + 3 && quad_shuffle_xor(q, 3) == 3 - q &&
            quad_shuffle(x, 3 - q) == x + 3 - 2 * q);
      const int up = quad_shuffle_up(q, 1), down = quad_shuffle_down(q, 2);
      CHECK(up == max(q - 1, 0) && down == (q < 2 ? q + 2 : q));
      CHECK(quad_shuffle_rotate_up(q, 1) == (q + 3) % 4 && quad_shuffle_and_fill_down(q, q + 4, 1) == q + 1);
      // Each quad leaves out the lanes of another pattern.
      const int pattern = lane / 4 * 2 + (lane / 4 % 3 == 0);
      int total = 0, below = 0;
      for (int i = 0; i < 4; ++i) {
        total += (pattern >> i & 1) * (10 << i);
        below += (pattern >> i & 1) * (i < q);
      }
      if ((pattern >> q & 1) != 0) {
        CHECK(quad_sum(10 << q) == total);
        CHECK(quad_prefix_exclusive_sum(one) == below);
        CHECK(quad_vote::vote_t(quad_active_threads_mask()) == pattern);
        CHECK(quad_is_first() == (below == 0));
        CHECK(quad_broadcast_first(q) == ctz(pattern));
        CHECK(quad_all(q != 3) == (pattern < 8));
        CHECK(quad_any(q == 1) == ((pattern & 2) != 0));
      })",
        32);
}

TEST_P(RarerFeatures, AConditionalMixesHalvesWithOtherNumbers) {
  check(R"(template <class T, class U> bool is(U) { return is_same_v<T, U>; }
           template <class T> T or_zero(bool keep, T x) { return keep ? x : 0; }
           struct Pair { int a; bool operator>(int b) const { return a > b; } };)",
        R"(
      const bool yes = one == 1, no = one == 2;
      half h = 0.1h, g = 2.0h;
      CHECK(is<half>(yes ? h : 0) && is<half>(yes ? one : h) && is<half>(yes ? h : g) && is<half>(yes ? 1.0h : 3));
      CHECK(is<float>(yes ? h : 0.1f) && is<float>(yes ? h / 3.0f : h) && is<bfloat>(yes ? bfloat(1) : 0));
      CHECK((no ? h : 0.1f) == 0.1f && (yes ? h : 0.1f) == float(h) && (no ? h : 2049 * one) == 2048);
      CHECK(or_zero(yes, h) == h && or_zero(no, h) == 0 && or_zero(yes, 5) == 5);
      CHECK((no ? 1 : no ? 0.3f : yes ? no ? 7 : h : g) == float(h));
      CHECK((yes ? h : half2(1, 2)) == half2(h) && (yes && Pair{one} > 0 ? g : 0) == 2);
      int calls = 0;
      if (yes) no ? ++calls : calls += 10;
      { calls += 100; } yes ? (void)++calls : (void)0;
      CHECK(calls == 111 && (no ? &calls : 0) == nullptr);
      (yes ? h : g) = 5;
      thread half& chosen = no ? h : g;
      chosen += 1;
      CHECK(h == 5 && g == 3);
      const half total = lane < 8 ? simd_sum(g) : lane < 12 ? simd_sum(one) : 0;
      CHECK(total == (lane < 8 ? 24 : lane < 12 ? 4 : 0));)",
        32);
}

TEST_P(RarerFeatures, AHalfWidensToFloatBeforeItBecomesAVectorOrAStruct) {
  check(R"(struct Complex { float re; Complex(float x) : re(x) {} template <class T> Complex(T x) : re(x) {} };
           int a(float) { return 1; }  int a(float4) { return 2; }  int a(Complex) { return 3; }
           int b(const float x) { return 1; }  int b(half) { return 2; }
           int c(float) { return 1; }  template <class T> int c(T) { return 2; })",
        "CHECK(a(1.0h) == 1 && a(bfloat(1)) == 1 && b(1.0h) == 2 && b(bfloat(1)) == 1 && c(1.0h) == 2);");
}

TEST_P(RarerFeatures, ARangeOfElementsTakesOneValue) {
  check("", R"(
      int calls = 0;
      const float zeros[3] = {[0 ... 2] = 0.0f};
      float some[5] = {[1 ... 8 / 2 - 1] = ++calls / 2.0};
      CHECK(zeros[2] == 0 && calls == 1);
      CHECK(some[0] == 0 && some[1] == 0.5f && some[3] == 0.5f && some[4] == 0);)");
}

TEST_P(RarerFeatures, AConstexprFunctionMayCallSimdGroupFunctions) {
  check("constexpr int count(bool odd) { if (odd) return simd_sum(1); return simd_sum(100); }",
        "const int total = count(lane < 3); CHECK(total == (lane < 3 ? 3 : 2900));", 32);
}

TEST_P(RarerFeatures, OverloadsMayBeRepeatedForEachAddressSpace) {
  check(R"(struct Box {
             int value;
             Box() thread : value(0) {}
             Box() constant : value(0) {}
             template <class T> void set(T) thread { value = 1; }
             template <class T> void set(T) device { value = 1; }
             void set(float) thread { value = 2; }
             void set(float) device { value = 2; }
           };)",
        "Box a, b; a.set(one); b.set(1.0f); CHECK(a.value == 1 && b.value == 2);");
}

TEST_P(RarerFeatures, AnUnusedTraitMayBeAddedToTheLibrary) {
  check("namespace metal { template <class T> struct own {}; template <> struct own<int> {}; }", "CHECK(one == 1);");
}

TEST_P(RarerFeatures, LanesLeaveALoopWithABarrierTogether) {
  check("", R"(
      threadgroup int shared[32];
      int total = 0;
      for (int i = 0; i < 2 * one; ++i) {
        simdgroup_barrier(mem_flags::mem_threadgroup);
        shared[lane] = 1;
        simdgroup_barrier(mem_flags::mem_threadgroup);
        total += shared[0];
      }
      if (lane == 0) shared[0] = 100;
      threadgroup_barrier(mem_flags::mem_threadgroup);
      CHECK(total == 2 && shared[0] == 100);)",
        32);
}

TEST_P(RarerFeatures, StringsAndBuiltinsAndQualifiedNamesWork) {
  check(R"(constexpr int length(constant char* text) { return *text == 0 ? 0 : 1 + length(text + 1); }
           struct Log { constant char* name; constexpr Log(constant char* text) constant : name(text) {} };
           constant Log journal("a\"b" "\n");
           static_assert(__builtin_ctz(48) == 4 && __builtin_clz(48) == 26, "at compile time");
           template <class T> ::metal::enable_if_t<sizeof(T) == 4, T> larger(T a, T b) { return ::metal::max(a, b); }
           inline ::metal::uint2 twice(uint x) { return x; })",
        R"(CHECK(length(journal.name) == 4 && length("") == 0 && __builtin_popcount(7 * one) == 3);
           CHECK(larger(one, 0) == 1 && twice(one).y == 1);)");
}

TEST_P(RarerFeatures, AnOptionalArgumentMayBeLeftUnbound) {
  if (!load(R"(constant bool given [[function_constant(0)]];
               constant bool scaled = is_function_constant_defined(given) && given;
               struct Settings { int scale; };
               kernel void k(device int* out, constant Settings* settings [[buffer(1), function_constant(scaled)]]) {
                 const int scale = settings->scale;
                 out[0] = scaled ? scale : 7; })")) {
    return;
  }
  EXPECT_EQ(run<int>(1, {.threads = {1}}, {nullptr}), std::vector{7});
}

TEST_P(RarerFeatures, TheCpuMovesMisalignedVectors) {
  if (GetParam() != "cpu") GTEST_SKIP() << "misaligned accesses fault on other devices";
  if (!load(R"(kernel void k(device int* out, constant int& at) {
                 *(device int4*)(out + at) = int4(1, 2, 3, 4);
                 *(device int4*)(out + 5 * at) = *(device int4*)(out + 2 * at); })")) {
    return;
  }
  EXPECT_EQ(run<int>(9, {.threads = {1}}, {1}), (std::vector{0, 1, 2, 3, 4, 2, 3, 4, 0}));
}

TEST_P(RarerFeatures, AllLanesReadBeforeOneOverwrites) {
  check("", R"(
      threadgroup int shared[2];
      if (lane == 0) shared[0] = 1;
      int total = 0;
      for (int i = 0; i < 3 * one; ++i) {
        threadgroup_barrier(mem_flags::mem_threadgroup);
        total += shared[0];
        if (lane < 20) {
          if (lane == 0) shared[0] = 10 * total;
        }
      }
      CHECK(simd_sum(total) == 32 * 121);
      threadgroup uint sums[32];
      sums[lane] = lane;
      threadgroup_barrier(mem_flags::mem_threadgroup);
      for (uint step = 16; step > 0; step /= 2) {
        if (lane < step) sums[lane] += sums[lane + step];
      }
      CHECK(lane > 0 || sums[0] == 496);)",
        32);
}

TEST_P(RarerFeatures, ConstantObjectsHaveOnlyTheConstOverload) {
  check(R"(struct Row {
             int items[2];
             thread int& at(int i) thread { return items[i]; }
             constexpr const thread int& at(int i) const thread { return items[i]; }
             constexpr const constant int& at(int i) const constant { return items[i]; }
           };
           constant Row fixed = {{3, 4}};)",
        "Row row; row.at(one) = fixed.at(one); CHECK(row.items[1] == 4);");
}

TEST_P(RarerFeatures, HalvesMayBeVolatile) {
  check("", R"(
      threadgroup half memory[3];
      volatile threadgroup half* shared = memory;
      shared[0] = half(3 * one);
      shared[1] = shared[0];
      shared[2] = 0.5f;
      half copy = shared[1], later;
      later = shared[2];
      CHECK(copy == 3 && later == 0.5h && float(shared[0]) == 3 && copy / shared[2] == 6 &&
            shared[0] + shared[1] == 6);)");
}

TEST_P(RarerFeatures, QuadsHaveBuiltInArguments) {
  if (!load(
          R"(kernel void k(device uint* out, uint id [[thread_position_in_grid]],
                             uint lane [[thread_index_in_quadgroup]],
                             uint quad [[quadgroup_index_in_threadgroup]], uint quads [[quadgroups_per_threadgroup]]) {
                 out[id] = 100 * quads + 10 * quad + lane; })")) {
    return;
  }
  EXPECT_EQ(run<unsigned>(7, {.threads = {7}, .group_size = {6}}),
            (std::vector<unsigned>{200, 201, 202, 203, 210, 211, 100}));
}

TEST_P(RarerFeatures, PackingRoundsAndClamps) {
  check("", R"(
      CHECK(pack_float_to_unorm4x8(float4(one, 0.5, -3, NAN)) == 0x000080ffu);
      CHECK(pack_half_to_snorm4x8(half4(one, -1, -9, 0.25)) == 0x2081817fu);
      CHECK(pack_float_to_unorm2x16(float2(0.25, 2)) == 0xffff4000u &&
            pack_float_to_snorm2x16(float2(-1, 0.5)) == 0x40008001u);
      CHECK(pack_float_to_unorm10a2(float4(one, 0, 1, 0.34)) == 0x7ff003ffu &&
            pack_float_to_unorm565(float3(one, 0, 0.5)) == 0x801f);
      CHECK(pack_float_to_srgb_unorm4x8(float4(0.5, 0.002, one, 0.5)) == 0x80ff07bcu);
      CHECK(unpack_snorm4x8_to_float(0x007f8180u) == float4(-1, -1, 1, 0));
      CHECK(unpack_unorm2x16_to_half(0xffff0000u) == half2(0, 1));
      for (uint level = zero; level < 256; ++level) {
        const uint bits = level * 0x01000193u;
        CHECK(pack_float_to_unorm4x8(unpack_unorm4x8_to_float(bits)) == bits);
        CHECK(pack_float_to_srgb_unorm4x8(unpack_unorm4x8_srgb_to_float(bits)) == bits);
        CHECK(pack_float_to_unorm10a2(unpack_unorm10a2_to_float(bits)) == bits);
        CHECK(pack_half_to_unorm565(unpack_unorm565_to_half(ushort(bits))) == ushort(bits));
      })");
}

TEST_P(RarerFeatures, WritesReachThroughSwizzles) {
  check("thread int& at(thread int* p, int2 i) { return p[i.x]; }", R"(
      int4 v = int4(one, 2, 3, 4);
      v.zw[zero] = 9;
      (v.yx) = int2(5, 6);
      CHECK(v == int4(6, 5, 9, 4));
      v.wzyx.xy += int2(10, 20);
      v.yz.x *= 2;
      ((v.zx))[1]--;
      const int2 old = v.xw++;
      CHECK(all(v == int4(6, 10, 29, 15)) && all(old == int2(5, 14)));
      int a[2] = {};
      at(a, int2(0, one).yx) = 7;
      CHECK(a[1] == 7 && v.zy.x == 29 && v.zy[1] == 10);)");
}

TEST_P(RarerFeatures, AnOverloadInPreciseOrFastHidesNoOther) {
  check(R"(
      namespace metal {
      namespace precise { bfloat sqrt(bfloat x) { return bfloat(__metal_sqrt(float(x), __METAL_PRECISE_MATH__)); } }
      namespace fast { bfloat floor(bfloat x) { return bfloat(0); } bfloat exp(bfloat x) { return bfloat(0); } }
      })",
        R"(
      CHECK(precise::sqrt(1002001.0 * one) == 1001 && precise::sqrt(bfloat(4 * one)) == 2);
      CHECK(fast::floor(1001.5 * one) == 1001 && fast::exp(0.0 * one) == 1 && ::metal::abs(-one) == 1);)");
}

TEST_P(RarerFeatures, TraitsSeeVectorsAndStructsSpecialisedForEverySpace) {
  check(R"(
      template <class T> struct Target;
      #define TARGET(space) template <class T> struct Target<space T*> { using type = remove_cv_t<T>; };
      TARGET(thread) TARGET(device) TARGET(constant) TARGET(threadgroup)
      using Shared = threadgroup half*;
      using Constant = constant int*;)",
        R"(
      CHECK(is_floating_point_v<half3> && !is_scalar_v<half3> && is_scalar_v<half> && is_unsigned_v<uint2>);
      CHECK(is_same_v<make_unsigned_t<short4>, ushort4> && disjunction_v<is_void<int>, is_signed<int2>>);
      CHECK(is_same_v<Target<Shared>::type, half> && is_same_v<Target<Constant>::type, int>);)");
}

TEST_P(RarerFeatures, AKernelLimitsItsOwnGroups) {
  if (!load(R"(template <int N> [[kernel, max_total_threads_per_threadgroup(N * 32)]]
               void mark(device uint* out, uint id [[thread_position_in_grid]],
                             uint size [[threads_per_threadgroup]]) { out[id] = size; }
               template [[host_name("k")]] [[kernel]] decltype(mark<2>) mark<2>;)")) {
    return;
  }
  EXPECT_EQ(run<unsigned>(128, {.threads = {128}}), std::vector<unsigned>(128, 64));
  EXPECT_THAT([&] { run<unsigned>(65, {.threads = {65}, .group_size = {65}}); },
              fails_with<ArgumentError>("at most 64"));
}

TEST_P(RarerFeatures, AnArgumentBufferHoldsAddresses) {
  if (!load(R"(struct Arguments { int add; const device int* x [[id(1)]]; device int* y [[id(2)]]; };
               kernel void k(device int* out, constant Arguments& given) {
                 out[0] = given.y[0] = given.x[1] + given.add; })")) {
    return;
  }
  const Buffer x = device().upload(std::vector{1, 2});
  const Buffer y = device().upload(std::vector{0});
  const Value given(Value::Record{{"add", 10}, {"x", x.kernel_address()}, {"y", y.kernel_address()}});
  EXPECT_EQ(run<int>(1, {.threads = {1}, .uses = {{x, Access::Read}, {y}}}, {given}), std::vector{12});
  std::vector<int> written(1);
  device().stream().download(y, written);
  EXPECT_EQ(written, std::vector{12});
}

}  // namespace
}  // namespace anymetal::testing
