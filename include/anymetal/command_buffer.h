#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "anymetal/encoder.h"

namespace anymetal {

/// One buffer for each of a command buffer's slots, in the order in which the slots were made.
using BindingTable = std::vector<Buffer>;

/// Commands that are recorded now and submitted later, to a stream or a queue. It keeps its buffers alive, and each
/// run sees their contents at that time.
///
/// The first submission ends the recording. Copies name the same recording, and any thread may use them.
class CommandBuffer : public Encoder {
 public:
  enum class Mode : std::uint8_t {
    Reusable,  ///< Prepared once for any number of submissions: on CUDA, as a graph.
    OneShot,   ///< Costs no preparation, is submitted once, and then lets go of its buffers.
  };

  explicit CommandBuffer(const Device& device, Mode mode = Mode::Reusable);

  Mode mode() const;
  std::size_t command_count() const;

  /// A stand-in for the buffer that each submission's table will give, which must have exactly `size` bytes. Only this
  /// command buffer takes it, or ranges of it. The table's buffers may overlap each other and the recorded ones in any
  /// way, differently each time.
  Buffer slot(std::size_t size) const;
  std::size_t slot_count() const;

  /// The commands as a graph in Graphviz's DOT language, with the hazards behind each edge as its label. Slots are
  /// taken to overlap nothing else. Throws ArgumentError once a one-shot command buffer has been submitted.
  std::string to_dot() const;
};

}  // namespace anymetal
