#pragma once

#include <functional>
#include <random>
#include <vector>

#include "conformance/suite.h"

namespace anymetal::testing {

/// Random commands over overlapping ranges of a few buffers, on several streams and a queue, beside a model that runs
/// them one by one on the host.
class RandomProgram {
 public:
  /// With `host_steps`, updates, downloads, mappings and new buffers come between the commands.
  RandomProgram(const Device& device, unsigned seed, bool host_steps);

  /// Returns whether the host always saw the model's bytes.
  bool run();

 private:
  struct Span {
    std::size_t buffer;
    std::size_t offset;
    std::size_t size;
  };
  /// A command, whose spans index some list of operands.
  struct Step {
    enum class Kind : std::uint8_t { Mix, Copy, Fill, Update };

    Kind kind;
    Span source;
    Span target;
    std::uint32_t salt;
  };
  struct Recorded {
    CommandBuffer commands;
    std::vector<Step> steps;
    std::size_t slots;
  };

  std::size_t below(std::size_t end) { return random_() % end; }
  Span draw_span(std::size_t operands, std::size_t size, std::size_t alignment);
  Step draw_step(std::size_t operands, bool may_update);
  Recorded record(CommandBuffer::Mode mode, std::size_t slots);
  void encode(const Encoder& encoder, const Step& step, const std::vector<Buffer>& operands) const;
  void model(const Step& step, const std::vector<Span>& operands);
  void submit(const Recorded& recorded, const Stream& stream);
  void host_step(const Stream& stream);
  void compare(const Span& span, std::span<const std::byte> seen);

  Buffer range(const Span& span) const { return buffers_[span.buffer].range(span.offset, span.size); }
  std::uint8_t* modelled(const Span& span) { return model_[span.buffer].data() + span.offset; }

  Device device_;
  std::mt19937 random_;
  bool host_steps_;
  Pipeline mix_;
  Queue queue_;
  std::vector<Buffer> buffers_;
  std::vector<Bytes> model_;
  /// Where the operands of commands with no slots are. Those past the recorded ones may be replaced.
  std::vector<Span> fixed_;
  bool matches_ = true;
};

}  // namespace anymetal::testing
