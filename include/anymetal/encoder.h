#pragma once

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <memory>
#include <span>

#include "anymetal/argument.h"
#include "anymetal/buffer.h"
#include "anymetal/error.h"
#include "anymetal/launch.h"
#include "anymetal/pipeline.h"

namespace anymetal {

namespace runtime {
class CommandSink;
}

/// One, two or four bytes: those of a value of that size, such as `std::uint8_t{7}`, `7U` or `1.0F`.
class FillPattern {
 public:
  /// A plain number could mean one byte or four, so only 0 compiles.
  consteval FillPattern(int zero) {
    if (zero != 0) throw ArgumentError("give the pattern a type that tells its size");
  }
  template <class T>
    requires std::is_trivially_copyable_v<T> && (sizeof(T) == 1 || sizeof(T) == 2 || sizeof(T) == 4)
  FillPattern(T value) {
    const auto bytes = std::bit_cast<std::array<std::byte, sizeof(T)>>(value);
    for (std::size_t i = 0; i < repeated_.size(); ++i) repeated_[i] = bytes[i % sizeof(T)];
  }

  /// Repeated up to four bytes.
  const std::array<std::byte, 4>& bytes() const { return repeated_; }

 private:
  std::array<std::byte, 4> repeated_{};
};

/// What streams and command buffers have in common: both take commands.
///
/// Results are those of running the commands one by one, in the order of the calls. Commands that write no byte that
/// another touches may run at the same time. With `Hazards::Manual` any commands may, unless a barrier lies between
/// them. A call that throws ArgumentError has added nothing.
class Encoder {
 public:
  Device device() const;

  /// `arguments` has one element for each of the kernel's buffer parameters, in the order of declaration.
  void dispatch(const Pipeline& pipeline, std::span<const Argument> arguments, const Launch& launch) const;
  void dispatch(const Pipeline& pipeline, std::initializer_list<Argument> arguments, const Launch& launch) const {
    dispatch(pipeline, std::span(arguments.begin(), arguments.size()), launch);
  }

  // Transfers take any offset and length.

  /// The ranges must have the same size and must not overlap.
  void copy(const Buffer& source, const Buffer& target) const;
  /// Repeats the pattern from the first byte of `target`, and cuts the last repeat short if it does not fit.
  void fill(const Buffer& target, FillPattern pattern) const;
  /// Writes contiguous host data, such as a vector, to all of `target`. The data is copied at the call.
  template <class Container>
  void update(const Container& host, const Buffer& target) const {
    update_bytes(std::as_bytes(std::span(host)), target);
  }
  void update_bytes(std::span<const std::byte> host, const Buffer& target) const;

  /// Every earlier command ends before any later one starts.
  void barrier() const;

  runtime::CommandSink& sink() const { return *sink_; }

 protected:
  explicit Encoder(std::shared_ptr<runtime::CommandSink> sink) : sink_(std::move(sink)) {}

  std::shared_ptr<runtime::CommandSink> sink_;
};

}  // namespace anymetal
