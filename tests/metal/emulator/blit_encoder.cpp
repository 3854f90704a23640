#include "blit_encoder.h"

#include "encoder.h"
#include "method.h"
#include "system.h"

namespace anymetal::metal_emulator {
namespace {

class BlitEncoder final : public Encoder {
 public:
  explicit BlitEncoder(Step& step) : Encoder(type(), step) {}

 private:
  bool check_range(const Buffer& buffer, Range range) const {
    return check_usable(buffer) && check(range.length > 0, Rule::empty_blit, "the size is zero") &&
           buffer.memory->check_contains(range) &&
           check(gpu.model.pose == Pose::ios || (range.location | range.length) % 4 == 0, Rule::unaligned_blit,
                 "offset {} and size {} must be multiples of 4", range.location, range.length);
  }

  void copy(Buffer& source, std::size_t from, Buffer& destination, std::size_t to, std::size_t size) {
    if (!check_range(source, {from, size}) || !check_range(destination, {to, size})) return;
    const std::uintptr_t read = source.memory->address() + from, written = destination.memory->address() + to;
    if (!check(read + size <= written || written + size <= read, Rule::overlapping_copy,
               "{} bytes at offsets {} and {} overlap", size, from, to)) {
      return;
    }
    step().access(source, false);
    step().access(destination, true);
    note_read(source, {from, size});
    step().commands.emplace_back(Copy{source.memory->gpu() + from, destination.memory->gpu() + to, size});
  }

  void fill(Buffer& buffer, Range range, std::uint8_t value) {
    if (!check_range(buffer, range)) return;
    step().access(buffer, true);
    step().commands.emplace_back(Fill{buffer.memory->gpu() + range.location, range.length, value});
  }

  void synchronize(Buffer& buffer) {
    if (settings().ignored == IgnoredCall::synchronize || !check_usable(buffer) || !buffer.check_managed()) return;
    step().access(buffer, false);
    step().commands.emplace_back(Synchronize{buffer.memory.get()});
  }

  static const Class& type() {
    static const Class& type = define_class(
        "MTLBlitCommandEncoder", Lifetime::transient,
        with_common_methods({method<&BlitEncoder::copy>("copyFromBuffer:sourceOffset:toBuffer:destinationOffset:size:"),
                             method<&BlitEncoder::fill>("fillBuffer:range:value:"),
                             method<&BlitEncoder::synchronize>("synchronizeResource:", is_macos)}));
    return type;
  }
};

}  // namespace

std::shared_ptr<Object> new_blit_encoder(Step& step) {
  return std::make_shared<BlitEncoder>(step);
}

}  // namespace anymetal::metal_emulator
