// Three ways to get data to a kernel and back: a transfer, a mapping, and an import that copies nothing.
#include <anymetal/anymetal.h>

#include <algorithm>
#include <exception>
#include <iostream>
#include <vector>

namespace am = anymetal;

int main() try {
  constexpr std::size_t count = 1024;
  const am::Device device = am::Device::open();
  const am::Pipeline twice =
      device.library("kernel void twice(device float* x, uint i [[thread_position_in_grid]]) { x[i] *= 2; }")
          .pipeline("twice");
  const auto run = [&](const am::Buffer& x) { device.stream().dispatch(twice, {x}, {.threads = count}); };
  bool all_right = true;
  const auto report = [&](const char* way, std::span<const float> values) {
    const bool right = std::ranges::all_of(values, [](float value) { return value == 6; });
    std::cout << way << (right ? ": right\n" : ": WRONG\n");
    all_right = all_right && right;
  };

  std::vector<float> host(count, 3);
  const am::Buffer uploaded = device.upload(host);
  run(uploaded);
  device.stream().download(uploaded, host);
  report("upload and download", host);

  const am::Buffer managed = device.allocate(count * sizeof(float), {.storage = am::Storage::Managed, .label = "x"});
  {
    const am::Mapping mapping = managed.map(am::MapAccess::Discard);
    std::ranges::fill(mapping.as<float>(), 3.0F);
  }
  run(managed);
  const am::Mapping result = managed.map(am::MapAccess::Read);  // Waits for the kernel.
  report("managed mapping", result.as<const float>());

  // The callback owns the vector, so that it outlives the kernel whenever the buffer is dropped.
  const auto owner = std::make_shared<std::vector<float>>(count, 3);
  run(device.import_host(owner->data(), count * sizeof(float), [owner] {}));
  device.synchronize();
  report("import", *owner);

  std::cout << device.counters().at("peak_bytes") << " bytes at the peak on " << device.info().name << '\n';
  return all_right ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
