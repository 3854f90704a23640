#include <numeric>

#include "runtime/kernels.h"
#include "support/each_device.h"

namespace anymetal::testing {
namespace {

using Ints = std::vector<std::int32_t>;

class Tensors : public EachDevice {
 protected:
  Tensor counting(const Shape& shape) const {
    Ints host(std::accumulate(shape.begin(), shape.end(), std::size_t{1}, std::multiplies<>()));
    std::iota(host.begin(), host.end(), 0);
    return Tensor::from_host(device(), host, shape);
  }
};
ANYMETAL_ON_EACH_DEVICE(Tensors);

TEST_P(Tensors, ViewsShareMemory) {
  const Tensor all = counting({3, 4});
  const Tensor middle = all.slice(1, 1, 3).slice(0, 1, 3);
  EXPECT_FALSE(middle.is_contiguous());
  EXPECT_EQ(middle.to_vector<std::int32_t>(), (Ints{5, 6, 9, 10}));
  all.reshape({-1}).slice(0, 6, 7).write(std::as_bytes(std::span<const std::int32_t>(Ints{-1})));
  EXPECT_EQ(middle.to_vector<std::int32_t>(), (Ints{5, -1, 9, 10}));
  EXPECT_TRUE(all.slice(0, 3, 3).to_vector<std::int32_t>().empty());
  EXPECT_EQ(Tensor::zeros(device(), {}, DType::Int32).to_vector<std::int32_t>(), Ints{0});
}

TEST_P(Tensors, BadShapesAreNamed) {
  const Tensor all = counting({3, 4});
  EXPECT_THAT([&] { all.reshape({5, -1}); }, fails_with<ArgumentError>("(3, 4)", "(5, -1)"));
  EXPECT_THAT([&] { all.slice(1, 0, 2).reshape({6}); }, fails_with<ArgumentError>("contiguous"));
  EXPECT_THAT([&] { all.slice(1, 2, 5); }, fails_with<ArgumentError>("[2, 5)", "(3, 4)"));
  EXPECT_THAT([&] { all.to_vector<float>(); }, fails_with<ArgumentError>("int32", "float32"));
  EXPECT_THAT([&] { Tensor::empty(device(), {1LL << 40, 1LL << 40}, DType::Bool); },
              fails_with<ArgumentError>("64 bits"));
  EXPECT_THAT([&] { Tensor::from_host(device(), Ints(3), {4}); }, fails_with<ArgumentError>("16 bytes", "12"));
}

TEST_P(Tensors, AKernelRefusesATensorThatItWouldMisread) {
  const Pipeline set = test_kernel(device(), "set");
  const auto with = [&](const Tensor& tensor) { return [=] { call(set, {tensor, 1}, {.threads = {1}}); }; };
  EXPECT_THAT(with(Tensor::zeros(device(), {4}, DType::Float32)), fails_with<ArgumentError>("'x'", "uint", "float32"));
  EXPECT_THAT(with(counting({3, 4}).slice(1, 0, 2)), fails_with<ArgumentError>("'x'", "contiguous"));

  const Pipeline padded = device().library("kernel void k(device int3* x) { x[1] = x[0]; }").pipeline("k");
  EXPECT_THAT([&] { call(padded, {counting({4, 3})}, {.threads = {1}}); }, fails_with<ArgumentError>("int3", "(4, 3)"));
  const Tensor rows = counting({2, 4});
  call(padded, {rows}, {.threads = {1}});
  EXPECT_EQ(rows.slice(1, 0, 3).to_vector<std::int32_t>(), (Ints{0, 1, 2, 0, 1, 2}));
}

TEST_P(Tensors, AProgramRunsNothingUntilItIsReplayedAndThenSeesItsState) {
  const Tensor state = counting({2});
  const Tensor ones = Tensor::from_host(device(), Ints{1, 1}, {2});
  const Pipeline mix = test_kernel(device(), "mix_into");
  const Program program = Program::trace(device(), [&] {
    add(state, ones, state);
    const Tensor result = Tensor::zeros(device(), {2}, DType::Int32);
    call(mix, {state.buffer(), result, 100}, {.threads = {2}});
    return std::vector{result};
  });
  EXPECT_EQ(state.to_vector<std::int32_t>(), (Ints{0, 1}));
  EXPECT_EQ(program.run()[0].to_vector<std::int32_t>(), (Ints{101, 102}));

  const auto before = device().counters();
  EXPECT_EQ(program.run()[0].to_vector<std::int32_t>(), (Ints{102, 103}));
  EXPECT_EQ(device().counters().at("compiles"), before.at("compiles"));
  EXPECT_EQ(device().counters().at("driver_allocations"), before.at("driver_allocations"));
}

TEST_P(Tensors, ATensorUploadedInATraceStartsEachRunAfresh) {
  const Program program = Program::trace(device(), [&] {
    const Tensor sum = counting({2});
    return std::vector{add(sum, counting({2}), sum)};
  });
  for (int run = 0; run < 3; ++run) EXPECT_EQ(program.run()[0].to_vector<std::int32_t>(), (Ints{0, 2}));
}

TEST_P(Tensors, ATraceRefusesWhatItsReplaysWouldNotRepeat) {
  const Tensor captured = counting({1});
  const Pipeline set = test_kernel(device(), "set");
  const std::vector<std::function<void()>> actions{
      [&] { captured.to_vector<std::int32_t>(); },
      [&] { captured.write(std::as_bytes(std::span<const std::int32_t>(Ints{1}))); },
      [&] { Tensor::empty(device(), {1}, DType::Int32).buffer(); },
      [&] { device().stream().fill(captured.buffer(), std::uint8_t{1}); },
      [&] { call(device().stream(), set, {captured, 1}, {.threads = {1}}); },
      [&] { device().stream().submit(CommandBuffer(device())); },
      [&] { Program::trace(device(), [] { return std::vector<Tensor>(); }); },
  };
  for (const auto& action : actions) {
    const auto body = [&] {
      action();
      return std::vector<Tensor>();
    };
    EXPECT_THAT([&] { Program::trace(device(), body); }, fails_with<ArgumentError>("trace"));
  }
  call(set, {captured, 5}, {.threads = {1}});
  EXPECT_EQ(captured.to_vector<std::int32_t>(), Ints{5});
}

}  // namespace
}  // namespace anymetal::testing
