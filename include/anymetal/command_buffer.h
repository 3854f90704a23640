#pragma once

#include <cstddef>

#include "anymetal/encoder.h"

namespace anymetal {

/// Commands that are recorded once and submitted any number of times, through `Stream::submit`. On CUDA they replay as
/// a graph. It keeps its buffers alive, and each replay sees their contents at that time.
///
/// The first submission ends the recording. Copies name the same recording, and any thread may use them.
class CommandBuffer : public Encoder {
 public:
  explicit CommandBuffer(const Device& device);

  std::size_t command_count() const;
};

}  // namespace anymetal
