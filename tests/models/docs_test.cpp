// The manual's C++ samples, each after what its page takes for granted.
#include "anymetal/anymetal.h"
#include "anymetal/llm.h"
#include "support/each_device.h"
#include "support/scratch_folder.h"
#include "support/tiny_model.h"

namespace anymetal::testing {
namespace {

TEST(Docs, Kernels) {
  const Device device = Device::open();
  const Library library = device.library(R"(
    constant uint columns [[function_constant(0)]];
    kernel void copy(device uint* x) { x[1] = x[0]; }
    kernel void softmax(device uint* x) { *x = columns; })");
#include "kernels_0.inc"
  device.reset_counters();
  library.pipeline("softmax", {{"columns", 4096}});
  EXPECT_EQ(device.counters().at("memory_cache_hits"), 1);
}

TEST(Docs, Programs) {
  const Tensor x = Tensor::from_host(Device::open(), std::vector{2.0F}, {1, 1});
  const Tensor weight = Tensor::from_host(Device::open(), std::vector{-1.0F}, {1, 1});
#include "programs_0.inc"
  EXPECT_EQ(y.to_vector<float>(), std::vector{0.0F});
}

TEST(Docs, Models) {
  const ScratchFolder folder;
  write_tiny_model(folder.path() / "model.gguf", 4000);  // A folder serves, whatever its name.
  const std::filesystem::path before = std::filesystem::current_path();
  std::filesystem::current_path(folder.path());
#include "models_0.inc"
  std::filesystem::current_path(before);
  EXPECT_LT(token, 4000);
  EXPECT_EQ(context.length(), 4);
}

}  // namespace
}  // namespace anymetal::testing
