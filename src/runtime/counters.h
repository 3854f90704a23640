#pragma once

#include <cstddef>
#include <cstdint>

namespace anymetal::runtime {

/// What commands did. A transfer counts once, however it is carried out.
struct Counters {
  struct Copies {
    std::uint64_t count = 0;
    std::uint64_t bytes = 0;

    static Copies one(std::size_t size) { return {1, size}; }
    void operator+=(const Copies& other) {
      count += other.count;
      bytes += other.bytes;
    }
  };

  std::uint64_t dispatches = 0;
  std::uint64_t barriers = 0;
  std::uint64_t submissions = 0;
  std::uint64_t syncs = 0;
  Copies host_to_device;
  Copies device_to_host;
  Copies device_to_device;

  void operator+=(const Counters& other) {
    dispatches += other.dispatches;
    barriers += other.barriers;
    submissions += other.submissions;
    syncs += other.syncs;
    host_to_device += other.host_to_device;
    device_to_host += other.device_to_host;
    device_to_device += other.device_to_device;
  }
};

}  // namespace anymetal::runtime
