#include "conformance/random_program.h"

#include <cstring>

namespace anymetal::testing {
namespace {

constexpr std::size_t buffer_bytes = 384;
constexpr std::size_t operand_bytes = 128;
constexpr std::size_t buffer_count = 3;
/// Each buffer is seen through two operands that overlap.
constexpr std::size_t fixed_operands = 2 * buffer_count;
/// Recordings leave the last buffer alone, so that it can be dropped and replaced.
constexpr std::size_t recorded_operands = fixed_operands - 2;

// One thread, so that it has a defined result when its ranges overlap.
constexpr std::string_view mix_source = R"(
kernel void mix(const device uint* source, device uint* target, constant uint& count, constant uint& salt) {
  for (uint i = 0; i < count; ++i) target[i] = target[i] * 31 + source[i] + salt;
})";

Pipeline mix_on(const Device& device) {
  static const Module module(mix_source);
  return device.library(module).pipeline("mix");
}

Bytes bytes_from(std::uint32_t salt, std::size_t size) {
  std::minstd_rand random(salt);
  Bytes bytes(size);
  for (std::uint8_t& byte : bytes) byte = static_cast<std::uint8_t>(random() >> 8);
  return bytes;
}

}  // namespace

RandomProgram::RandomProgram(const Device& device, unsigned seed, bool host_steps)
    : device_(device), random_(seed), host_steps_(host_steps), mix_(mix_on(device)), queue_(device) {
  for (std::size_t buffer = 0; buffer < buffer_count; ++buffer) {
    buffers_.push_back(device.upload(model_.emplace_back(bytes_from(random_(), buffer_bytes))));
    fixed_.push_back({buffer, 0, operand_bytes});
    fixed_.push_back({buffer, operand_bytes / 2, operand_bytes});
  }
  device.synchronize(patience);
}

RandomProgram::Span RandomProgram::draw_span(std::size_t operands, std::size_t size, std::size_t alignment) {
  return {below(operands), below(operand_bytes - size + 1) / alignment * alignment, size};
}

RandomProgram::Step RandomProgram::draw_step(std::size_t operands, bool may_update) {
  const auto kind = static_cast<Step::Kind>(below(may_update ? 7 : 6) / 2);
  const std::size_t alignment = kind == Step::Kind::Mix || below(2) == 0 ? 4 : 1;
  const std::size_t size = (1 + below(40 / alignment)) * alignment;
  return {kind, draw_span(operands, size, alignment), draw_span(operands, size, alignment),
          static_cast<std::uint32_t>(random_())};
}

void RandomProgram::encode(const Encoder& encoder, const Step& step, const std::vector<Buffer>& operands) const {
  const Buffer source = operands[step.source.buffer].range(step.source.offset, step.source.size);
  const Buffer target = operands[step.target.buffer].range(step.target.offset, step.target.size);
  if (device_.options().hazards == Hazards::Manual) encoder.barrier();
  switch (step.kind) {
    case Step::Kind::Mix:
      return encoder.dispatch(mix_, {source, target, target.size() / 4, step.salt}, {.threads = 1});
    case Step::Kind::Copy:
      return encoder.copy(source, target);
    case Step::Kind::Fill:
      return encoder.fill(target, step.salt);
    case Step::Kind::Update:
      return encoder.update(bytes_from(step.salt, target.size()), target);
  }
}

void RandomProgram::model(const Step& step, const std::vector<Span>& operands) {
  const std::uint8_t* source = modelled(operands[step.source.buffer]) + step.source.offset;
  std::uint8_t* target = modelled(operands[step.target.buffer]) + step.target.offset;
  const std::size_t size = step.target.size;
  if (step.kind == Step::Kind::Copy) std::memcpy(target, source, size);
  if (step.kind == Step::Kind::Update) std::memcpy(target, bytes_from(step.salt, size).data(), size);
  for (std::size_t i = 0; i < size && step.kind == Step::Kind::Fill; ++i) target[i] = step.salt >> (i % 4 * 8);
  for (std::size_t i = 0; i < size && step.kind == Step::Kind::Mix; i += 4) {
    std::uint32_t from = 0;
    std::uint32_t to = 0;
    std::memcpy(&from, source + i, 4);
    std::memcpy(&to, target + i, 4);
    to = to * 31 + from + step.salt;
    std::memcpy(target + i, &to, 4);
  }
}

namespace {

template <class Step, class Span>
bool copies_onto_itself(const Step& step, const std::vector<Span>& operands) {
  const Span& source = operands[step.source.buffer];
  const Span& target = operands[step.target.buffer];
  const std::size_t from = source.offset + step.source.offset;
  const std::size_t to = target.offset + step.target.offset;
  return step.kind == Step::Kind::Copy && source.buffer == target.buffer &&
         std::max(from, to) - std::min(from, to) < step.target.size;
}

}  // namespace

