// The C++ side of compiled functions. tests/python/programs has the passes.
#include "anymetal/anymetal.h"
#include "support/each_device.h"

namespace anymetal::testing {
namespace {

using Floats = std::vector<float>;
using Tensors = std::vector<Tensor>;

class CompiledFunctions : public EachDevice {
 protected:
  Tensor tensor(const Floats& values) const { return Tensor::from_host(device(), values, {std::ssize(values)}); }
};
ANYMETAL_ON_EACH_DEVICE(CompiledFunctions);

TEST_P(CompiledFunctions, TraceOncePerShapeInABoundedCache) {
  int traces = 0;
  const Tensor total = tensor({0});
  const CompiledFunction step = compile(
      [&](const Tensors& inputs) {
        ++traces;
        const Tensor y = relu(-inputs[0] * 2 + 1) / 2;
        add(total, sum(y), total);
        return Tensors{y};
      },
      {.max_programs = 2});

  const Tensor first = step({tensor({-1, 1})})[0];
  EXPECT_EQ(step({tensor({-2, -3})})[0].to_vector<float>(), (Floats{2.5, 3.5}));
  EXPECT_EQ(first.to_vector<float>(), (Floats{1.5, 0}));
  EXPECT_EQ(total.to_vector<float>(), Floats{7.5});
  EXPECT_EQ(step.program_for(Tensors{first}).statistics().steps, 3);
  EXPECT_EQ(traces, 1);

  for (const std::size_t size : {3, 2, 4, 2, 3}) step({tensor(Floats(size))});
  EXPECT_EQ(traces, 4);
  EXPECT_EQ(step.cached_programs(), 2);
}

TEST_P(CompiledFunctions, InputsThatConflictRunEagerly) {
  const CompiledFunction shift = compile([](const Tensors& inputs) { return Tensors{assign(inputs[0], inputs[1])}; });
  const Tensor x = tensor({1, 2, 3, 4});
  shift({x.slice(0, 1, 4), x.slice(0, 0, 3)});
  EXPECT_EQ(x.to_vector<float>(), (Floats{1, 1, 2, 3}));
}

TEST_P(CompiledFunctions, ATensorThatEscapesIsRefused) {
  Tensor state = tensor({1});
  const CompiledFunction step = compile([&](const Tensors& /*inputs*/) { return Tensors{state = state + 1}; });
  EXPECT_THAT([&] { step(); }, fails_with<ArgumentError>("kept 1 of the tensors"));
  EXPECT_THAT([] { compile({}, {.max_programs = 0}); }, fails_with<ArgumentError>("max_programs"));
}

TEST_P(CompiledFunctions, OpsCanBeNamedAtRunTime) {
  const Tensor x = tensor({1, 2});
  EXPECT_EQ(elementwise("add", {x, x}).to_vector<float>(), (Floats{2, 4}));
  EXPECT_THAT([&] { elementwise("plus", {x, x}); }, fails_with<ArgumentError>("'plus'"));
  EXPECT_THAT([&] { elementwise("add", {x}); }, fails_with<ArgumentError>("2 inputs", "got 1"));
  EXPECT_THAT([&] { add(1, 2); }, fails_with<ArgumentError>("must be a tensor"));
}

}  // namespace
}  // namespace anymetal::testing
