#pragma once

#include <cstdint>
#include <initializer_list>
#include <memory>
#include <span>

#include "anymetal/argument.h"
#include "anymetal/buffer.h"
#include "anymetal/launch.h"
#include "anymetal/pipeline.h"

namespace anymetal {

namespace runtime {
class CommandSink;
}

/// What streams and command buffers have in common: both take commands.
///
/// Results are those of running the commands one by one, in the order of the calls. Commands that write no byte that
/// another touches may run at the same time. A call that throws ArgumentError has added nothing.
class Encoder {
 public:
  Device device() const;

  /// `arguments` has one element for each of the kernel's buffer parameters, in the order of declaration.
  void dispatch(const Pipeline& pipeline, std::span<const Argument> arguments, const Launch& launch) const;
  void dispatch(const Pipeline& pipeline, std::initializer_list<Argument> arguments, const Launch& launch) const {
    dispatch(pipeline, std::span(arguments.begin(), arguments.size()), launch);
  }

  /// The ranges must have the same size and must not overlap.
  void copy(const Buffer& source, const Buffer& target) const;
  void fill(const Buffer& target, std::uint8_t byte) const;

  runtime::CommandSink& sink() const { return *sink_; }

 protected:
  explicit Encoder(std::shared_ptr<runtime::CommandSink> sink) : sink_(std::move(sink)) {}

  std::shared_ptr<runtime::CommandSink> sink_;
};

}  // namespace anymetal