RandomProgram::Recorded RandomProgram::record(CommandBuffer::Mode mode, std::size_t slots) {
  Recorded recorded{CommandBuffer(device_, mode), {}, slots};
  // While recording, each slot counts as a buffer of its own.
  std::vector<Span> places(fixed_.begin(), fixed_.begin() + recorded_operands);
  std::vector<Buffer> operands;
  operands.reserve(places.size() + slots);
  for (const Span& place : places) operands.push_back(range(place));
  for (std::size_t slot = 0; slot < slots; ++slot) {
    places.push_back({buffer_count + slot, 0, operand_bytes});
    operands.push_back(recorded.commands.slot(operand_bytes));
  }
  while (recorded.steps.size() < 16) {
    const Step step = draw_step(operands.size(), true);
    if (!copies_onto_itself(step, places)) encode(recorded.commands, recorded.steps.emplace_back(step), operands);
  }
  return recorded;
}

void RandomProgram::submit(const Recorded& recorded, const Stream& stream) {
  std::vector<Span> places(fixed_.begin(), fixed_.begin() + recorded_operands);
  BindingTable table;
  while (table.size() < recorded.slots) {
    // A third of the places overlap nothing that is recorded, so that patterns recur with other memory.
    const std::size_t offset =
        below(3) == 0 ? buffer_bytes - operand_bytes : 4 * below((buffer_bytes - operand_bytes) / 4);
    table.push_back(range(places.emplace_back(Span{below(buffer_count), offset, operand_bytes})));
  }
  if (std::ranges::any_of(recorded.steps, [&](const Step& step) { return copies_onto_itself(step, places); })) {
    EXPECT_THAT([&] { stream.submit(recorded.commands, table); }, fails_with<ArgumentError>("overlaps itself"));
    return;
  }
  if (below(3) == 0) {
    queue_.submit(recorded.commands, {}, table);
  } else {
    stream.submit(recorded.commands, table);
  }
  for (const Step& step : recorded.steps) model(step, places);
}

void RandomProgram::compare(const Span& span, std::span<const std::byte> seen) {
  matches_ = matches_ && std::memcmp(modelled(span), seen.data(), span.size) == 0;
}

void RandomProgram::host_step(const Stream& stream) {
  const Span span{below(buffer_count), below(operand_bytes), 1 + below(operand_bytes)};
  const std::size_t choice = below(3);
  if (choice == 0) {
    // The new buffer may get the memory of the old one, which commands still use.
    buffers_.pop_back();
    buffers_.push_back(device_.upload(model_.back() = bytes_from(random_(), buffer_bytes)));
  } else if (choice == 1 || !buffers_[span.buffer].properties().host_visible) {
    std::vector<std::byte> seen(span.size);
    stream.download(range(span), seen);
    compare(span, seen);
  } else {
    const Mapping mapping = range(span).map(MapAccess::ReadWrite);
    compare(span, mapping.bytes());
    mapping.as<std::uint8_t>()[0] = ++*modelled(span);
  }
}

bool RandomProgram::run() {
  const std::array streams{Stream(device_), Stream(device_), device_.stream()};
  const std::array reusable{record(CommandBuffer::Mode::Reusable, 0), record(CommandBuffer::Mode::Reusable, 2)};
  const Stream* stream = streams.data();
  for (int turn = 0; turn < 120; ++turn) {
    if (below(8) == 0) stream = &streams[below(streams.size())];
    const std::size_t choice = below(40);
    if (choice < 5) {
      submit(reusable[choice == 0 ? 0 : 1], *stream);
    } else if (choice == 5) {
      submit(record(CommandBuffer::Mode::OneShot, below(3)), *stream);
    } else if (choice < 8 && host_steps_) {
      host_step(*stream);
    } else if (const Step step = draw_step(fixed_operands, host_steps_); !copies_onto_itself(step, fixed_)) {
      std::vector<Buffer> operands;
      operands.reserve(fixed_.size());
      for (const Span& place : fixed_) operands.push_back(range(place));
      encode(*stream, step, operands);
      model(step, fixed_);
    }
  }
  if (!host_steps_) device_.synchronize(patience);
  for (std::size_t buffer = 0; buffer < buffer_count; ++buffer) {
    std::vector<std::byte> seen(buffer_bytes);
    stream->download(buffers_[buffer], seen);
    compare({buffer, 0, buffer_bytes}, seen);
  }
  return matches_;
}

}  // namespace anymetal::testing
