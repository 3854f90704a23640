// Matrix types, and the 8 by 8 matrices that a SIMD group holds together.
#include <fmt/core.h>

#include <random>

#include "msl/checks.h"

namespace anymetal::testing {
namespace {

class Matrices : public CheckTest {};
ANYMETAL_ON_EACH_DEVICE(Matrices);

TEST_P(Matrices, AreColumnMajor) {
  check("constant float2x2 turn = float2x2(0, 1, -1, 0);", R"(
      const float2x3 a = float2x3(float3(one, 2, 3), float3(4, 5, 6));
      const float3x2 b = float3x2(1, 2, 3, 4, 5, 6);
      CHECK(a[1] == float3(4, 5, 6) && b[2][0] == 5 && sizeof(a) == 32 && sizeof(half3x2) == 12);
      CHECK(a * float2(1, 10) == float3(41, 52, 63));
      CHECK(float3(1, 10, 100) * a == float2(321, 654));
      const float3x3 product = a * b;
      CHECK(product[0] == float3(9, 12, 15) && product[2] == float3(29, 40, 51));
      CHECK(transpose(a)[2] == float2(3, 6));
      CHECK((2 * a - a * 0.5 + -a / 2)[1] == a[1]);
      CHECK(turn * float2(one, 0) == float2(0, 1));

      half4x4 m(2);
      CHECK(m[1] == half4(0, 2, 0, 0));
      m[3].xy = half2(1, 3);
      m *= m;
      m += half4x4(float4x4(1));
      half4 v = half4(1, 0, 0, 1);
      v *= m;
      CHECK(m[3] == half4(4, 12, 0, 5) && v == half4(5, 0, 0, 9));
      const matrix<bfloat, 2, 2> zeros = {0};
      CHECK(float2(zeros[1]) == 0);

      CHECK(determinant(float2x2({one, 2}, {3, 4})) == -2);
      CHECK(determinant(float3x3(2, 0, 1, 1, 3, 2, 1, 1, 4)) == 18);
      CHECK(determinant(float4x4(one, 0, 2, -1, 3, 0, 0, 5, 2, 1, 4, -3, 1, 0, 5, 0)) == 30);)");
}

TEST_P(Matrices, AreArgumentsByColumn) {
  if (!load("kernel void k(device float* out, constant float2x3& m) { out[0] = m[0].z; out[1] = m[1].x; }")) return;
  const Value columns(Value::List{Value::List{1, 2, 3}, Value::List{4, 5, 6}});
  EXPECT_EQ(run<float>(2, {.threads = {1}}, {columns}), (std::vector<float>{3, 4}));
}

TEST_P(Matrices, LanesHoldTheElementsThatApplesDo) {
  check("", R"(
      threadgroup float tile[64 + 64];
      for (uint i = lane; i < 128; i += 32) tile[i] = i;
      simdgroup_barrier(mem_flags::mem_threadgroup);
      const uint row = lane / 16 * 4 + lane / 2 % 4;
      const uint column = lane / 8 % 2 * 4 + lane % 2 * 2;
      simdgroup_float8x8 m;
      simdgroup_load(m, tile);
      CHECK(m.thread_elements()[0] == row * 8 + column && m.thread_elements()[1] == row * 8 + column + 1);
      simdgroup_load(m, tile, 11, ulong2(2, 1), true);
      CHECK(m.thread_elements()[1] == (1 + column + 1) * 11 + 2 + row);
      // With no barrier between, as lock-step allows.
      simdgroup_store(simdgroup_float8x8(3) * make_filled_simdgroup_matrix<float, 8>(2), tile, 9, ulong2(1, 0));
      CHECK(tile[lane] == (lane % 9 == 0 ? lane : 6));)",
        32);
}

class MatrixProducts : public KernelTest {};
ANYMETAL_ON_EACH_DEVICE(MatrixProducts);

TEST_P(MatrixProducts, MatchPlainSumsInEveryType) {
  constexpr std::size_t groups = 3;  // The middle one returns at once.
  std::mt19937 random(1);
  std::vector<float> values(groups * 3 * 64);
  for (float& value : values) value = static_cast<float>(random() % 9) - 4;  // Every type holds their sums exactly.
  std::vector<float> expected(groups * 64);
  for (std::size_t i = 0; i < expected.size(); ++i) {
    const float* a = &values[i / 64 * 3 * 64];
    if (i / 64 == 1) continue;
    expected[i] = a[128 + i % 64];
    for (std::size_t k = 0; k < 8; ++k) expected[i] += a[i % 64 / 8 * 8 + k] * a[64 + i % 8 * 8 + k];
  }

  for (const auto& [left, right, sum] :
       {std::array{"float", "float", "float"}, std::array{"half", "half", "float"},
        std::array{"bfloat", "bfloat", "bfloat"}, std::array{"float", "half", "half"}}) {
    const bool is_loaded = load(fmt::format(R"(
        template <class T> simdgroup_matrix<T, 8> load_as(const device float* source, bool transposed) {{
          simdgroup_float8x8 wide;
          simdgroup_load(wide, source, 8, 0, transposed);
          simdgroup_matrix<T, 8> m;
          for (int i = 0; i < 2; ++i) m.thread_elements()[i] = T(wide.thread_elements()[i]);
          return m;
        }}
        kernel void k(device float* out, const device float* x, uint group [[simdgroup_index_in_threadgroup]]) {{
          if (group == 1) return;
          x += group * 192;
          auto sum = load_as<{2}>(x + 128, false);
          simdgroup_multiply_accumulate(sum, load_as<{0}>(x, false), load_as<{1}>(x + 64, true), sum);
          simdgroup_float8x8 wide;
          for (int i = 0; i < 2; ++i) wide.thread_elements()[i] = sum.thread_elements()[i];
          simdgroup_store(wide, out + group * 64);
        }})",
                                            left, right, sum));
    if (!is_loaded) continue;
    EXPECT_EQ(run<float>(expected.size(), {.threads = {32 * groups}}, {device().upload(values)}), expected)
        << left << " by " << right;
  }
}

}  // namespace
}  // namespace anymetal::testing
