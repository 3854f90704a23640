// Prints the squares that a kernel computes.
#include <anymetal/anymetal.h>

#include <exception>
#include <iostream>
#include <vector>

// The barrier makes the CPU use fibers, which come from one more library that the package must link.
constexpr const char* source = R"(
kernel void square(device int* x, uint i [[thread_position_in_grid]]) {
  const int value = x[3 - i];
  metal::threadgroup_barrier(metal::mem_flags::mem_device);
  x[i] = value * value;
})";

int main() try {
  std::vector<int> values{1, 2, 3, 4};
  const anymetal::Device device = anymetal::Device::open("cpu");
  const anymetal::Buffer x = device.upload(values);
  device.stream().dispatch(device.library(anymetal::Module(source)).pipeline("square"), {x}, {.threads = {4}});
  device.stream().download(x, values);
  for (const int value : values) std::cout << value << '\n';
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
