#include <latch>
#include <set>

#include "conformance/suite.h"
#include "runtime/command_sink.h"

namespace anymetal::testing {
namespace {

// Mappings of Managed memory lease streams too, and must not wait for work on other memory.
TEST(StreamReuse, ANewStreamAvoidsBusyOnesUpToABound) {
  const Device device = Device::open("cpu", {.threads = 1, .spare_memory = 0});
  std::latch gate(1);
  std::set<const runtime::CommandSink*> distinct;
  for (std::size_t count = 1; count <= 64; ++count) {
    const Stream stream(device);
    runtime::encode_native(stream, {}, {[&](const auto& /*context*/) { gate.wait(); }});
    distinct.insert(&stream.sink());
    if (count == 8) {
      EXPECT_EQ(distinct.size(), count);
    }
  }
  EXPECT_LE(distinct.size(), 32);
  gate.count_down();
  device.synchronize(patience);
}

}  // namespace
}  // namespace anymetal::testing
