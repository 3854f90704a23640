#include <cstring>
#include <numeric>

#include "runtime/kernels.h"
#include "support/each_device.h"

namespace anymetal::testing {
namespace {

constexpr std::string_view source = R"(
#include <metal_stdlib>
using namespace metal;

struct Shape { uchar tag; float2 scale; short sizes[3]; };

kernel void echo(device float* out, constant Shape& shape, constant int* list, constant half& small) {
  out[0] = shape.tag;
  out[1] = shape.scale.y;
  out[2] = shape.sizes[2];
  out[3] = list[list[0]];
  out[4] = small;
}

kernel void reverse(device uint* x, threadgroup uint* unused [[threadgroup(0)]],
                    threadgroup uint* tile [[threadgroup(3)]], uint i [[thread_position_in_threadgroup]],
                    uint n [[threads_per_threadgroup]]) {
  tile[i] = x[i];
  threadgroup_barrier(mem_flags::mem_threadgroup);
  x[i] = tile[n - 1 - i];
}

kernel void rows(device uint* x, uint3 position [[thread_position_in_grid]]) { x[position.y] = position.y; }
)";

TEST(Argument, BytesOfAStructHaveZerosForPadding) {
#if !__has_builtin(__builtin_clear_padding)
  GTEST_SKIP() << "this compiler cannot find a type's padding";
#endif
  struct Padded {
    std::int64_t wide;
    std::int32_t narrow;
  } padded;
  std::memset(&padded, 0xFF, sizeof(padded));
  Argument::Bytes expected(12, std::byte{0xFF});
  expected.resize(16);
  EXPECT_EQ(std::get<Argument::Bytes>(Argument::bytes_of(padded).data()), expected);
}

class Dispatch : public EachDevice {
 protected:
  Pipeline kernel(std::string_view name) const { return device().library(source).pipeline(name); }
  static Value shape(Value tag) {
    return Value::Record{{"tag", std::move(tag)}, {"scale", Value::List{1.5, 2.5}}, {"sizes", Value::List{1, 2, -3}}};
  }
};
ANYMETAL_ON_EACH_DEVICE(Dispatch);

TEST_P(Dispatch, ValuesBytesAndBuffersReachTheSameParameters) {
  struct alignas(8) HostShape {
    std::uint8_t tag = 200;
    alignas(8) float scale[2] = {1.5F, 2.5F};
    std::int16_t sizes[3] = {1, 2, -3};
  };
  std::vector<std::int32_t> list(100, 0);
  list[0] = 99;
  list[99] = -8;
  const std::vector<std::vector<Argument>> forms{
      {shape(200), Value(Value::List{2, 0, -8}), 0.25},
      {Argument::bytes_of(HostShape{}), Argument::bytes(std::as_bytes(std::span(list))),
       Argument::bytes_of<std::uint16_t>(0x3400)},
      {device().upload(std::array<HostShape, 1>{}), device().upload(list), 0.25F},
  };
  for (std::vector<Argument> arguments : forms) {
    const Buffer out = device().upload(std::vector<float>(5));
    arguments.insert(arguments.begin(), out);
    device().stream().dispatch(kernel("echo"), arguments, {.threads = {1}});
    EXPECT_EQ(download<float>(out), (std::vector<float>{200, 2.5F, -3, -8, 0.25F}));
  }
}

TEST_P(Dispatch, WrongArgumentsAreNamed) {
  const Pipeline echo = kernel("echo");
  const Buffer out = device().allocate(64);
  const auto with = [&](std::vector<Argument> arguments) {
    return [&, arguments = std::move(arguments)] { device().stream().dispatch(echo, arguments, {.threads = {1}}); };
  };
  const auto before = device().counters().at("dispatches");
  EXPECT_THAT(with({out}), fails_with<ArgumentError>("'echo'", "4 arguments (out, shape, list, small)", "got 1"));
  EXPECT_THAT(with({1.0, shape(1), 0, 0}), fails_with<ArgumentError>("'out'", "needs a buffer"));
  EXPECT_THAT(with({out, shape(1), 0, 0}), fails_with<ArgumentError>("'list'", "a sequence"));
  EXPECT_THAT(with({nullptr, shape(1), out, 0}), fails_with<ArgumentError>("'out' is unbound"));
  EXPECT_THAT(with({out, shape(1), out, nullptr}), fails_with<ArgumentError>("'small' is unbound"));
  EXPECT_THAT(with({out, shape(256), 0, 0}), fails_with<ArgumentError>("'shape.tag'", "0 to 255", "256"));
  EXPECT_THAT(with({out, shape(1), Value(Value::List{1.0}), 0}),
              fails_with<ArgumentError>("'list[0]'", "an integer", "floating-point"));
  EXPECT_THAT(with({out, shape(1), out, 70000}), fails_with<ArgumentError>("'small'", "range", "70000"));
  EXPECT_THAT(with({out, Value(Value::Record{{"tag", 1}}), 0, 0}),
              fails_with<ArgumentError>("lacks the field 'scale'"));
  EXPECT_THAT(with({out, Value(Value::Record{{"tug", 1}}), 0, 0}), fails_with<ArgumentError>("no field 'tug'"));
  EXPECT_THAT(with({out, out.range(0, 22), 0, 0}), fails_with<ArgumentError>("'shape'", "24 bytes", "22"));
  EXPECT_THAT(with({out, Argument::bytes_of(1), 0, 0}), fails_with<ArgumentError>("'shape'", "24 bytes", "4"));
  EXPECT_THAT(with({out.range(2, 20), shape(1), 0, 0}), fails_with<ArgumentError>("'out'", "multiple of 4"));
  EXPECT_THAT(with({out, shape(1), Value(Value::List(1024, 0)), 0}), fails_with<ArgumentError>("'list'", "4096"));
  EXPECT_EQ(device().counters().at("dispatches"), before);
}

TEST_P(Dispatch, WrongLaunchesAreNamed) {
  const Pipeline reverse = kernel("reverse");
  const Buffer x = device().allocate(64);
  const auto with = [&](const Launch& launch) {
    return [&, launch] { device().stream().dispatch(reverse, {x}, launch); };
  };
  EXPECT_THAT(with({}), fails_with<ArgumentError>("exactly one of threads, groups and indirect"));
  EXPECT_THAT(with({.threads = {1}, .groups = {1}}), fails_with<ArgumentError>("exactly one"));
  EXPECT_THAT(with({.groups = {1}}), fails_with<ArgumentError>("group_size"));
  EXPECT_THAT(with({.threads = {-1}}), fails_with<ArgumentError>("threads is -1x1x1"));
  EXPECT_THAT(with({.threads = {1}, .group_size = {0}}), fails_with<ArgumentError>("group_size is 0x1x1"));
  EXPECT_THAT(with({.threads = {1}, .group_size = {64, 32}}),
              fails_with<ArgumentError>("64x32x1", std::to_string(reverse.max_threads_per_group())));
  EXPECT_THAT(with({.groups = {1 << 30}, .group_size = {8}}), fails_with<ArgumentError>("on one axis"));
  EXPECT_THAT(with({.groups = {1 << 20, 1 << 20}, .group_size = {1}}), fails_with<ArgumentError>("groups"));
  EXPECT_THAT(with({.threads = {1}}), fails_with<ArgumentError>("'tile'", "threadgroup_memory at index 3"));
  EXPECT_THAT(with({.threads = {1}, .threadgroup_memory = {{1, 16}}}), fails_with<ArgumentError>("threadgroup(1)"));
  EXPECT_THAT(with({.threads = {1}, .threadgroup_memory = {{3, 1 << 20}}}),
              fails_with<ArgumentError>("'tile'", "1048576"));
}

TEST_P(Dispatch, ThreadgroupMemoryIsGivenByIndex) {
  const Buffer x = device().upload(Words{1, 2, 3, 4, 5});
  device().stream().dispatch(kernel("reverse"), {x}, {.threads = {5}, .threadgroup_memory = {{3, 20}}});
  EXPECT_EQ(download<std::uint32_t>(x), (Words{5, 4, 3, 2, 1}));
}

TEST_P(Dispatch, EmptyGridsAndBuffersDoNothing) {
  const Buffer x = device().upload(Words{7});
  device().stream().dispatch(kernel("rows"), {x}, {.threads = {4, 0}});
  device().stream().dispatch(kernel("rows"), {device().allocate(0)}, {.groups = {0}, .group_size = {32}});
  EXPECT_EQ(download<std::uint32_t>(x), Words{7});
  EXPECT_TRUE(download<std::uint32_t>(device().upload(Words{})).empty());
}

TEST_P(Dispatch, AGridMayPassCudasLimitOnY) {
  Words expected(70000);
  const Buffer x = device().upload(expected);
  std::iota(expected.begin(), expected.end(), 0U);
  device().stream().dispatch(kernel("rows"), {x}, {.groups = {1, expected.size()}, .group_size = {1}});
  EXPECT_TRUE(download<std::uint32_t>(x) == expected);
}

TEST_P(Dispatch, AnUnknownKernelOrConstantListsWhatThereIs) {
  const Library library = device().library(source, {.name = "mine.metal"});
  EXPECT_THAT([&] { library.pipeline("row"); },
              fails_with<ArgumentError>("mine.metal", "no kernel 'row'", "rows, reverse"));
  EXPECT_THAT([&] { library.pipeline("rows", {{"fast", true}}); },
              fails_with<ArgumentError>("no function constant 'fast'"));
}

}  // namespace
}  // namespace anymetal::testing
