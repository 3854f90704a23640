#include <filesystem>

#include "msl/kernel_test.h"
#include "support/files.h"
#include "support/temporary_folder.h"

namespace anymetal::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::Field;
using Kind = TypeLayout::Kind;

auto named(const std::string& name) {
  return Field(&KernelInfo::name, name);
}

TypeLayout layout_of(const std::string& declarations, const std::string& type) {
  const Module module(prelude + declarations + "\nkernel void k(constant " + type + "& x) {}");
  module.compile("k", "cpu");  // The compiler checks what reflection says.
  return module.kernel("k").buffers.at(0).type;
}

TEST(Preprocessor, TakesTextAsEditorsWriteIt) {
  EXPECT_THAT(Module("\xEF\xBB\xBF#define NAME \\\r\n k\r\nkernel void NAME() {} // caf\xC3\xA9's end").kernels(),
              ElementsAre(named("k")));
  EXPECT_THAT(Module("").kernels(), ElementsAre());
}

TEST(Preprocessor, FindsIncludesAndDefines) {
  const TemporaryFolder folder;
  std::filesystem::create_directory(folder.path() / "lib");
  write_file(folder.path() / "lib/outer.h", "#pragma once\n#include \"inner.h\"\nkernel void outer() {}");
  write_file(folder.path() / "lib/inner.h", "kernel void INNER() {} // no final newline");
  const Module module(R"(
      #include <lib/outer.h>
      #include "lib/../lib/outer.h"
      #include <metal_math>
      #define PASTE(a, ...) a##__VA_ARGS__
      #if __METAL_VERSION__ >= 310 && __cplusplus == 201402L && defined(M_PI_F) && !__has_include(<absent>)
      kernel void PASTE(la, st)() {}
      #endif)",
                      {.include_dirs = {folder.path()}, .defines = {{"INNER", "inner"}}});
  EXPECT_THAT(module.kernels(), ElementsAre(named("inner"), named("outer"), named("last")));
  EXPECT_EQ(module.kernel("inner").location.file, folder.path() / "lib/inner.h");
  EXPECT_EQ(module.kernel("last").location.line, 7);
}

TEST(Reflection, NamesKernels) {
  const Module module(R"(
      void helper() {}
      kernel void declared_only();
      namespace a::b { [[kernel, max_total_threads_per_threadgroup(64)]] void nested(void) {} }
      [[host_name("renamed")]] kernel void original() {}
      template <class T> kernel void generic(device T* x) {}
      template kernel void generic<int>(device int*);
      template [[host_name("deduced")]] kernel void generic(device short*);
      template [[host_name("typed")]] kernel decltype(generic<vec<half, 2>>) generic<vec<half, 2>>;)");
  EXPECT_THAT(module.kernels(), ElementsAre(named("a::b::nested"), named("renamed"), named("generic<int>"),
                                            named("deduced"), named("typed")));
  EXPECT_EQ(module.kernel("typed").buffers.at(0).type.name, "half2");
  module.compile("a::b::nested", "cpu");
  module.compile("typed", "cpu");
  module.compile("deduced", "cpu");
}

TEST(Reflection, GivesIndicesAndAccess) {
  const Module module(R"(
      enum { slot = 1 };
      typedef const device float* Input;
      template <class T>
      kernel void k(device float* a, float const device* b [[buffer(slot - 1)]], constant unsigned int& c,
                    device T* d, Input e, device float* const f [[buffer(30)]], device void* g,
                    constant float (&h)[3], threadgroup half* t, uint id [[thread_position_in_grid]]) {}
      template [[host_name("k")]] kernel decltype(k<const int>) k<const int>;)");
  std::vector<std::uint32_t> indices;
  std::string writable;
  for (const ParameterInfo& parameter : module.kernel("k").buffers) {
    indices.push_back(parameter.index);
    if (parameter.writable) writable += parameter.name;
  }
  EXPECT_THAT(indices, ElementsAre(1, 0, 2, 3, 4, 30, 5, 6));
  EXPECT_EQ(writable, "afg");
  EXPECT_EQ(module.kernel("k").buffers.back().type.size, 3 * sizeof(float));
  EXPECT_EQ(module.kernel("k").threadgroup.at(0).index, 0);
  module.compile("k", "cpu");
}

TEST(Reflection, WorksOutLayouts) {
  const TypeLayout layout = layout_of(R"(
      constant constexpr int n = 1 << 2;
      namespace geometry { typedef struct { packed_float3 p; char tag; } Point; }
      using Pair = array<geometry::Point, n / 2>;
      struct alignas(64) All {
        static constexpr uint rows = sizeof(half3) > 6 ? 3 : 1;
        using Cell = unsigned short;
        enum Kind : short { small, large } kind;
        Cell grid[rows][large + 1], extra;
        float scaled(float x) const { return x * extra; }
        Pair pair;
        struct { float3 v; } inner;
        atomic_uint counter;
        long last = 0;
      };)",
                                      "All");
  std::vector<std::string> fields;
  fields.reserve(layout.fields.size());
  for (const FieldLayout& field : layout.fields) fields.push_back(field.name + " " + field.type.name);
  EXPECT_THAT(fields, ElementsAre("kind Kind", "grid unsigned short[3][2]", "extra unsigned short", "pair Point[2]",
                                  "inner inner", "counter atomic_uint", "last long"));
  EXPECT_EQ(layout.alignment, 64);
}

TEST(Reflection, IsOpaqueRatherThanWrong) {
  for (const char* definition :
       {"struct S { int a : 3; };", "union S { int a; half b; };", "struct B { int a; }; struct S : B { int b; };",
        "struct S { char a; int b; } __attribute__((packed));", "struct S { union { int a; float b; }; };",
        "template <class T> struct W { T a; }; template <> struct W<int> { long a; }; using S = W<int>;"}) {
    EXPECT_EQ(layout_of(definition, "S").kind, Kind::Opaque) << definition;
  }
}

TEST(Reflection, TheCompilerCatchesAMisreadLayout) {
  // Reflection evaluates in 64 bits, and so misses that this length wraps.
  EXPECT_THAT([] { layout_of("constant uchar n = 257; struct S { int a[n]; };", "S"); },
              fails_with<CompileError>(":3: error", "reflection misread the type of parameter 'x'"));
}

}  // namespace
}  // namespace anymetal::testing
