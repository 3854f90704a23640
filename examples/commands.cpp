// One recording serves many requests: each binds its own buffers, starts at an event and ends in a host call.
#include <anymetal/anymetal.h>

#include <atomic>
#include <exception>
#include <iostream>
#include <vector>

namespace am = anymetal;

constexpr const char* source = R"(
#include <metal_stdlib>
using namespace metal;

kernel void sum(const device uint* x, device atomic_uint* total, uint i [[thread_position_in_grid]]) {
  atomic_fetch_add_explicit(total, x[i], memory_order_relaxed);
})";

int main() try {
  constexpr std::uint32_t count = 1000;
  constexpr std::uint32_t requests = 4;
  const am::Device device = am::Device::open();

  const am::CommandBuffer commands(device);
  const am::Buffer x = commands.slot(count * sizeof(std::uint32_t));
  const am::Buffer total = commands.slot(sizeof(std::uint32_t));
  commands.fill(total, 0);
  commands.barrier();  // Needed only with manual hazards.
  commands.dispatch(device.library(source).pipeline("sum"), {x, total}, {.threads = count});

  const am::Queue queue(device);
  const am::Event arrived(0, "arrived"), summed(0, "summed");
  std::vector<am::Buffer> inputs;
  const auto right = std::make_shared<std::atomic<std::uint32_t>>(0);
  for (std::uint32_t request = 1; request <= requests; ++request) {
    const am::Buffer result = device.allocate(total.size(), am::Storage::Shared);
    inputs.push_back(device.allocate(x.size()));
    queue.submit(commands, {.wait = {arrived.at(request)}, .signal = {summed.at(request)}}, {inputs.back(), result});
    const auto answer = [=] {
      const am::Mapping mapping = result.map(am::MapAccess::Read);
      const std::uint32_t sum = mapping.as<const std::uint32_t>()[0];
      std::cout << "request " << request << ": " << sum << '\n';
      if (sum == request * count) ++*right;
    };
    queue.call(answer, {.wait = {summed.at(request)}});
  }

  // All is queued, and nothing has run. The inputs come only now.
  for (std::uint32_t request = 1; request <= requests; ++request) {
    device.stream().upload(std::vector(count, request), inputs[request - 1]);
    device.stream().signal(arrived, request);
  }
  queue.synchronize(std::chrono::seconds(60));
  return *right == requests ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
