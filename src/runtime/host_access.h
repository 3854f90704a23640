#pragma once

#include <cstddef>
#include <span>

#include "anymetal/buffer.h"
#include "runtime/stream_state.h"
#include "support/deadline.h"

// How the host reaches a buffer's bytes. All of these take the device's lock, and none waits for held submissions.
namespace anymetal::runtime {

enum class HostAccess : std::uint8_t {
  Read,       ///< Waits for writers, and reports their failure.
  Modify,     ///< Waits for readers too.
  Overwrite,  ///< Waits for both, and forgets a failure.
};

/// Throws the failure of one of these closed batches, if there is one that the user must hear of.
void report_failure_among(std::span<const Use> uses);

void wait_for_host(const Buffer& buffer, HostAccess access, const Deadline& deadline);

// These take checked buffers of the data's size, which is not 0. They go through staging memory where they must.
void write_from_host(StreamState& stream, std::span<const std::byte> host, const Buffer& target);
void read_to_host(StreamState& stream, const Buffer& source, std::span<std::byte> host);

}  // namespace anymetal::runtime
