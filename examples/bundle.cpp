// Compiles a kernel ahead of time into a bundle, then runs it as a machine with no compiler would.
#include <anymetal/anymetal.h>

#include <cstddef>
#include <exception>
#include <iostream>
#include <string>
#include <string_view>
#include <vector>

namespace {

constexpr std::string_view source = R"(
#include <metal_stdlib>
using namespace metal;
constant int exponent [[function_constant(0)]];

kernel void power(device float* x, uint i [[thread_position_in_grid]]) {
  float result = 1;
  for (int n = 0; n < exponent; ++n) result *= x[i];
  x[i] = result;
})";

/// The step for the build machine. `write_bundle` and `anymetal compile -o` put the same bytes in a file.
std::vector<std::byte> compile_for(const std::string& target) {
  return anymetal::Module(source).to_bundle({
      .targets = {target},
      .kernels = {{"power", {{"exponent", 2}}}, {"power", {{"exponent", 3}}}},
  });
}

}  // namespace

int main() try {
  const anymetal::Device device = anymetal::Device::open();
  const std::vector<std::byte> bytes = compile_for(device.info().architecture);

  // Nothing from here on needs the source or a compiler.
  const anymetal::Library library = device.library(anymetal::Module::from_bundle(bytes));
  for (const anymetal::BundleEntry& entry : library.module().bundle_entries()) {
    std::cout << entry.kernel << " for " << entry.target << ", by " << entry.compiler << '\n';
  }
  library.preload();

  std::vector<float> values{1, 2, 3, 4};
  const anymetal::Buffer buffer = device.upload(values);
  device.stream().dispatch(library.pipeline("power", {{"exponent", 3}}), {buffer}, {.threads = {values.size()}});
  device.stream().download(buffer, values);
  if (values != std::vector<float>{1, 8, 27, 64}) {
    std::cerr << "the cubes are wrong\n";
    return 1;
  }
  std::cout << "a bundle of " << bytes.size() << " bytes ran on " << device.info().name << '\n';
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
