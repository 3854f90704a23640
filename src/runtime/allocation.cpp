#include "runtime/allocation.h"

#include <array>

#include "runtime/device_state.h"
#include "runtime/options.h"
#include "support/fail.h"

namespace anymetal::runtime {
namespace {

MemoryProperties properties_of(Storage storage, const BufferOptions& options, const backend::MemoryTraits& memory) {
  if (storage == Storage::Private) return {.device_local = true};
  return {.device_local = storage == Storage::Managed || memory.shared_is_device_local,
          .host_visible = true,
          .coherent = storage == Storage::Shared || options.coherent,
          .cached = options.cached || !memory.has_uncached};
}

std::string usage_names(Usage usage) {
  constexpr std::array names{"transfer", "dispatch", "indirect", "mapping"};
  std::string text;
  for (std::size_t bit = 0; bit < names.size(); ++bit) {
    if (includes(usage, static_cast<Usage>(1U << bit)))
      text += fmt::format("{}{}", text.empty() ? "" : ", ", names[bit]);
  }
  return text;
}

}  // namespace

BufferTraits resolve_traits(const DeviceState& device, const BufferOptions& options) {
  if (options.usage == Usage{} || !includes(Usage::All, options.usage)) {
    fail<ArgumentError>("a buffer's usage must be some of {}", usage_names(Usage::All));
  }
  const backend::MemoryTraits memory = device.backend().memory_traits();
  // Naming the mapping usage asks for it; the default only allows it.
  const bool host_visible =
      options.host_visible || (options.usage != Usage::All && includes(options.usage, Usage::Mapping));
  const Storage first = options.storage.value_or(device.options().storage.value());
  for (const Storage candidate : {first, Storage::Private, Storage::Shared, Storage::Managed}) {
    const Storage storage = supported_storage(candidate, memory);
    const MemoryProperties properties = properties_of(storage, options, memory);
    if ((properties.device_local || !options.device_local) && (properties.host_visible || !host_visible)) {
      return {storage,        properties,    options.usage,
              options.access, options.label, candidate == Storage::Managed && !options.coherent};
    }
    if (!options.storage) continue;
    fail<ArgumentError>("{} storage on {} is not {}; leave the storage out to get one that is", name_of(storage),
                        device.backend().info().name, properties.host_visible ? "device-local" : "host-visible");
  }
  fail<ArgumentError>("{} has no storage that is both device-local and host-visible", device.backend().info().name);
}

void require_allowed(const DeviceState& device, const Buffer& buffer, const Need& need, std::string_view role) {
  const Allocation& allocation = *buffer.allocation();
  const BufferTraits& traits = allocation.traits();
  device.require_same(allocation.device(), role);
  if (!includes(traits.usage, need.usage)) {
    fail<ArgumentError>("'{}' needs the usage {}, but {} allows only {}", role, usage_names(need.usage),
                        allocation.name(), usage_names(traits.usage));
  }
  if (need.writes && (allocation.frozen() || traits.access == AllowedAccess::Read)) {
    fail<ArgumentError>("'{}' would be written, but {} is {}", role, allocation.name(),
                        allocation.frozen() ? "frozen" : "read-only");
  }
  if (need.reads && traits.access == AllowedAccess::Write) {
    fail<ArgumentError>("'{}' would be read, but {} is write-only", role, allocation.name());
  }
  if (buffer.offset() % need.alignment != 0) {
    fail<ArgumentError>("'{}' needs an offset that is a multiple of {}, but got {}", role, need.alignment,
                        buffer.offset());
  }
}

Allocation::Allocation(DeviceState& device, BufferTraits traits, std::size_t size, std::size_t offset)
    : device_(device), traits_(std::move(traits)), offset_(offset), size_(size) {
  if (traits_.needs_flushes && device.checks()) ledger = std::make_shared<FlushLedger>(name(), traits_.label, size);
}

Allocation::~Allocation() {
  if (block_) device_.release(std::move(block_));
}

Buffer Allocation::buffer_of(std::shared_ptr<Allocation> allocation) {
  const std::size_t offset = allocation->offset_;
  const std::size_t size = allocation->size_;
  return {std::move(allocation), offset, size};
}

std::string Allocation::name() const {
  if (slot) return fmt::format("slot {}", *slot);
  return traits_.label.empty() ? "the buffer" : fmt::format("buffer '{}'", traits_.label);
}

void Allocation::attach(std::unique_ptr<Block> block) {
  address_ = block->memory->address;
  block_ = std::move(block);
}

std::unique_ptr<Block> Allocation::detach() {
  address_ = 0;
  device_.end_epoch();
  return std::move(block_);
}

void Allocation::refuse_use() const {
  if (slot) fail<ArgumentError>("{} has no memory: only the command buffer that made it can use it", name());
  if (is_freed) {
    const std::string message = name() + " is used after a queued free";
    if (!device_.checks()) throw ArgumentError(message);
    throw CheckError({{.kind = Finding::Kind::UseAfterFree,
                       .summary = message,
                       .argument = traits_.label,
                       .can_be_suppressed = false}});
  }
  fail<ArgumentError>("{} has no memory: its queued allocation is still held, or has failed", name());
}

void require_flushed(const Buffer& buffer) {
  const Allocation& allocation = *buffer.allocation();
  if (!allocation.ledger) return;
  if (const auto finding = allocation.ledger->find_unflushed(offsets_of(buffer))) {
    allocation.device().suppressions().raise(*finding);
  }
}

Block& usable_block(const Buffer& buffer, bool writes) {
  const Allocation& allocation = *buffer.allocation();
  Block& block = allocation.block();
  if (writes && allocation.frozen()) fail<ArgumentError>("{} would be written, but it is frozen", allocation.name());
  if (block.history->conflicts_with_mapping(range_of(buffer), writes)) {
    fail<ArgumentError>("{} bytes from offset {} of {} conflict with a scoped mapping; unmap it first", buffer.size(),
                        buffer.offset(), allocation.name());
  }
  return block;
}

}  // namespace anymetal::runtime
