// Runs the kernel `saxpy` of a .metal file on the best device, and checks the result.
#include <anymetal/anymetal.h>

#include <cstddef>
#include <exception>
#include <iostream>
#include <numeric>
#include <vector>

int main(int argc, char** argv) try {
  const char* file = argc > 1 ? argv[1] : "saxpy.metal";
  constexpr std::size_t count = 1000;
  std::vector<float> host_x(count), host_y(count, 1.0F);
  std::iota(host_x.begin(), host_x.end(), 0.0F);

  const anymetal::Device device = anymetal::Device::open();
  const anymetal::Pipeline saxpy = device.library(anymetal::Module::from_file(file)).pipeline("saxpy");
  const anymetal::Buffer x = device.upload(host_x), y = device.upload(host_y);
  device.stream().dispatch(saxpy, {x, y, 2.0F}, {.threads = {count}});
  device.stream().download(y, host_y);

  for (std::size_t i = 0; i < count; ++i) {
    if (host_y[i] != 2.0F * host_x[i] + 1.0F) {
      std::cerr << "element " << i << " is wrong: " << host_y[i] << '\n';
      return 1;
    }
  }
  std::cout << "saxpy ran on " << device.info().name << ", and all " << count << " results are right\n";
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
